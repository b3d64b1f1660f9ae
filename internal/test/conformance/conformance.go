// Package conformance checks that a client shows, calls back and sends what the Go client does. It records
// cases from a real server, gives them to a client's runner, and compares the results.
// clients/conformance/README.md is the manual.
package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// runnerTimeout is for all the cases together.
const runnerTimeout = 5 * time.Minute

// Run starts a runner with a command line, and checks its result for every case, each in a subtest.
func Run(t *testing.T, command ...string) {
	t.Helper()
	Options{}.Run(t, command...)
}

// Options narrow a run, vary it, or keep its files. They are for finding a fault.
type Options struct {
	// Case, unless empty, names the only case to run.
	Case string
	// Keep, unless empty, is a folder in which to save each script, its expected result and the runner's.
	Keep string
	// Seed is added to the seed of each case. Unless it is 0, a recording need not hold all that its case is for.
	Seed uint64
}

// Run is the function Run, with these options.
func (o Options) Run(t *testing.T, command ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), runnerTimeout)
	defer cancel()
	runner := exec.CommandContext(ctx, command[0], command[1:]...)
	var complaints bytes.Buffer
	runner.Stderr, runner.WaitDelay = &complaints, time.Second
	scripts, err := runner.StdinPipe()
	require.NoError(t, err)
	results, err := runner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, runner.Start())

	o.check(t, scripts, results)
	err = runner.Wait()
	if complaints.Len() > 0 {
		t.Logf("the runner wrote:\n%s", &complaints)
	}
	require.NoError(t, errors.Join(err, ctx.Err()), "the runner failed")
}

// RunGo checks the Go client, through the same JSON as any other. That shows that a script holds all
// that a client needs.
func (o Options) RunGo(t *testing.T) {
	t.Helper()
	scriptReader, scripts := io.Pipe()
	results, resultWriter := io.Pipe()
	go func() {
		err := runGo(scriptReader, resultWriter)
		scriptReader.CloseWithError(err)
		resultWriter.CloseWithError(err)
	}()
	o.check(t, scripts, results)
}

// runGo is the Go client's runner.
func runGo(scripts io.Reader, results io.Writer) error {
	for decoder := json.NewDecoder(scripts); decoder.More(); {
		var s script
		if err := decoder.Decode(&s); err != nil {
			return err
		}
		if err := json.NewEncoder(results).Encode(play(&s)); err != nil {
			return err
		}
	}
	return nil
}

// recording is a case that has been made.
type recording struct {
	conditions
	script *script
	want   *result
}

// check records the cases on another goroutine while the runner plays them, and compares each result.
func (o Options) check(t *testing.T, scripts io.WriteCloser, results io.Reader) {
	t.Helper()
	recordings := make(chan recording, 1)
	go func() {
		defer close(recordings)
		defer scripts.Close()
		for _, c := range cases {
			if o.Case == "" || o.Case == c.name {
				if o.Seed != 0 {
					c.seed, c.shows = c.seed+o.Seed, nil
				}
				s, want := record(c)
				recordings <- recording{c, s, want}
				_ = json.NewEncoder(scripts).Encode(s) // A runner that has stopped reading gives no result, which fails.
			}
		}
	}()

	decoder, checked := json.NewDecoder(results), 0
	decoder.DisallowUnknownFields()
	for r := range recordings {
		// This is read outside the subtest, which -run may leave out.
		got := new(result)
		err := decoder.Decode(got)
		if err != nil {
			go io.Copy(io.Discard, results) //nolint:errcheck // It only keeps the runner from blocking.
			decoder = json.NewDecoder(new(bytes.Buffer))
		}
		checked++
		t.Run(r.name, func(t *testing.T) {
			require.NoError(t, o.keep(r.name, map[string]any{"script": r.script, "expected": r.want, "result": got}))
			has := featuresOf(r.script, r.want)
			for _, feature := range r.shows {
				require.True(t, has[feature], "the recording no longer has %q: change the case's seed or conditions in cases.go until it does", feature)
			}
			require.NoError(t, err, "the runner gave no valid result")
			if err := compare(r.script, r.want, got); err != nil {
				t.Error(err)
			}
		})
	}
	if checked == 0 {
		t.Errorf("there is no case %q", o.Case)
	}
	if decoder.More() {
		t.Error("the runner wrote more than its results")
		_, _ = io.Copy(io.Discard, results) // so that it can exit
	}
}

func (o Options) keep(name string, files map[string]any) error {
	if o.Keep == "" {
		return nil
	}
	if err := os.MkdirAll(o.Keep, 0o750); err != nil {
		return err
	}
	for what, content := range files {
		text, err := json.Marshal(content)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(o.Keep, fmt.Sprintf("%s.%s.json", name, what)), append(text, '\n'), 0o600); err != nil {
			return err
		}
	}
	return nil
}
