package csharp_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/reckon/reckon/transport"
)

// The channels that an echoServer treats specially. Transport/Player.cs has the same.
const (
	sinkChannel    = 30 // messages are counted, and not sent back
	commandChannel = 31
)

// An echoServer sends each message back as it came, and obeys the commands of Transport/Player.cs.
type echoServer struct {
	listener  transport.Listener
	peers     []*echoPeer
	nextState time.Time
	closes    map[string]string // by a peer's name: what it had sent to the sink, and why it closed
}

type echoPeer struct {
	transport.Conn
	name            string
	stateSize       int
	sunk, delivered int
}

func newEchoServer(listener transport.Listener) *echoServer {
	return &echoServer{listener: listener, closes: map[string]string{}}
}

// serveEchoes runs an echoServer on real time until the test ends.
func serveEchoes(t *testing.T, listener transport.Listener) {
	server, done := newEchoServer(listener), make(chan struct{})
	go func() {
		defer close(done)
		for t.Context().Err() == nil {
			server.step(time.Now())
			time.Sleep(5 * time.Millisecond)
		}
	}()
	t.Cleanup(func() {
		<-done
		_ = listener.Close() // a command may have closed it already
	})
}

func (s *echoServer) step(now time.Time) {
	for conn, ok := s.listener.Accept(); ok; conn, ok = s.listener.Accept() {
		s.peers = append(s.peers, &echoPeer{Conn: conn})
	}
	stateDue := !now.Before(s.nextState)
	if stateDue {
		s.nextState = now.Add(time.Second / 30)
	}
	for _, peer := range s.peers {
		for e, ok := peer.Receive(); ok; e, ok = peer.Receive() {
			s.handle(peer, e)
		}
		if stateDue && peer.stateSize > 0 && peer.Allowance(now) >= peer.stateSize {
			_, _ = peer.SendState(now, bytes.Repeat([]byte{'s'}, peer.stateSize)) // fails once the peer has left
		}
		peer.Flush(now)
	}
}

func (s *echoServer) handle(peer *echoPeer, e transport.Event) {
	switch {
	case e.Kind == transport.Delivered:
		peer.delivered++
	case e.Kind == transport.Closed:
		s.closes[peer.name] = fmt.Sprintf("%d %t %v", peer.sunk, errors.Is(e.Err, transport.ErrTimeout), e.Err)
	case e.Kind != transport.Message:
	case e.Delivery.Channel == sinkChannel:
		peer.sunk += len(e.Data)
	case e.Delivery.Channel == commandChannel:
		peer.send([]byte(s.obey(peer, string(e.Data))), e.Delivery)
	default:
		peer.send(e.Data, e.Delivery)
	}
}

// send closes the connection if it cannot queue a message, so that the client's test fails with the cause.
func (p *echoPeer) send(data []byte, how transport.Delivery) {
	if err := p.Send(data, how); err != nil {
		p.Close(err)
	}
}

// obey carries out a command, and returns the answer.
func (s *echoServer) obey(peer *echoPeer, command string) string {
	verb, rest, _ := strings.Cut(command, " ")
	switch verb {
	case "name":
		peer.name = rest
	case "closed":
		return s.closes[rest]
	case "state":
		_, _ = fmt.Sscan(rest, &peer.stateSize)
	case "flood":
		var count, size int
		_, _ = fmt.Sscan(rest, &count, &size)
		for i := range count {
			peer.send(bytes.Repeat([]byte{byte(i)}, size), transport.Delivery{})
		}
	case "kick":
		peer.send([]byte("last words"), transport.Delivery{})
		peer.Close(fmt.Errorf("%w: %s", transport.ErrKicked, rest))
	case "shutdown":
		_ = s.listener.Close()
	case "rtt":
		return fmt.Sprint(peer.Stats().RTT.Milliseconds())
	case "sunk":
		return fmt.Sprint(peer.sunk)
	case "delivered":
		return fmt.Sprint(peer.delivered)
	case "address":
		return peer.RemoteAddr().String()
	}
	return ""
}
