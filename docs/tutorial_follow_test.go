package docs_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	// codeBlock matches a fenced block with the line of text before it.
	codeBlock = regexp.MustCompile("(?s)([^\n]*)\n\n```(\\w+)\n(.*?\n)```\n")
	// instruction matches the words that say what to do with a block.
	instruction = regexp.MustCompile("(Create|Change|Add this to the end of)\\s`([^`]+)`:$")
)

// reader follows the tutorial as a person would, in a folder outside the checkout.
type reader struct {
	t   *testing.T
	dir string
	// urls has the address of the server that each "go run" started. They all run until the test ends.
	urls []string
	// tested is what "go test" printed.
	tested string
}

// follow carries out every code block of a page, in order.
func follow(t *testing.T, page string) *reader {
	r := &reader{t: t, dir: t.TempDir()}
	page = strings.ReplaceAll(page, "\r\n", "\n")
	done := 0
	for rest := page; ; done++ {
		at := codeBlock.FindStringSubmatchIndex(rest)
		if at == nil {
			break
		}
		before, language, code := rest[:at[3]], rest[at[4]:at[5]], rest[at[6]:at[7]]
		rest = rest[at[1]-1:]
		if language == "sh" {
			for line := range strings.Lines(code) {
				r.command(strings.Fields(line))
			}
			continue
		}
		words := instruction.FindStringSubmatch(before)
		require.NotNil(t, words, "the page does not say what to do with:\n%s", code)
		r.edit(words[1], filepath.Join(r.dir, words[2]), code)
	}
	require.Equal(t, strings.Count(page, "```"), 2*done, "some blocks were not recognised")
	return r
}

func (r *reader) edit(verb, name, code string) {
	if verb == "Create" {
		require.NoFileExists(r.t, name)
		require.NoError(r.t, os.MkdirAll(filepath.Dir(name), 0o755))
	} else {
		old, err := os.ReadFile(name)
		require.NoError(r.t, err)
		if verb == "Change" {
			code = r.patched(string(old), code)
		} else {
			code = string(old) + "\n" + code
		}
	}
	require.NoError(r.t, os.WriteFile(name, []byte(code), 0o644))
}

// patched applies a diff, which must fit in exactly one place.
func (r *reader) patched(text, diff string) string {
	var before, after strings.Builder
	for line := range strings.Lines(diff) {
		if line == "\n" {
			line = " \n"
		}
		if line[0] != '+' {
			before.WriteString(line[1:])
		}
		if line[0] != '-' {
			after.WriteString(line[1:])
		}
	}
	require.Equal(r.t, 1, strings.Count(text, before.String()), "places where this fits:\n%s", diff)
	return strings.Replace(text, before.String(), after.String(), 1)
}

func (r *reader) command(words []string) {
	switch line := strings.Join(words, " "); {
	case words[0] == "mkdir":
		require.NoError(r.t, os.Mkdir(filepath.Join(r.dir, words[1]), 0o755))
	case words[0] == "cd":
		r.dir = filepath.Join(r.dir, words[1])
	case strings.HasPrefix(line, "go mod init "):
		r.goTool(words[1:]...)
		checkout, err := filepath.Abs("..")
		require.NoError(r.t, err)
		r.goTool("mod", "edit", "-replace", strings.TrimSuffix(module, "/")+"="+checkout)
	case line == "go run .":
		r.startServer()
	case line == "go test":
		r.tested = r.goTool("test")
	default:
		require.Equal(r.t, "go", words[0], "an unknown command")
		r.goTool(words[1:]...)
	}
}

// goTool runs the go command without a network. Building this test has put what it needs in the module cache.
func (r *reader) goTool(args ...string) string {
	cmd := exec.CommandContext(r.t.Context(), "go", args...)
	cmd.Dir = r.dir
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "GOFLAGS=-ldflags=-w")
	out, err := cmd.CombinedOutput()
	require.NoError(r.t, err, "go %s:\n%s", strings.Join(args, " "), out)
	return string(out)
}

// startServer stands in for "go run .", whose child could not be stopped. It runs the server on a free port,
// in a copy of the folder, so that later steps do not change the files that it serves.
func (r *reader) startServer() {
	const program = "server.exe"
	r.goTool("build", "-o", program, ".")
	snapshot := r.t.TempDir()
	require.NoError(r.t, os.CopyFS(snapshot, os.DirFS(r.dir)))

	cmd := exec.CommandContext(r.t.Context(), filepath.Join(snapshot, program), "-addr", "127.0.0.1:0")
	cmd.Dir, cmd.Stderr = snapshot, r.t.Output()
	out, err := cmd.StdoutPipe()
	require.NoError(r.t, err)
	require.NoError(r.t, cmd.Start())
	r.t.Cleanup(func() { _ = cmd.Wait() }) // it has been killed, so it reports an error
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(r.t, err)
	r.urls = append(r.urls, strings.TrimSpace(strings.TrimPrefix(line, "Open ")))
}
