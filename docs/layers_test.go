package docs_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

const module = "github.com/reckon/reckon/"

// layers repeats the table of architecture.md, from the bottom. A name that ends in /... stands for a
// folder with all of the packages in it, which may import each other. Any other import must go to a
// lower row.
var layers = [][]string{
	{"netid", "internal/workers/..."},
	{"internal/proto/..."},
	{"internal/state/...", "transport"},
	{"entity", "internal/transport/..."},
	{"scope", "internal/persist/...", "transport/udp/...", "transport/ws/...", "transport/webtransport", "transport/netsim", "transport/transporttest"},
	{"internal/session", "internal/rpc"},
	{"internal/server/...", "internal/client"},
	{"replica", "internal/bus/...", "lobby/internal/...", "mesh/internal/traverse/..."},
	{"cluster/...", "lobby", "lobby/directory", "replica/inspect", "replica/record", "replica/replicatest", "clients/js", "patch/...", "voice/..."},
	{"mesh/..."},
	{"cmd/...", "examples/...", "bench/...", "docs/...", "internal/test/..."},
}

// layerOf returns the row of layers that holds a package, and its name there. The row is -1 if none does.
func layerOf(pkg string) (row int, name string) {
	for row, names := range layers {
		for _, name := range names {
			folder, whole := strings.CutSuffix(name, "/...")
			if pkg == folder || whole && strings.HasPrefix(pkg, folder+"/") {
				return row, name
			}
		}
	}
	return -1, ""
}

// parseSources returns the module's Go files by package, for every system and without tests.
func parseSources(t *testing.T, root fs.FS, mode parser.Mode) map[string][]*ast.File {
	packages := map[string][]*ast.File{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir():
			_, noModule := fs.Stat(root, name+"/go.mod")
			if base := entry.Name(); noModule == nil || base == "testdata" || base == "node_modules" || base[0] == '.' {
				return fs.SkipDir
			}
			return nil
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, mode)
		packages[path.Dir(name)] = append(packages[path.Dir(name)], file)
		return err
	}))
	return packages
}

// layerViolations describes each package that is in no layer, and each import that does not run down.
func layerViolations(t *testing.T, root fs.FS) (violations []string) {
	for pkg, files := range parseSources(t, root, parser.ImportsOnly) {
		row, name := layerOf(pkg)
		if row < 0 {
			violations = append(violations, pkg+" is in no layer")
			continue
		}
		for _, file := range files {
			for _, spec := range file.Imports {
				imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
				importedRow, importedName := layerOf(imported)
				if ours && importedName != name && importedRow >= row {
					violations = append(violations, pkg+" imports "+imported)
				}
			}
		}
	}
	slices.Sort(violations)
	return slices.Compact(violations)
}

func TestAPackageImportsOnlyFromLayersBelowItsOwn(t *testing.T) {
	require.Empty(t, layerViolations(t, os.DirFS("..")))
}

func TestTheLayerCheckFindsAPlantedImport(t *testing.T) {
	plant := func(pkg, imported string) []string {
		source := fmt.Sprintf("package p\nimport _ %q", module+imported)
		return layerViolations(t, fstest.MapFS{pkg + "/planted.go": {Data: []byte(source)}})
	}
	for _, c := range [][2]string{
		{"internal/proto/wire", "internal/state/world"},
		{"internal/proto/wire", "transport"},
		{"internal/state/world", "transport"},
		{"internal/state/mirror", "internal/bus"},
		{"internal/session", "internal/server"},
		{"internal/client", "internal/server"},
		{"internal/server", "cluster"},
		{"replica", "replica/inspect"},
	} {
		require.Equal(t, []string{c[0] + " imports " + c[1]}, plant(c[0], c[1]))
	}
	require.Equal(t, []string{"internal/misc is in no layer"}, plant("internal/misc", "netid"))
	require.Empty(t, plant("internal/server", "internal/session"))
	require.Empty(t, plant("internal/state/feed", "internal/state/world"))
}

func TestInternalHasAtMostTwelveFolders(t *testing.T) {
	entries, err := os.ReadDir("../internal")
	require.NoError(t, err)
	require.LessOrEqual(t, len(entries), 12)
}

func TestServerAndSessionReadNoClock(t *testing.T) {
	clocks := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	for _, pkg := range []string{"internal/server", "internal/session", "internal/rpc"} {
		files := parseSources(t, os.DirFS("../"+pkg), parser.SkipObjectResolution)["."]
		require.NotEmpty(t, files, pkg)
		for _, file := range files {
			for node := range ast.Preorder(file) {
				if selector, ok := node.(*ast.SelectorExpr); ok && fmt.Sprint(selector.X) == "time" {
					require.NotContains(t, clocks, selector.Sel.Name, "%s must be handed the time", pkg)
				}
			}
		}
	}
}

// list returns, for each package of the module, what a template makes of it.
func list(t *testing.T, template string) map[string][]string {
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} "+template, module+"...").Output()
	require.NoError(t, err)
	all := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(out), module, "./")) {
		words := strings.Fields(line)
		all[strings.TrimPrefix(words[0], "./")] = words[1:]
	}
	return all
}

func TestExamplesUseThePublicAPIAlone(t *testing.T) {
	for pkg, imports := range list(t, `{{join .Imports " "}}`) {
		for _, imported := range imports {
			require.False(t, strings.HasPrefix(pkg, "examples/") && strings.HasPrefix(imported, "./internal/"), "%s imports %s", pkg, imported)
		}
	}
}

func TestReplicaAndLobbyLinkNoPion(t *testing.T) {
	deps := list(t, `{{join .Deps " "}}`)
	for _, pkg := range []string{"replica", "lobby"} {
		require.NotEmpty(t, deps[pkg], pkg)
		require.NotContains(t, strings.Join(deps[pkg], " "), "github.com/pion/", pkg)
	}
	require.Contains(t, strings.Join(deps["mesh/internal/traverse"], " "), "github.com/pion/")
}

func TestAGameThatDoesNotImportMeshLinksNoneOfIt(t *testing.T) {
	deps := list(t, `{{join .Deps " "}}`)
	for _, pkg := range []string{"replica", "lobby", "cluster"} {
		require.NotRegexp(t, "mesh|rendezvous", strings.Join(deps[pkg], " "), pkg)
	}
	require.NotContains(t, strings.Join(deps["mesh"], " "), "nats-io")
}

func TestReplicaLinksOnlyTheCoreDependencies(t *testing.T) {
	core := []string{"github.com/vmihailenco/", "github.com/google/uuid", "github.com/flynn/noise"}
	for _, dep := range list(t, `{{join .Deps " "}}`)["replica"] {
		allowed := slices.ContainsFunc(core, func(prefix string) bool { return strings.HasPrefix(dep, prefix) })
		require.True(t, allowed || !strings.HasPrefix(dep, "github.com/"), dep)
	}
}
