package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/patch"
)

func TestPatchFromPublishingToRepair(t *testing.T) {
	t.Chdir(t.TempDir())
	server := httptest.NewServer(http.FileServer(http.Dir("repo")))
	defer server.Close()
	succeeds := func(line string) string {
		status, stdout, stderr := reckon("", strings.Fields(strings.ReplaceAll(line, "URL", server.URL))...)
		require.Zero(t, status, stderr)
		require.NotContains(t, stdout+stderr, "\r")
		require.NotContains(t, stdout+stderr, "\u202e")
		return stdout
	}
	const name = "level\u202e.txt"
	require.NoError(t, os.Mkdir("game", 0o777))
	require.NoError(t, os.WriteFile("game/"+name, []byte("one"), 0o666))

	out := succeeds("patch publish -keys keys game repo")
	require.Contains(t, out, "Ship "+filepath.Join("keys", "root.json"))
	require.Contains(t, out, "Release 1 is signed until")
	first, err := os.ReadFile("keys/root.json")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("root.json", first, 0o666))
	require.Contains(t, succeeds("patch apply -trust root.json URL install"), "Release 1 is installed: 1 written, 0 removed")

	require.NotContains(t, succeeds("patch renew -keys keys repo -expires 400d"), "new keys")
	require.Contains(t, succeeds("patch rotate -keys keys repo"), "new keys")
	require.NoError(t, os.WriteFile("game/more", []byte("two"), 0o666))
	require.Contains(t, succeeds("patch publish -keys keys game repo"), "Release 2")
	succeeds("patch apply -trust root.json URL/ install")
	require.Equal(t, "Release 2 is installed.\n", succeeds("patch status install"))

	require.NoError(t, os.WriteFile("install/"+name, []byte("bad"), 0o666))
	succeeds("patch status -quick install")
	status, _, stderr := reckon("", "patch", "status", "install")
	require.Equal(t, 1, status)
	require.Equal(t, `reckon patch status: the install is incomplete: "level\u202e.txt" is missing or has changed`+"\n", stderr)
	require.Contains(t, succeeds("patch apply -trust root.json URL install"), `"install/.reckon/changed/1/level\u202e.txt"`)
	succeeds("patch status install")
}

func TestPatchExplainsItsUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		line   string
		status int
		says   string
	}{
		{"help patch", 0, "apply -trust root.json URL DIR"},
		{"patch publish -h", 0, "-expires time"},
		{"patch", 2, "publish -keys DIR GAME REPO"},
		{"patch undo", 2, `no command "undo"`},
		{"patch publish game repo", 2, "-keys is missing"},
		{"patch renew -keys k -expires soon repo", 2, "such as 90d"},
		{"patch renew -keys k -expires 0 repo", 2, "such as 90d"},
		{"patch apply url dir", 2, "-trust is missing"},
		{"patch apply -trust root.json url", 2, "an argument is missing"},
		{"patch apply -trust root.json url dir", 1, "root.json"},
		{"patch status dir", 1, "there is no folder"},
	} {
		status, stdout, stderr := reckon("", strings.Fields(c.line)...)
		require.Equal(t, c.status, status, c.line)
		require.Contains(t, stdout+stderr, c.says)
	}
}

func TestTheProgressBarSuitsItsOutput(t *testing.T) {
	show := func(columns int) string {
		var out strings.Builder
		var now time.Time
		bar := newProgressBar(&out)
		bar.columns, bar.now = columns, func() time.Time { return now }
		for done := range int64(1001) {
			bar.update(patch.Progress{Stage: patch.Downloading, Done: done * 24_000, Total: 24_000_000})
			now = now.Add(10 * time.Millisecond)
		}
		bar.update(patch.Progress{Stage: patch.Installing})
		bar.clear()
		return out.String()
	}
	require.Equal(t, "downloading   0% of 24.0 MB\ndownloading  50% of 24.0 MB\ndownloading 100% of 24.0 MB\ninstalling\n", show(0))
	require.Contains(t, show(80), "\rdownloading [###############---------------]  50% of 24.0 MB\r")
	for _, columns := range []int{10, 41, 80} {
		out := show(columns)
		require.True(t, strings.HasSuffix(out, " \r"))
		require.NotContains(t, out, "\n")
		for line := range strings.SplitSeq(out, "\r") {
			require.Less(t, len(line), columns)
		}
	}
}
