package csharp_test

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	arena "github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/ws"
)

var writeMeta = flag.Bool("write-meta", false, "write the missing .meta files, and remove those of files that are gone")

// metaFile returns what Unity keeps beside a file or folder. The ID only has to be unique, and then never change.
func metaFile(name string, isFolder bool) string {
	importer := "DefaultImporter"
	switch {
	case isFolder:
		importer = "folderAsset: yes\nDefaultImporter"
	case name == "package.json":
		importer = "PackageManifestImporter"
	case path.Ext(name) == ".cs":
		importer = "MonoImporter"
	case path.Ext(name) == ".asmdef":
		importer = "AssemblyDefinitionImporter"
	case path.Ext(name) == ".md":
		importer = "TextScriptImporter"
	}
	id := sha256.Sum256([]byte("reckon/" + name))
	return fmt.Sprintf("fileFormatVersion: 2\nguid: %x\n%s:\n  externalObjects: {}\n", id[:16], importer)
}

// unityFiles lists what Unity sees of the package, and whether each is a folder.
func unityFiles(t *testing.T) map[string]bool {
	files := map[string]bool{}
	require.NoError(t, fs.WalkDir(os.DirFS(".."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case !strings.HasPrefix(entry.Name(), ".") && !strings.HasSuffix(name, "~"):
			files[name] = entry.IsDir()
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil
	}))
	return files
}

// Unity ignores a file without a .meta file in a package that comes from git, and warns of one left over.
func TestMetaFiles(t *testing.T) {
	const fix = "run: go test ./clients/csharp/... -run MetaFiles -write-meta"
	files := unityFiles(t)
	owners := map[string]string{}
	for name, isFolder := range files {
		asset, isMeta := strings.CutSuffix(name, ".meta")
		_, hasAsset := files[asset]
		_, hasMeta := files[name+".meta"]
		switch {
		case isMeta && hasAsset:
			meta, err := os.ReadFile("../" + name)
			require.NoError(t, err)
			id := regexp.MustCompile(`guid: [0-9a-f]{32}\b`).FindString(string(meta))
			assert.NotEmpty(t, id, "%s has no guid", name)
			assert.Empty(t, owners[id], "%s has the guid of another file", name)
			owners[id] = name
		case isMeta && *writeMeta:
			require.NoError(t, os.Remove("../"+name))
		case isMeta:
			t.Errorf("%s is left over; %s", name, fix)
		case !hasMeta && *writeMeta:
			require.NoError(t, os.WriteFile("../"+name+".meta", []byte(metaFile(name, isFolder)), 0o644))
		case !hasMeta:
			t.Errorf("%s has no .meta file; %s", name, fix)
		}
	}
}

func TestUnitySeesOnlyTheLibrary(t *testing.T) {
	for name := range unityFiles(t) {
		assert.NotContains(t, []string{".dll", ".go"}, path.Ext(name), name)
		assert.True(t, path.Ext(name) != ".cs" || strings.HasPrefix(name, "Runtime/"), "%s is outside the assembly definition", name)
	}
	var assembly struct{ AllowUnsafeCode bool }
	require.NoError(t, json.Unmarshal(readFile(t, "../Runtime/Reckon.asmdef"), &assembly))
	assert.True(t, assembly.AllowUnsafeCode, "the calls of libsodium use pointers")
	assert.Equal(t, string(readFile(t, "../../../LICENSE")), string(readFile(t, "../LICENSE.md")))
}

func readFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return data
}

const (
	gameProject = `<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net8.0</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
    <Nullable>enable</Nullable>
    <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
    <InvariantGlobalization>true</InvariantGlobalization>
    <NuGetAudit>false</NuGetAudit>
    <RunAnalyzers>false</RunAnalyzers>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Reckon.Client" Version="%s" /></ItemGroup>
</Project>`
	gameSources = `<configuration><packageSources><clear /><add key="local" value="packages" /></packageSources></configuration>`
)

var csharpBlock = regexp.MustCompile("(?s)```csharp\n(.*?)```")

// gameSourceFiles returns the program on the first page of the manual, the classes that it needs, and the files that
// hold the page's other snippets. Those are compiled with it, and never run.
func gameSourceFiles(t *testing.T) map[string]string {
	blocks := csharpBlock.FindAllStringSubmatch(string(readFile(t, "../../../docs/csharp.md")), -1)
	files := map[string]string{"Program.cs": blocks[0][1], "Arena.cs": string(generate(t, arena.Schema))}
	all := ""
	for _, name := range []string{"testdata/Manual.cs", "testdata/Engines.cs", "../Samples~/Unity/ArenaView.cs", "../Samples~/Godot/ArenaNode.cs"} {
		files[path.Base(name)] = string(readFile(t, name))
		all += files[path.Base(name)]
	}
	words := func(code string) string { return " " + strings.Join(strings.Fields(code), " ") + " " }
	for _, block := range blocks[1:] {
		assert.True(t, strings.Contains(words(all), words(block[1])), "this snippet is in no file that is compiled:\n%s", block[1])
	}
	return files
}

// serveArena runs the example game until the test ends, and returns its address.
func serveArena(t *testing.T) string {
	listener, err := ws.Listen("127.0.0.1:0", ws.Config{})
	require.NoError(t, err)
	config := arena.Config{Players: 1, NPCs: 5}
	m, err := replica.NewManager(arena.Schema, config.Replica())
	require.NoError(t, err)
	m.Serve(listener)
	match := arena.New(m, config)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, m.Run(t.Context(), match.Step)) })
	t.Cleanup(running.Wait)
	return "ws://" + listener.Addr().String()
}

func TestPackageJoinsTheArenaFromOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	needBuild(t)
	var unityPackage struct{ Version string }
	require.NoError(t, json.Unmarshal(readFile(t, "../package.json"), &unityPackage))

	game := t.TempDir()
	output(t, dotnet(t.Context(), "pack", "../Reckon.csproj", "--no-build", "-m:1", "-o", filepath.Join(game, "packages")))
	archive, err := zip.OpenReader(filepath.Join(game, "packages", "Reckon.Client."+unityPackage.Version+".nupkg"))
	require.NoError(t, err, "both packages have one version")
	defer func() { _ = archive.Close() }()
	for _, name := range []string{"README.md", "LICENSE.md", "lib/net8.0/Reckon.xml", "lib/netstandard2.1/Reckon.dll", "lib/netstandard2.1/Reckon.xml"} {
		_, err := fs.Stat(archive, name)
		assert.NoError(t, err)
	}

	files := gameSourceFiles(t)
	files["Game.csproj"], files["nuget.config"] = fmt.Sprintf(gameProject, unityPackage.Version), gameSources
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(game, name), []byte(content), 0o600))
	}
	build := dotnet(t.Context(), "build", game, "-m:1", "-v:q", "-o", filepath.Join(game, "out"))
	build.Env = append(build.Env, "NUGET_PACKAGES="+t.TempDir()) // or an earlier package of this version would be used
	output(t, build)
	said := output(t, dotnet(t.Context(), filepath.Join(game, "out", "Game.dll"), serveArena(t)))
	require.Regexp(t, `is at \d+\.\d, \d+\.\d with \d+ HP`, said)
}
