package udp_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	listener, err := udp.Listen("127.0.0.1:0", udp.Config{})
	check(err)
	defer listener.Close()

	client, err := udp.Dial(context.Background(), listener.Addr().String(), udp.DialConfig{ServerKey: listener.PublicKey()})
	check(err)
	check(client.Send([]byte("hello"), transport.Delivery{Mode: transport.ReliableOrdered}))
	client.Close(nil) // delivers what is queued first

	conn, _ := listener.Accept()
	for range time.Tick(time.Second / 30) {
		for e, ok := conn.Receive(); ok; e, ok = conn.Receive() {
			switch e.Kind {
			case transport.Message:
				fmt.Printf("%s\n", e.Data)
			case transport.Closed:
				fmt.Println(e.Err)
				return
			}
		}
		conn.Flush(time.Now())
	}
	// Output:
	// hello
	// connection closed
}

func ExampleLoadKey() {
	dir, err := os.MkdirTemp("", "reckon")
	check(err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "server.key")

	key, err := udp.LoadKey(path)
	if errors.Is(err, fs.ErrNotExist) {
		key = udp.GenerateKey()
		err = key.Save(path)
	}
	check(err)
	published := key.Public().String() // ship this with the client

	pin, err := udp.ParsePublicKey(published)
	check(err)
	fmt.Println(pin == key.Public())
	// Output: true
}

func ExampleConfig() {
	accounts := map[string]string{"token-1": "ada"}

	bans := new(transport.Bans)
	listener, err := udp.Listen("127.0.0.1:0", udp.Config{Admission: transport.Admission{
		MaxClients: 64,
		Bans:       bans,
		Check: func(_ context.Context, token []byte, _ net.Addr) (string, error) {
			if name, ok := accounts[string(token)]; ok {
				return name, nil
			}
			return "", fmt.Errorf("%w: log in again", transport.ErrDenied)
		},
	}})
	check(err)
	defer listener.Close()

	join := func(token string) error {
		_, err := udp.Dial(context.Background(), listener.Addr().String(), udp.DialConfig{Credential: []byte(token)})
		return err
	}
	fmt.Println(errors.Is(join("stale"), transport.ErrDenied))
	check(join("token-1"))
	conn, _ := listener.Accept()
	fmt.Println(conn.Identity())

	conn.Close(fmt.Errorf("%w: too many team kills", transport.ErrKicked))
	check(bans.Add(conn.RemoteAddr().String(), time.Now().Add(time.Hour), "too many team kills"))

	fmt.Println(errors.Is(join("token-1"), transport.ErrBanned))
	// Output:
	// true
	// ada
	// true
}

func ExampleNewListener() {
	network := netsim.New(42)
	socket := network.Socket(netsim.Conditions{})
	listener, err := udp.NewListener(socket, udp.Config{})
	check(err)

	link := network.Socket(netsim.Conditions{Latency: 50 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.2})
	client := udp.Connect(link, socket.Addr(), udp.DialConfig{})
	network.Advance(5 * time.Second) // returns at once

	conn, _ := listener.Accept()
	check(transport.Broadcast(slices.Values([]transport.Conn{conn}), nil, []byte("welcome"), transport.Delivery{}))
	conn.Flush(network.Now())
	network.Advance(5 * time.Second)
	for e, ok := client.Receive(); ok; e, ok = client.Receive() {
		fmt.Printf("%v %q\n", e.Kind, e.Data)
	}
	// Output:
	// connected ""
	// message "welcome"
}

func ExampleBind() {
	socket, err := udp.Bind("127.0.0.1:0")
	check(err)
	slow := netsim.Wrap(socket, netsim.Conditions{Latency: 40 * time.Millisecond, Loss: 0.05}, 42)
	listener, err := udp.NewListener(slow, udp.Config{})
	check(err)
	defer listener.Close()

	start := time.Now()
	_, err = udp.Dial(context.Background(), listener.Addr().String(), udp.DialConfig{})
	fmt.Println(err, time.Since(start) >= 3*80*time.Millisecond)
	// Output: <nil> true
}

func Example_hooks() {
	network := netsim.New(42)
	socket := network.Socket(netsim.Conditions{})
	listener, err := udp.NewListener(socket, udp.Config{})
	check(err)
	logger := slog.New(slog.DiscardHandler)

	echo := transport.Hook{Receive: func(c transport.Conn, e transport.Event) (consume bool) {
		if e.Kind != transport.Message || e.Delivery.Channel != 31 {
			return false
		}
		_ = c.Send(e.Data, e.Delivery) // a full queue costs only the echo
		return true
	}}
	hooked := echo.Listener(transport.Log(logger).Listener(listener))

	client := udp.Connect(network.Socket(netsim.Conditions{}), socket.Addr(), udp.DialConfig{})
	check(client.Send([]byte("anyone?"), transport.Delivery{Channel: 31}))
	network.Advance(time.Second)
	conn, _ := hooked.Accept()
	for e, ok := conn.Receive(); ok; e, ok = conn.Receive() {
		fmt.Println("the game sees:", e.Kind)
	}
	conn.Flush(network.Now())
	network.Advance(time.Second)
	client.Receive()
	e, _ := client.Receive()
	fmt.Printf("%s\n", e.Data)
	// Output:
	// the game sees: connected
	// anyone?
}
