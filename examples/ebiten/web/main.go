// Web builds the game for browsers, and serves it with an arena to play in.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/transport/ws"
)

//go:embed index.html
var page []byte

func main() {
	address := flag.String("http", "127.0.0.1:0", "serve the page on `ADDR`")
	connect := flag.String("connect", "", "play in the arena whose own page is at `URL` (default: run one in this process)")
	flag.Parse()
	log.Fatal(run(*address, *connect))
}

func run(address, connect string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	var play http.Handler
	if connect == "" {
		play, _, err = startArena()
	} else {
		play, err = proxyTo(connect)
	}
	if err != nil {
		return err
	}
	fmt.Println("building for browsers")
	site, err := newSite(play)
	if err != nil {
		return err
	}
	fmt.Printf("play at http://%v/\n", listener.Addr())
	return (&http.Server{Handler: site, ReadHeaderTimeout: 10 * time.Second}).Serve(listener)
}

// startArena runs a game until its Manager is closed.
func startArena() (http.Handler, *game.Game, error) {
	players, err := ws.NewListener(ws.Config{MaxMessage: 64 << 10})
	if err != nil {
		return nil, nil, err
	}
	arena, err := game.Serve(players, game.Config{Players: 1, NPCs: 150})
	if err != nil {
		return nil, nil, err
	}
	go func() { _ = arena.Manager.Run(context.Background(), arena.Step) }()
	return players, arena, nil
}

// proxyTo passes players on to another arena, which may refuse a page from this origin.
func proxyTo(arena string) (http.Handler, error) {
	target, err := url.Parse(arena)
	if err != nil || target.Scheme != "http" || target.Host == "" {
		return nil, fmt.Errorf("-connect %s: give the URL that the arena prints, such as http://127.0.0.1:8080/", arena)
	}
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host}), nil
}

// newSite serves the page, the game, and the script from Go's own installation that starts it.
func newSite(play http.Handler) (http.Handler, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, err
	}
	program, err := build()
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/{$}", serve("text/html", page))
	mux.Handle("/game.wasm", serve("application/wasm", program))
	mux.Handle("/wasm_exec.js", http.FileServer(http.Dir(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm"))))
	mux.Handle("/play", play)
	return mux, nil
}

func build() ([]byte, error) {
	folder, err := os.MkdirTemp("", "reckon-ebiten")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	file := filepath.Join(folder, "game.wasm")
	command := exec.Command("go", "build", "-ldflags=-s", "-o", file, "github.com/reckon/reckon/examples/ebiten")
	command.Env, command.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
	if err := command.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w; run this in the folder examples/ebiten", err)
	}
	return os.ReadFile(file)
}

func serve(contentType string, content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(content) // fails only if the browser has gone
	}
}
