// Reckon is a tool for the operators and makers of games that use the Reckon library. Run
// "reckon help" for its commands, which docs/command.md, docs/typescript.md, docs/lobby.md and
// docs/patch.md describe.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
)

// commands has a row for each subcommand, and each of those has a file.
var commands = []command{
	{"keygen", "FILE", "make a server's key, and print the public half for clients to pin", keygen},
	{"console", "URL [COMMAND...]", "run commands on a server's inspector", console},
	{"watch", "ADDRESS", "join a server, and print what changes as JSON lines", watch},
	{"gen", "LANGUAGE ADDRESS", "write a game's types in another language, from its server's schema", generate},
	{"replay", "FILE", "print a recording as JSON lines", replay},
	{"lobby", "", "run a directory of game servers", serveLobby},
	{"list", "URL|lan", "list the servers in a directory, or on the local network", listServers},
	{"patch", "COMMAND ...", "publish a game's releases, and bring installs up to date", patchCommand},
}

type command struct {
	name, operands, summary string
	// run declares its flags, calls env.parse, and does the work.
	run func(ctx context.Context, env *env) error
}

// env is what a subcommand is given.
type env struct {
	command        command // One with subcommands of its own replaces this, for the sake of messages.
	args           []string
	flags          *flag.FlagSet
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string
}

// errUsage is wrapped by the error of a command line that makes no sense.
var errUsage = errors.New("wrong usage")

var helpWords = []string{"help", "-h", "-help", "--help"}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second interrupt then kills the process.
	os.Exit(run(ctx, &env{args: os.Args[1:], stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}))
}

// run returns the exit status: 1 for a failure, and 2 for a wrong command line.
func run(ctx context.Context, e *env) int {
	if len(e.args) == 0 {
		listCommands(e.stderr)
		return 2
	}
	name := e.args[0]
	e.args = e.args[1:]
	if slices.Contains(helpWords, name) {
		if len(e.args) == 0 {
			listCommands(e.stdout)
			return 0
		}
		name, e.args = e.args[0], []string{"-h"}
	}
	i := slices.IndexFunc(commands, func(c command) bool { return strings.EqualFold(c.name, name) })
	if i < 0 {
		fmt.Fprintf(e.stderr, "reckon: there is no command %q\n\n", name)
		listCommands(e.stderr)
		return 2
	}

	e.command = commands[i]
	e.flags = flag.NewFlagSet(name, flag.ContinueOnError)
	e.flags.SetOutput(io.Discard)
	err := e.command.run(ctx, e)
	c := e.command
	switch {
	case err == nil:
		return 0
	case errors.Is(err, flag.ErrHelp):
		c.usage(e.stdout, e.flags)
		return 0
	}
	fmt.Fprintf(e.stderr, "reckon %s: %s\n", c.name, printable(err.Error()))
	if errors.Is(err, errUsage) {
		c.usage(e.stderr, e.flags)
		return 2
	}
	return 1
}

// runOneOf runs the subcommand that the next argument names. noun is what messages call one.
func (e *env) runOneOf(ctx context.Context, noun string, subcommands []command) error {
	name := ""
	if len(e.args) > 0 {
		name = e.args[0]
	}
	if i := slices.IndexFunc(subcommands, func(c command) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
		parent := e.command.name
		e.args, e.command = e.args[1:], subcommands[i]
		e.command.name = parent + " " + e.command.name
		return e.command.run(ctx, e)
	}
	e.command.summary = fmt.Sprintf("Its %ss, each of which lists its flags when given -h:\n", noun)
	for _, c := range subcommands {
		e.command.summary += fmt.Sprintf("\n  %-32s %s", c.name+" "+c.operands, c.summary)
	}
	switch {
	case name == "":
		return fmt.Errorf("%w: a %s is missing", errUsage, noun)
	case slices.Contains(helpWords, name):
		return flag.ErrHelp
	}
	return fmt.Errorf("%w: there is no %s %q", errUsage, noun, name)
}

func listCommands(w io.Writer) {
	fmt.Fprint(w, "Usage: reckon COMMAND [flags] ...\n\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-26s %s\n", c.name+" "+c.operands, c.summary)
	}
	fmt.Fprint(w, "\n\"reckon help COMMAND\" lists a command's flags.\n")
}

func (c command) usage(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(w, "Usage: reckon %s [flags] %s\n\n  %s\n\n", c.name, c.operands, c.summary)
	flags.SetOutput(w)
	flags.PrintDefaults()
}

// parse returns the operands, and fails unless there are exactly count. Flags may stand before and
// after them.
func (e *env) parse(count int) ([]string, error) {
	operands, rest, err := e.parseSome(count)
	if err == nil && len(rest) > 0 {
		err = fmt.Errorf("%w: %q is one argument too many", errUsage, rest[0])
	}
	return operands, err
}

// parseSome is parse for a command that takes further words. No flag is looked for among those.
func (e *env) parseSome(count int) (operands, rest []string, err error) {
	for rest = e.args; ; operands, rest = append(operands, rest[0]), rest[1:] {
		if err := e.flags.Parse(rest); err != nil {
			return nil, nil, fmt.Errorf("%w: %w", errUsage, err)
		}
		rest = e.flags.Args()
		if len(operands) == count {
			return operands, rest, e.checkTimes()
		}
		if len(rest) == 0 {
			return nil, nil, fmt.Errorf("%w: an argument is missing", errUsage)
		}
	}
}

// checkTimes refuses a negative time, which no flag has a use for.
func (e *env) checkTimes() (err error) {
	e.flags.Visit(func(f *flag.Flag) {
		if value, ok := f.Value.(flag.Getter); ok {
			if d, ok := value.Get().(time.Duration); ok && d < 0 {
				err = fmt.Errorf("%w: -%s %v is negative", errUsage, f.Name, d)
			}
		}
	})
	return err
}

// printable keeps text that came from a server or its players from controlling the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
