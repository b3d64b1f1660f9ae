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
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport/netsim"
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
    <NuGetAudit>false</NuGetAudit>
    <RunAnalyzers>false</RunAnalyzers>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Reckon.Client" Version="%s" /></ItemGroup>
</Project>`
	gameSources = `<configuration><packageSources><clear /><add key="local" value="packages" /></packageSources></configuration>`
	gameProgram = `using Reckon.Transport;

using IConnection connection = Connection.Dial(args[0], new DialOptions { Credential = "sesame"u8.ToArray() });
connection.Send("hello"u8);
TransportEvent e;
while (!connection.TryReceive(out e) || e.Kind == TransportEventKind.Connected)
{
    Thread.Sleep(10);
}
Console.Write(e.Error?.Message ?? System.Text.Encoding.UTF8.GetString(e.Data.Span));
`
)

func TestPackageInstallsOutsideTheCheckout(t *testing.T) {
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

	files := map[string]string{"Game.csproj": fmt.Sprintf(gameProject, unityPackage.Version), "nuget.config": gameSources, "Program.cs": gameProgram}
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(game, name), []byte(content), 0o600))
	}
	build := dotnet(t.Context(), "build", game, "-m:1", "-v:q", "-o", filepath.Join(game, "out"))
	build.Env = append(build.Env, "NUGET_PACKAGES="+t.TempDir()) // or an earlier package of this version would be used
	output(t, build)
	require.Equal(t, "hello", output(t, dotnet(t.Context(), filepath.Join(game, "out", "Game.dll"), startUDP(t, netsim.Conditions{}))))
}
