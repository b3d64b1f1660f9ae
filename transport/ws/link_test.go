package ws_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
)

// link is TCP in memory, for the virtual time of synctest. Its buffers have no bound, which is the
// worst case for a backlog.
type link struct {
	latency   atomic.Int64 // one way
	bandwidth atomic.Int64 // bytes per second, or zero
	jitter    time.Duration
	cut       atomic.Bool

	listener *ws.Listener
	client   *http.Client
	conns    chan net.Conn
	done     chan struct{}
	close    sync.Once
}

func newLink(t *testing.T, latency time.Duration, config ws.Config) *link {
	l := &link{conns: make(chan net.Conn), done: make(chan struct{})}
	l.latency.Store(int64(latency))
	var err error
	l.listener, err = ws.NewListener(config)
	require.NoError(t, err)
	var seed atomic.Uint64
	l.client = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		client, near := net.Pipe()
		server, far := net.Pipe()
		go l.carry(near, far, seed.Add(1))
		go l.carry(far, near, seed.Add(1))
		l.conns <- addressed{server}
		return addressed{client}, nil
	}}}
	server := &http.Server{Handler: l.listener}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(func() {
		_ = l.listener.Close()
		time.Sleep(time.Minute)
		_ = server.Close()
		time.Sleep(time.Hour) // for what is still on the link
	})
	return l
}

func (l *link) carry(from, to net.Conn, seed uint64) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	queue := make(chan chunk, 1<<14)
	go func() {
		defer to.Close()
		for c := range queue {
			time.Sleep(time.Until(c.due))
			if l.cut.Load() {
				<-l.done
				continue
			}
			_, _ = to.Write(c.data)
		}
		if l.cut.Load() {
			<-l.done
		}
	}()
	defer close(queue)
	random := rand.New(rand.NewPCG(seed, 0))
	var free time.Time
	buf := make([]byte, 1400)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		if now := time.Now(); free.Before(now) {
			free = now
		}
		if rate := l.bandwidth.Load(); rate > 0 {
			free = free.Add(time.Duration(n) * time.Second / time.Duration(rate))
		}
		delay := time.Duration(l.latency.Load()) + time.Duration((2*random.Float64()-1)*float64(l.jitter))
		queue <- chunk{bytes.Clone(buf[:n]), free.Add(delay)}
	}
}

func (l *link) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.done:
		return nil, net.ErrClosed
	}
}

func (l *link) Addr() net.Addr { return addressed{}.LocalAddr() }

func (l *link) Close() error {
	l.close.Do(func() { close(l.done) })
	return nil
}

type addressed struct{ net.Conn }

func (addressed) LocalAddr() net.Addr  { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }
func (addressed) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 2} }

const linkURL = "ws://127.0.0.1:1/"

func (l *link) connect(t *testing.T) (client, server transport.Conn) {
	client = ws.Connect(linkURL, ws.DialConfig{HTTPClient: l.client})
	require.Equal(t, transport.Connected, next(t, client).Kind)
	return client, accept(t, l.listener)
}

func accept(t *testing.T, l transport.Listener) transport.Conn {
	t.Helper()
	for range 30_000 {
		if c, ok := l.Accept(); ok {
			require.Equal(t, transport.Connected, next(t, c).Kind)
			return c
		}
		time.Sleep(time.Millisecond)
	}
	t.Fatal("nobody joined")
	return nil
}

func next(t *testing.T, c transport.Conn) transport.Event {
	t.Helper()
	for range 30_000 {
		if e, ok := c.Receive(); ok {
			return e
		}
		time.Sleep(time.Millisecond)
	}
	t.Fatal("no event came")
	return transport.Event{}
}

func drain(c transport.Conn) (events []transport.Event) {
	for e, ok := c.Receive(); ok; e, ok = c.Receive() {
		e.Data = bytes.Clone(e.Data)
		events = append(events, e)
	}
	return events
}
