package limits

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/admit"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

// venue is a listener of one transport, with its default limits.
type venue struct {
	t        *testing.T
	listener transport.Listener
	dial     func(credential []byte) transport.Conn
	now      func() time.Time
	wait     func()
}

type opener func(*testing.T, transport.Admission) (*venue, error)

func openUDP(t *testing.T, admission transport.Admission) (*venue, error) {
	network := netsim.New(1)
	socket := network.Socket(netsim.Conditions{})
	listener, err := udp.NewListener(socket, udp.Config{Admission: admission})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { listener.Close() })
	return &venue{t, listener, func(credential []byte) transport.Conn {
		return udp.Connect(network.Socket(quickLink), socket.Addr(), udp.DialConfig{Credential: credential, AllowInsecure: true})
	}, network.Now, func() { network.Advance(tick) }}, nil
}

func openWebSocket(t *testing.T, admission transport.Admission) (*venue, error) {
	listener, err := ws.Listen("127.0.0.1:0", ws.Config{Admission: admission})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { listener.Close() })
	return &venue{t, listener, func(credential []byte) transport.Conn {
		return ws.Connect("ws://"+listener.Addr().String(), ws.DialConfig{Credential: credential})
	}, time.Now, func() { time.Sleep(time.Millisecond) }}, nil
}

func openPipe(t *testing.T, _ transport.Admission) (*venue, error) {
	listener := pipe.NewListener()
	return &venue{t, listener, func([]byte) transport.Conn { return listener.Dial(pipe.Link{}) }, time.Now, func() {}}, nil
}

func (v *venue) next(c transport.Conn) transport.Event {
	for deadline := v.now().Add(time.Minute); v.now().Before(deadline); v.wait() {
		if e, ok := c.Receive(); ok {
			return e
		}
	}
	v.t.Fatal("nothing came in a minute")
	return transport.Event{}
}

func (v *venue) connect(credential []byte) (client, server transport.Conn, err error) {
	client = v.dial(credential)
	if e := v.next(client); e.Kind != transport.Connected {
		return nil, nil, e.Err
	}
	for ok := false; !ok; v.wait() {
		server, ok = v.listener.Accept()
	}
	require.Equal(v.t, transport.Connected, v.next(server).Kind)
	return client, server, nil
}

// onPair makes a trial of a function that is given a fresh connection.
func (open opener) onPair(try func(v *venue, client, server transport.Conn, n int) error) func(*testing.T, int) error {
	return func(t *testing.T, n int) error {
		v, err := open(t, transport.Admission{})
		require.NoError(t, err)
		client, server, err := v.connect(nil)
		require.NoError(t, err)
		return try(v, client, server, n)
	}
}

func TestSending(t *testing.T) {
	for _, c := range []struct {
		name            string
		open            opener
		queue, overhead int
	}{{"udp", openUDP, 20 << 20, 128}, {"ws", openWebSocket, 17 << 20, 64}, {"pipe", openPipe, 17 << 20, 64}} {
		check(t, []limit{
			{c.name + " message", upTo(16<<20, c.open.onPair(sendsMessage)).slow(), transport.ErrTooLarge, "16777217 bytes, and the limit is 16777216"},
			{c.name + " state", upTo(1120, c.open.onPair(sendsState)), transport.ErrTooLarge, "1121 bytes of state, and the limit is 1120"},
			{c.name + " channel", upTo(31, c.open.onPair(sendsOnChannel)), nil, "channel 32 is not below 32"},
			{c.name + " queue", upTo(c.queue, c.open.onPair(queues(c.overhead))).slow(), transport.ErrQueueFull, fmt.Sprint("limit is ", c.queue)},
		})
	}
	check(t, []limit{
		{"ws notices", upTo(65536, opener(openWebSocket).onPair(leavesNoticesUnread)), transport.ErrQueueFull, "65536 notices"},
		{"pipe notices", upTo(65536, opener(openPipe).onPair(leavesNoticesUnread)), transport.ErrQueueFull, "65536 Delivered and Lost events"},
	})
}

func sendsMessage(v *venue, client, server transport.Conn, n int) error {
	data := filled(n)
	err := client.Send(data, transport.Delivery{})
	if err != nil {
		data = data[:1] // the connection goes on
		require.NoError(v.t, client.Send(data, transport.Delivery{}))
	}
	client.Flush(v.now())
	require.True(v.t, bytes.Equal(data, v.next(server).Data))
	return err
}

func sendsState(v *venue, client, server transport.Conn, n int) error {
	if _, err := server.SendState(v.now(), filled(n)); err != nil {
		return err
	}
	server.Flush(v.now())
	require.Equal(v.t, filled(n), v.next(client).Data)
	return nil
}

func sendsOnChannel(v *venue, client, server transport.Conn, n int) error {
	how := transport.Delivery{Channel: uint8(n)}
	if err := client.Send(nil, how); err != nil {
		return err
	}
	client.Flush(v.now())
	require.Equal(v.t, how, v.next(server).Delivery)
	return nil
}

// queues fills the send queue to n with two messages, and sees that what it took arrives.
func queues(overhead int) func(v *venue, client, server transport.Conn, n int) error {
	return func(v *venue, client, server transport.Conn, n int) error {
		data := filled(16 << 20)
		rest := data[:n-len(data)-2*overhead]
		v.wait()
		require.NoError(v.t, server.Send(data, transport.Delivery{}))
		err := server.Send(rest, transport.Delivery{})
		server.Flush(v.now())
		require.True(v.t, bytes.Equal(data, v.next(client).Data))
		if err == nil {
			require.True(v.t, bytes.Equal(rest, v.next(client).Data))
		}
		return err
	}
}

func leavesNoticesUnread(v *venue, _, server transport.Conn, n int) (err error) {
	for sent := 0; sent < n && err == nil; sent++ {
		_, err = server.SendState(v.now(), nil)
	}
	return err
}

func TestAdmission(t *testing.T) {
	for name, open := range map[string]opener{"udp": openUDP, "ws": openWebSocket} {
		check(t, []limit{
			{name + " credential", upTo(8192, open.presents), transport.ErrTooLarge, "credential has 8193 bytes, and the limit is 8192"},
			{name + " password", upTo(8192, open.demands), nil, "Password has 8193 bytes, and the limit is 8192"},
			{name + " clients", upTo(3, open.seatsThree), transport.ErrFull, "full"},
			{name + " least MaxClients", between(0, -1, func(t *testing.T, n int) error {
				_, err := open(t, transport.Admission{MaxClients: n})
				return err
			}), nil, "MaxClients is -1"},
		})
	}
	check(t, []limit{
		{"clients by default", upTo(16384, func(_ *testing.T, n int) (err error) {
			for gate := admit.New(transport.Admission{}); n > 0 && err == nil; n-- {
				err = gate.Enter()
			}
			return err
		}), transport.ErrFull, "full"},
		// Package http allows 4 KiB more than it is told.
		{"ws headers", between(32<<10, 36<<10, sendsHeaders), nil, "431"},
		{"udp MaxMessage", between(udp.Config{MaxMessage: 256 << 20}, udp.Config{MaxMessage: 256<<20 + 1}, listensUDP), nil, "MaxMessage.*268435456"},
		{"udp Timeout", between(udp.Config{Timeout: 10 * time.Millisecond}, udp.Config{Timeout: 10*time.Millisecond - 1}, listensUDP), nil, "Timeout.*10ms"},
		{"ws MaxMessage", between(ws.Config{MaxMessage: 1 << 30}, ws.Config{MaxMessage: 1<<30 + 1}, listensWebSocket), nil, "MaxMessage.*1 GiB"},
		{"ws Timeout", between(ws.Config{Timeout: 200 * time.Millisecond}, ws.Config{Timeout: 200*time.Millisecond - 1}, listensWebSocket), nil, "Timeout.*200 ms"},
	})
}

func (open opener) presents(t *testing.T, n int) error {
	v, err := open(t, transport.Admission{Check: func(_ context.Context, credential []byte, _ net.Addr) (string, error) {
		return string(credential), nil
	}})
	require.NoError(t, err)
	_, server, err := v.connect(filled(n))
	if err == nil {
		require.Equal(t, text(n), server.Identity())
	}
	return err
}

func (open opener) demands(t *testing.T, n int) error {
	v, err := open(t, transport.Admission{Password: text(n)})
	if err == nil {
		_, _, err = v.connect(filled(n))
	}
	return err
}

func (open opener) seatsThree(t *testing.T, n int) error {
	v, err := open(t, transport.Admission{MaxClients: 3})
	require.NoError(t, err)
	client, server, err := v.connect(nil)
	for ; n > 1 && err == nil; n-- {
		_, _, err = v.connect(nil)
	}
	require.NoError(t, sendsMessage(v, client, server, 10))
	return err
}

func sendsHeaders(t *testing.T, n int) error {
	v, err := openWebSocket(t, transport.Admission{})
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+v.listener.Addr().String(), nil)
	require.NoError(t, err)
	request.Header.Set("Cookie", text(n))
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUpgradeRequired {
		return fmt.Errorf("the status is %s", response.Status)
	}
	return nil
}

func listensUDP(_ *testing.T, config udp.Config) error {
	_, err := udp.NewListener(netsim.New(1).Socket(netsim.Conditions{}), config)
	return err
}

func listensWebSocket(_ *testing.T, config ws.Config) error {
	listener, err := ws.NewListener(config)
	if err == nil {
		err = listener.Close()
	}
	return err
}
