// Ebiten is a client of the arena, drawn with Ebitengine. The same source runs on the desktop, over UDP,
// and in a browser, over WebSocket: see the command in the folder web.
package main

import (
	"context"
	"flag"
	"log"
	"runtime"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/replica"
)

func main() {
	address := flag.String("connect", "", "join the arena at `ADDR`, which is host:port (default: run one in this process)")
	flag.Parse()
	if err := run(*address); err != nil {
		log.Fatal(err)
	}
}

func run(address string) error {
	if runtime.GOOS == "js" {
		address = "/play" // on the server of the page
	} else if address == "" {
		config := game.Config{Players: 1, NPCs: 150}
		server, err := replica.Listen("127.0.0.1:0", game.Schema, config.Replica())
		if err != nil {
			return err
		}
		defer server.Close()
		arena := game.New(server, config)
		go func() { _ = server.Run(context.Background(), arena.Step) }() // until Close
		address = server.Addr().String()
	}

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	client, err := replica.Dial(ctx, address, game.Schema, replica.ClientConfig{})
	p := newPlayer(client, err)
	defer p.leave()
	go p.updateWhileHidden()

	ebiten.SetWindowTitle("Reckon arena")
	ebiten.SetWindowSize(960, 640)
	ebiten.SetWindowResizingMode(ebiten.WindowResizingModeEnabled)
	ebiten.SetTPS(ebiten.SyncWithFPS) // The client keeps the server's ticks by itself.
	return ebiten.RunGame(p)
}
