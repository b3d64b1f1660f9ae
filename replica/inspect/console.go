package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

const maxCommand = 64 << 10

type command struct {
	usage, help string
	minArgs     int
	readOnly    bool // it changes nothing, and so is not logged
	run         func(c *call) (string, error)
}

// takes reports whether a command can have so many arguments. One whose usage ends in an optional
// argument takes any number more, and so does one that needs none, as a game's does.
func (cmd command) takes(args int) bool {
	return args == cmd.minArgs || args > cmd.minArgs && (cmd.minArgs == 0 || strings.HasSuffix(cmd.usage, "]"))
}

// call is one use of a command. It runs on the request's goroutine, except for the functions that it
// gives to inWorld.
type call struct {
	in   *Inspector
	ctx  context.Context
	room string
	args []string
}

func (c *call) inWorld(f func(m *replica.Manager, w *world.World) error) error {
	r, err := c.in.room(c.room)
	if err != nil {
		return err
	}
	return r.do(c.ctx, func(w *world.World) error { return f(r.m, w) })
}

// Command adds a command to the console. usage is its name and then any arguments, as in
// "spawn TYPE [COUNT]". run is called on the goroutine of the room that the operator has chosen, at
// the start of a tick. What it returns is shown as text, and a panic as an error.
//
// Command panics on a name that is empty or taken.
func (in *Inspector) Command(usage, help string, run func(m *replica.Manager, args []string) (string, error)) {
	name, _, _ := strings.Cut(strings.ToLower(usage), " ")
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, taken := in.commands[name]; taken || name == "" {
		panic(fmt.Sprintf("reckon: the command name %q is empty or taken; choose another", name))
	}
	in.commands[name] = command{usage: usage, help: help, run: func(c *call) (output string, err error) {
		err = c.inWorld(func(m *replica.Manager, _ *world.World) error {
			output, err = run(m, c.args)
			return err
		})
		return output, err
	}}
}

// commandRequest has a line as typed, or else its words.
type commandRequest struct {
	Room  string   `json:"room"`
	Line  string   `json:"line"`
	Words []string `json:"words"`
}

func (in *Inspector) serveCommand(w http.ResponseWriter, r *http.Request) {
	// Requiring JSON makes a page of another origin send a CORS preflight, even in a browser that is
	// too old to send the Origin header.
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if in.origins.Check(r) != nil || media != "application/json" {
		http.Error(w, "a command must be JSON, and come from the inspector's own origin", http.StatusForbidden)
		return
	}
	var request commandRequest
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCommand)).Decode(&request); err != nil {
		http.Error(w, `the request cannot be read: send up to 64 KiB of JSON such as {"line": "help"}: `+err.Error(), http.StatusBadRequest)
		return
	}
	output, err := in.run(r, request)
	reply(w, output, err)
}

func (in *Inspector) run(r *http.Request, request commandRequest) (string, error) {
	words, err := splitWords(request.Line)
	words = append(words, request.Words...)
	if err != nil || len(words) == 0 {
		return "", err
	}
	in.mu.Lock()
	cmd, ok := in.commands[strings.ToLower(words[0])]
	in.mu.Unlock()
	switch {
	case !ok && slices.Contains([]string{"ban", "unban", "bans"}, strings.ToLower(words[0])):
		return "", errNoBanList
	case !ok:
		return "", fmt.Errorf("there is no command %q: type help for a list", words[0])
	case !cmd.takes(len(words) - 1):
		return "", fmt.Errorf("%s cannot take %s; usage: %s", words[0], counted(len(words)-1, "argument"), cmd.usage)
	}
	output, err := cmd.run(&call{in, r.Context(), request.Room, words[1:]})
	if attrs := []any{"command", strings.Join(words, " "), "room", request.Room, "from", r.RemoteAddr}; err != nil && !cmd.readOnly {
		in.audit.Warn("inspector", append(attrs, "error", err)...)
	} else if !cmd.readOnly {
		in.audit.Info("inspector", attrs...)
	}
	return output, err
}

// splitWords splits at spaces. A word that starts with a double quote is a Go string.
func splitWords(line string) (words []string, err error) {
	for line = strings.TrimSpace(line); line != ""; line = strings.TrimSpace(line) {
		end := strings.IndexFunc(line, unicode.IsSpace)
		if end < 0 {
			end = len(line)
		}
		word := line[:end]
		if line[0] == '"' {
			quoted, err := strconv.QuotedPrefix(line)
			if err != nil {
				return nil, errors.New(`a quoted word is not closed, or has a bad escape: end it with ", and write a backslash as \\`)
			}
			word, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			end = len(quoted)
		}
		words, line = append(words, word), line[end:]
	}
	return words, nil
}

func (c *call) help() (string, error) {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	var rows []string
	for _, name := range slices.Sorted(maps.Keys(c.in.commands)) {
		rows = append(rows, c.in.commands[name].usage+"\t"+c.in.commands[name].help)
	}
	return table(rows), nil
}

// table lines up rows whose cells are separated by tabs.
func table(rows []string) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(rows, "\n"))
	w.Flush()
	return text.String()
}
