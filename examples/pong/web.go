package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/reckon/reckon/examples/internal/site"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
)

//go:embed web
var files embed.FS

// hostForBrowsers runs a game with no player of its own until ctx ends. Terminals can join it too.
func hostForBrowsers(ctx context.Context, o options, out io.Writer) error {
	pages, err := fs.Sub(files, "web")
	if err != nil {
		return err
	}
	bans := new(transport.Bans)
	g, err := listen(cmp.Or(o.addr, defaultAddr), bans)
	if err != nil {
		return fmt.Errorf("%w: give -addr another address", err)
	}
	s, err := site.Listen(o.http, pages, bans)
	if err != nil {
		return errors.Join(err, g.m.Close())
	}
	defer s.Close()
	g.m.Serve(s.Players)
	inspector := inspect.New(g.m, inspect.Config{Bans: bans})
	s.Handle("/inspect/", inspector)

	fmt.Fprintf(out, "pong: play at %s, or in a terminal with -addr %v\npong: inspect at %[1]sinspect/?token=%[3]s\n",
		s.URL, g.m.Addr(), inspector.Token())
	return g.m.Run(ctx, g.step)
}
