// These tests build the C# client and its test program, and run that on .NET and on Mono. They are in a
// folder whose name ends in a tilde because Unity ignores such a folder.
package csharp_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A runtime runs one build of the test program.
type runtime struct {
	program  string // "dotnet" or "mono"
	assembly string
}

var runtimes = []runtime{
	{"dotnet", "../.build/bin/Reckon.Tests/release_net8.0/Reckon.Tests.dll"},
	{"mono", "../.build/bin/Reckon.Tests/release_netstandard2.1/Reckon.Tests.dll"},
}

// skip skips a test that lacks something. In CI it fails the test.
func skip(t *testing.T, reason ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason...)
	}
	t.Skip(reason...)
}

// versions has, for a program, the argument that lists its versions and the pattern of those that will do.
// Later SDKs need a package from the network for netstandard2.1, and Debian's Mono 6.8 cannot index a span.
var versions = map[string][2]string{
	"dotnet": {"--list-sdks", `(?m)^8\.`},
	"mono":   {"--version", `version 6\.[1-9]\d`},
}

// need skips a test if a program is not installed, in a version that will do.
func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		skip(t, err)
	}
	if version, ok := versions[program]; ok {
		if found := output(t, exec.CommandContext(t.Context(), program, version[0])); !regexp.MustCompile(version[1]).MatchString(found) {
			skip(t, "these tests need the .NET 8 SDK, and Mono 6.12 or later, but found: ", found)
		}
	}
}

// dotnet returns a command of the SDK that stays off the network and leaves no server running.
func dotnet(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "dotnet", args...)
	cmd.Env = append(os.Environ(),
		"DOTNET_CLI_TELEMETRY_OPTOUT=1",
		"DOTNET_NOLOGO=1",
		"DOTNET_GENERATE_ASPNET_CERTIFICATE=false",
		"DOTNET_ADD_GLOBAL_TOOLS_TO_PATH=false",
		"DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=true",
		"DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK=true",
		"DOTNET_TC_CallCounting=0", // a short run ends before recompiling its hot code pays
		"DOTNET_gcServer=0",
		"MSBuildEnableWorkloadResolver=false",
		"MSBUILDDISABLENODEREUSE=1",
		"UseSharedCompilation=false",
	)
	return cmd
}

// build compiles the library and the test program for both runtimes, once. With RECKON_CSHARP_BUILT set, it
// leaves that to whoever set it.
var build = sync.OnceValue(func() error {
	if os.Getenv("RECKON_CSHARP_BUILT") != "" {
		return nil
	}
	if output, err := dotnet(context.Background(), "build", "-c", "Release", "-m:1", "-v:q").CombinedOutput(); err != nil {
		return fmt.Errorf("dotnet build: %w\n%s", err, output)
	}
	return nil
})

// watchInputs looks at each file that the C# side reads, so that go test reuses no result once one has changed.
var watchInputs = sync.OnceValue(func() error {
	for _, root := range []string{"..", "../../conformance", "../../../docs/vectors"} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.Name() == ".build" {
				return fs.SkipDir
			}
			_, err = os.Stat(path)
			return err
		})
		if err != nil && !os.IsNotExist(err) {
			return err
		}
	}
	return nil
})

// needBuild builds the test program, or skips the test if there is no SDK.
func needBuild(t *testing.T) {
	t.Helper()
	need(t, "dotnet")
	require.NoError(t, watchInputs())
	require.NoError(t, build())
}

// eachRuntime runs test as a parallel subtest for .NET and for Mono.
func eachRuntime(t *testing.T, test func(t *testing.T, r runtime)) {
	t.Helper()
	needBuild(t)
	for _, r := range runtimes {
		t.Run(r.program, func(t *testing.T) {
			need(t, r.program)
			t.Parallel()
			test(t, r)
		})
	}
}

// start returns the test program with these arguments. It is killed after five minutes, or when the test ends.
func (r runtime) start(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, r.program, append([]string{r.assembly}, args...)...)
}

// command returns the test program, set to call the method marked [Command] that is named "Class.Method".
func (r runtime) command(t *testing.T, name string, args ...string) *exec.Cmd {
	return r.start(t, append([]string{"run", name}, args...)...)
}

// run calls a method marked [Command], and returns what it printed. The test fails if the method throws.
func (r runtime) run(t *testing.T, name string, args ...string) string {
	t.Helper()
	return output(t, r.command(t, name, args...))
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, stdout, &stderr)
	return string(stdout)
}

// TestUnits runs every method marked [Test].
func TestUnits(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		t.Log(output(t, r.start(t)))
	})
}
