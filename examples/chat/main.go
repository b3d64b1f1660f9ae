// Chat is a chat between peers. Each line goes straight from its writer to the others, and the chat
// outlives whoever began it.
//
//	go run ./examples/chat -name Ann               # prints a code
//	go run ./examples/chat -name Bo 7KQ2M-X94TD
//
// That works on one local network, until Ann leaves. Across the internet, give each the -directory URL of
// a "reckon lobby".
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"
	"unicode"

	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/transport"
)

func main() {
	config := mesh.Config{MaySucceed: func(mesh.Member) bool { return true }} // a chat has nothing to hide from its members
	flag.StringVar(&config.Name, "name", "someone", "your `NAME`")
	flag.StringVar(&config.Directory.URL, "directory", "", "the `URL` of a reckon lobby (default: the local network)")
	flag.StringVar(&config.LAN.Addr, "lan", "", "the `ADDR` to look at on the local network (default: port 7776 on each)")
	flag.BoolVar(&config.RelayOnly, "relay-only", false, "hide your address from the others")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := chat(ctx, config, strings.Join(flag.Args(), " "), os.Stdin, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chat:", err)
		os.Exit(1)
	}
}

// chat joins the chat that has a code, or without one begins a new chat. It leaves when in or ctx ends.
func chat(ctx context.Context, config mesh.Config, code string, in io.Reader, out io.Writer) (err error) {
	var game *mesh.Game
	if code == "" {
		game, err = mesh.Host(ctx, config)
	} else {
		game, err = mesh.Join(ctx, code, config)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, game.Close()) }()
	fmt.Fprintln(out, "* the code is", game.Code())

	ended := make(chan error, 1)
	go func() { ended <- sendLines(game, in) }()
	for frames := time.Tick(20 * time.Millisecond); ; {
		for e, ok := game.Receive(); ok; e, ok = game.Receive() {
			switch e.Kind {
			case mesh.Joined:
				fmt.Fprintln(out, "*", nameOf(e.Member), "is here")
			case mesh.Left:
				fmt.Fprintln(out, "*", nameOf(e.Member), "has left")
			case mesh.Message:
				fmt.Fprintf(out, "%s: %s\n", nameOf(e.Member), printable(e.Data))
			case mesh.Closed:
				return e.Err
			}
		}
		select {
		case <-frames:
		case err := <-ended:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func sendLines(game *mesh.Game, in io.Reader) error {
	lines := bufio.NewScanner(in)
	for lines.Scan() {
		if err := game.Broadcast(lines.Bytes(), transport.Delivery{}); err != nil {
			return err
		}
	}
	return lines.Err()
}

// nameOf includes the ID, since anyone can take any name.
func nameOf(m mesh.Member) string { return fmt.Sprintf("#%d %s", m.ID, m.Name) }

// printable keeps another member's line from controlling the terminal.
func printable(line []byte) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, string(line))
}
