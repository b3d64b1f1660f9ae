package limits

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

func TestJoining(t *testing.T) {
	check(t, []limit{
		{"opening a room", upTo(256, func(t *testing.T, n int) error {
			rooms, err := replica.NewRooms(newSchema(), replica.Config{})
			require.NoError(t, err)
			_, err = rooms.Open(text(n))
			return err
		}), nil, "room's name.*256 bytes"},
		{"asking for a room", upTo(256, asksForRoom), replica.ErrNoRoom, "name.*256 bytes"},
		{"asking for a room that no hello holds", between(256, 2000, asksForRoom), replica.ErrNoRoom, "name.*256 bytes"},
		{"a hello", upTo(1024, func(t *testing.T, n int) error { return greets(t, n, 0) }), transport.ErrProtocol, "request to join.*1024"},
		{"the wait for a hello", between(10*time.Second-3*tick, 10*time.Second+5*tick, func(t *testing.T, wait time.Duration) error {
			return greets(t, 300, wait)
		}), transport.ErrTimeout, "did not ask to join.*10s"},
		{"redirects in a row", upTo(16, redirected), transport.ErrProtocol, "more than 16 times in a row"},
		{"a schema's description", between(10, 100, describes), transport.ErrTooLarge, "schema.*limit is 2000"},
	})
}

// asksForRoom joins a server that opens rooms on demand.
func asksForRoom(t *testing.T, n int) error {
	s, now := newSchema(), time.Unix(1e9, 0)
	rooms, err := replica.NewRooms(s, replica.Config{})
	require.NoError(t, err)
	defer rooms.Close()
	rooms.HandleMissing(func(name, _ string) error {
		require.LessOrEqual(t, len(name), 256, "the game is asked for a room that cannot be")
		_, err := rooms.Open(name)
		return err
	})
	listener := pipe.NewListener()
	rooms.Serve(listener)
	c := replica.NewClient(listener.Dial(pipe.Link{}), s, replica.ClientConfig{Room: text(n)})
	rooms.Receive(now)
	for m := range rooms.All() {
		m.Receive(now)
	}
	if err := c.Update(now); err != nil {
		return err
	}
	require.Equal(t, text(n), c.Room())
	return nil
}

// greets sends a hello of a given size after a wait, and returns once it is welcomed.
func greets(t *testing.T, size int, wait time.Duration) error {
	g := newGame(t, newSchema())
	hello, err := msgpack.Marshal(map[string]any{"version": wire.Version, "padding": text(size - 21)})
	require.NoError(t, err)
	require.Len(t, hello, size)
	conn := g.dial()
	g.run(wait)
	_ = conn.Send((&wire.Message{Kind: wire.KindHello, Body: hello}).Append(nil), transport.Delivery{}) // Receive says why not
	conn.Flush(g.network.Now())
	var e transport.Event
	g.until(func() bool {
		e, _ = conn.Receive()
		return e.Kind == transport.Message || e.Kind == transport.Closed
	})
	return e.Err
}

// describes has a schema of n types cross a transport whose MaxMessage is low.
func describes(t *testing.T, n int) error {
	s := newSchema()
	for i := range n {
		entity.Define[dot](s, text(1+i))
	}
	g := newGame(t, s)
	socket := g.network.Socket(netsim.Conditions{})
	listener, err := udp.NewListener(socket, udp.Config{MaxMessage: 2000})
	require.NoError(t, err)
	g.m.Serve(listener)
	return g.connect(udp.Connect(g.network.Socket(quickLink), socket.Addr(), udp.DialConfig{}), replica.ClientConfig{}).err
}

// detour is a connection that is redirected so many times, and then reaches a server.
type detour struct {
	transport.Conn
	left   int
	server *pipe.Listener
}

func (d *detour) Follow(context.Context, string, []byte) (transport.Conn, error) {
	if d.left--; d.left < 0 {
		return d.server.Dial(pipe.Link{}), nil
	}
	signpost := pipe.NewListener()
	conn := signpost.Dial(pipe.Link{})
	far, _ := signpost.Accept()
	body, err := msgpack.Marshal(wire.Redirect{Addresses: []string{"pipe://next"}, Wait: 60})
	if err != nil {
		return nil, err
	}
	return conn, far.Send((&wire.Message{Kind: wire.KindRedirect, Body: body}).Append(nil), transport.Delivery{})
}

func redirected(t *testing.T, n int) (err error) {
	s := newSchema()
	m, err := replica.NewManager(s, replica.Config{})
	require.NoError(t, err)
	defer m.Close()
	d := &detour{left: n, server: pipe.NewListener()}
	m.Serve(d.server)
	d.Conn, err = d.Follow(t.Context(), "", nil)
	require.NoError(t, err)
	c := replica.NewClient(d, s, replica.ClientConfig{})
	defer c.Close()
	require.Eventually(t, func() bool { // it dials on a goroutine of its own
		m.Receive(time.Now())
		err = c.Update(time.Now())
		return err != nil || c.Connected()
	}, time.Minute, time.Millisecond)
	return err
}
