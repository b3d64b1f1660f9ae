// Client is the browser's end of the tests of package wasm. It gives them global functions, each of which
// returns a promise.
package main

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"syscall/js"
	"time"

	"github.com/reckon/reckon/internal/test/wasm/game"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
	"github.com/reckon/reckon/voice"
)

var kinds = map[string]error{
	"closed": transport.ErrClosed, "shutdown": transport.ErrShutdown, "timeout": transport.ErrTimeout, "kicked": transport.ErrKicked,
	"denied": transport.ErrDenied, "protocol": transport.ErrProtocol, "insecure": transport.ErrInsecure, "unsupported": errors.ErrUnsupported,
}

// describe returns the kind of an error and then its text, or "" for nil.
func describe(err error) string {
	if err == nil {
		return ""
	}
	for name, kind := range kinds {
		if errors.Is(err, kind) {
			return name + ": " + err.Error()
		}
	}
	return "other: " + err.Error()
}

func export(name string, f func(args []js.Value) string) {
	js.Global().Set(name, js.FuncOf(func(_ js.Value, args []js.Value) any {
		return js.Global().Get("Promise").New(js.FuncOf(func(_ js.Value, settle []js.Value) any {
			go func() { settle[0].Invoke(f(args)) }()
			return nil
		}))
	}))
}

// player is a client that has joined. It shows what it knows in the global object "seen".
type player struct {
	mu     sync.Mutex
	client *replica.Client
}

func play(client *replica.Client) *player {
	p, seen := &player{client: client}, js.ValueOf(map[string]any{"rooms": 0, "speed": 0, "heard": 0})
	js.Global().Set("seen", seen)
	client.OnRoom(func(string) { seen.Set("rooms", seen.Get("rooms").Int()+1) })
	replica.Predict(client, game.Ships, game.Speed, game.Move)
	game.Speed.Sample(client, func() float64 { return seen.Get("speed").Float() })
	game.Says.Handle(client, func(_ replica.From, text string) { seen.Set("said", text) })
	talk := game.Voice.Join(client, game.Level{})
	go func() {
		var err error
		for ticks := time.Tick(20 * time.Millisecond); err == nil; <-ticks {
			p.mu.Lock()
			if !seen.Get("paused").Truthy() {
				err = client.Update(time.Now())
			}
			if _, ship := game.Ships.Mine(client); ship != nil {
				seen.Set("x", ship.Pos.X)
				seen.Set("hp", ship.HP)
			}
			seen.Set("id", client.ID().String())
			seen.Set("corrections", client.Stats().Corrections)
			seen.Set("error", describe(err))
			p.mu.Unlock()
			if seen.Get("talking").Truthy() {
				_ = talk.Speak(game.Frame(0.25)) // until the server has said that there is voice
				talk.Play(voice.FrameSamples, func(_ voice.Speaker, pcm []float32) { seen.Set("heard", pcm[0]) })
			}
		}
	}()
	return p
}

func (p *player) echo(size int) error {
	request, done := bytes.Repeat([]byte("abcdefg"), size/7), make(chan error, 1)
	p.mu.Lock()
	err := game.Echo.Send(p.client, request, func(reply []byte, err error) {
		if err == nil && !bytes.Equal(reply, request) {
			err = errors.New("the reply differs")
		}
		done <- err
	})
	p.mu.Unlock()
	if err != nil {
		return err
	}
	return <-done
}

// ending dials, reads nothing until the page sets "reading", and returns why the connection ended.
func ending(url string, config ws.DialConfig) error {
	conn, err := ws.Dial(context.Background(), url, config)
	for ; err == nil; time.Sleep(5 * time.Millisecond) {
		for more := js.Global().Get("reading").Truthy(); more && err == nil; {
			var event transport.Event
			event, more = conn.Receive()
			err = event.Err
		}
	}
	return err
}

func main() {
	var p *player
	export("join", func(args []js.Value) string {
		client, err := replica.Dial(context.Background(), args[0].String(), game.Schema, replica.ClientConfig{Credential: []byte(args[1].String())})
		if err == nil {
			p = play(client)
		}
		return describe(err)
	})
	export("leave", func([]js.Value) string {
		p.mu.Lock()
		defer p.mu.Unlock()
		return describe(p.client.Close())
	})
	export("echo", func(args []js.Value) string { return describe(p.echo(args[0].Int())) })
	export("ending", func(args []js.Value) string {
		return describe(ending(args[0].String(), ws.DialConfig{MaxMessage: 1024}))
	})
	export("dialWithHTTPClient", func([]js.Value) string { return describe(ending("/play", ws.DialConfig{HTTPClient: struct{}{}})) })
	export("listenUDP", func([]js.Value) string {
		_, err := replica.Listen("127.0.0.1:0", game.Schema, replica.Config{})
		return describe(err)
	})
	export("listenWS", func([]js.Value) string {
		_, err := ws.Listen("127.0.0.1:0", ws.Config{})
		return describe(err)
	})
	export("playAlone", func([]js.Value) string {
		m, err := replica.NewManager(game.Schema, replica.Config{})
		if err == nil {
			m.OnJoin(func(p *replica.Peer) { p.Own(game.Ships.Spawn(m, &game.Ship{HP: 42})) })
			replica.Predict(m, game.Ships, game.Speed, game.Move)
			p = play(m.Connect(replica.ClientConfig{}))
			go func() { _ = m.Run(context.Background(), nil) }() // until the page goes
		}
		return describe(err)
	})
	select {}
}
