package patch_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/reckon/reckon/patch"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	base, err := os.MkdirTemp("", "patch")
	check(err)
	defer os.RemoveAll(base)
	build, keys, repo, dir := base+"/build", base+"/keys", base+"/repo", base+"/installed"
	check(os.Mkdir(build, 0o777))
	check(os.WriteFile(build+"/level.txt", []byte("a dark forest"), 0o666))

	publisher := patch.Publisher{Keys: keys, Repo: repo}
	release, err := publisher.Publish(ctx, build)
	check(err)
	fmt.Println("published release", release.Number)

	server := httptest.NewServer(http.FileServer(http.Dir(repo)))
	defer server.Close()
	root, err := os.ReadFile(filepath.Join(keys, "root.json"))
	check(err)
	launch(ctx, server.URL, dir, root)
	// Output:
	// published release 1
	// starting release 1
}

func drawBar(patch.Stage, int64, int64) {}

func launch(ctx context.Context, url, dir string, root []byte) {
	result, err := patch.Apply(ctx, url, dir, patch.Config{
		Trust:    root, // root.json, embedded in the launcher
		Progress: func(p patch.Progress) { drawBar(p.Stage, p.Done, p.Total) },
	})
	if err != nil {
		fmt.Println("could not update:", err)
	}
	for _, name := range result.Kept {
		fmt.Printf("a file that was in the way is now at %q\n", name)
	}
	if number, err := patch.Installed(dir); err == nil { // also when offline
		fmt.Println("starting release", number)
	}
}
