package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var traceNames = []string{"quake", "football", "crowd"}

// figures is the JSON object that a run printed.
type figures map[string]any

// get returns NaN if the run failed.
func (f figures) get(key string) float64 {
	if v, ok := f[key].(float64); ok {
		return v
	}
	return math.NaN()
}

// cells returns some figures as text.
func (f figures) cells(keys ...string) (cells []string) {
	for _, key := range keys {
		cells = append(cells, number(f.get(key)))
	}
	return cells
}

// runner runs measurements one at a time, each in a process of its own. One that fails does not stop
// the rest.
type runner struct {
	root, self string // the repository, and this program
	scratch    string // holds the peers' program, and the traces as every side reads them
	done       map[string]figures
	failures   []error
}

func newRunner(traces string, withPeers bool) (l *runner, err error) {
	root, err := repositoryRoot()
	if err != nil {
		return nil, err
	}
	l = &runner{root: root, done: map[string]figures{}}
	l.self, err = os.Executable()
	if err != nil {
		return nil, err
	}
	l.scratch, err = os.MkdirTemp("", "reckon-bench")
	if err != nil {
		return nil, err
	}
	if err := l.prepare(traces, withPeers); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func repositoryRoot() (string, error) {
	root, err := output(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module))
	if err != nil {
		return "", fmt.Errorf("run this inside Reckon's repository: %w", err)
	}
	return string(bytes.TrimSpace(root)), nil
}

func (l *runner) prepare(traces string, withPeers bool) error {
	for _, name := range traceNames {
		t, err := loadTrace(traces, name)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(l.scratch, name+".csv"), t.csv(), 0o600); err != nil {
			return err
		}
	}
	if !withPeers {
		return nil
	}
	fmt.Fprintln(os.Stderr, "building the peers")
	if _, err := output(l.command("bench/peers/colyseus", "npm", "install", "--no-package-lock", "--no-audit", "--prefer-offline")); err != nil {
		return err
	}
	_, err := output(l.command("bench/peers", "go", "build", "-o", filepath.Join(l.scratch, "peers.exe")))
	return err
}

// close returns the failures.
func (l *runner) close() error { return errors.Join(append(l.failures, os.RemoveAll(l.scratch))...) }

func (l *runner) command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = filepath.Join(l.root, dir)
	return cmd
}

// measure runs a command, unless it has run under this title.
func (l *runner) measure(title string, cmd *exec.Cmd) figures {
	f, ok := l.done[title]
	if !ok {
		fmt.Fprintln(os.Stderr, title)
		if err := decode(&f, cmd); err != nil {
			fmt.Fprintln(os.Stderr, "  failed")
			l.failures = append(l.failures, err)
		}
		l.done[title] = f
	}
	return f
}

func (l *runner) reckon(format string, a ...any) figures {
	line := fmt.Sprintf(format, a...)
	return l.measure(line, l.command(".", l.self, append(strings.Fields(line), "-json", "-traces", l.scratch)...))
}

// measureAgain is reckon for a run that may have been made before.
func (l *runner) measureAgain(format string, a ...any) figures {
	delete(l.done, fmt.Sprintf(format, a...))
	return l.reckon(format, a...)
}

func (l *runner) colyseus(format string, a ...any) figures {
	line := fmt.Sprintf(format, a...)
	return l.measure("Colyseus "+line, l.command("bench/peers/colyseus", "node", append([]string{"bench.mjs", l.scratch}, strings.Fields(line)...)...))
}

func (l *runner) transport(name string, round int) figures {
	return l.measure(fmt.Sprintf("transport %s, round %d", name, round+1), l.command(".", filepath.Join(l.scratch, "peers.exe"), name))
}

// table is Markdown, with its columns lined up for a terminal too.
type table [][]string

func (t *table) add(first string, rest ...string) { *t = append(*t, append([]string{first}, rest...)) }

func (t table) String() string {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	var b strings.Builder
	for r, row := range t {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if r == 0 {
			for _, width := range widths {
				b.WriteString("|" + strings.Repeat("-", width+2))
			}
			b.WriteString("|\n")
		}
	}
	return b.String()
}
