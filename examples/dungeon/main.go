// Dungeon is a small co-op game for the browser, with mounts, a raft, crates, arrows and two rooms.
// It prints the address to open:
//
//	go run ./examples/dungeon
//
// Start reading at rules.go, which both ends share. README.md says where each feature is used.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/reckon/reckon/examples/internal/site"
	"github.com/reckon/reckon/replica"
)

//go:embed web
var files embed.FS

func main() {
	addr := flag.String("http", "localhost:8080", "serve the game at `ADDRESS`; :8080 lets other machines in")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "dungeon: unexpected argument %q: the only flag is -http\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := serve(ctx, *addr, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dungeon:", err)
		os.Exit(1)
	}
}

// serve runs the game until ctx ends or a room fails.
func serve(ctx context.Context, addr string, out io.Writer) error {
	pages, err := fs.Sub(files, "web")
	if err != nil {
		return err
	}
	rooms, err := replica.NewRooms(schema, replica.Config{})
	if err != nil {
		return err
	}
	opened, err := openRooms(rooms)
	if err != nil {
		return err
	}
	s, err := site.Listen(addr, pages, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	rooms.Serve(s.Players)
	fmt.Fprintln(out, "dungeon: play at", s.URL)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error)
	for _, r := range opened {
		go func() {
			err := r.m.Run(ctx, r.step)
			stop()
			ended <- err
		}()
	}
	err = rooms.Run(ctx)
	for range opened {
		err = errors.Join(err, <-ended)
	}
	return err
}
