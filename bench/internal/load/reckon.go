package load

import (
	"context"
	"time"

	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/internal/workers/prefetch"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// Reckon is package udp, used as replica uses it: state packets down in batches, and inputs up.
var Reckon = reckon(true)

// ReckonAlone is package udp as a program without replica uses it, which sends each packet at once.
var ReckonAlone = reckon(false)

// batchSize is how many clients replica sends to at a time.
const batchSize = 32

func reckon(batched bool) Transport {
	return Transport{
		Listen: func() (Server, error) {
			l, err := udp.Listen(Loopback, udp.Config{})
			return &reckonServer{Listener: l, batched: batched}, err
		},
		Dial: func(ctx context.Context, addr string) (End, error) {
			conn, err := udp.Dial(ctx, addr, udp.DialConfig{})
			return &reckonEnd{conn: conn}, err
		},
	}
}

type reckonServer struct {
	*udp.Listener
	ends    []End
	batched bool
	batch   batch.Batch
	sources []prefetch.Source // by end
}

func (s *reckonServer) Addr() string { return s.Listener.Addr().String() }

func (s *reckonServer) Ends() []End {
	for conn, ok := s.Accept(); ok; conn, ok = s.Accept() {
		var end End = &reckonEnd{conn: conn, serves: true}
		if s.batched {
			s.sources = append(s.sources, conn.(prefetch.Source))
			end = &batchedEnd{End: end, server: s, conn: conn.(batch.Conn), index: len(s.ends)}
		}
		s.ends = append(s.ends, end)
	}
	return s.ends
}

// batchedEnd is an End whose packets leave with those of the ends around it. Like replica, it has the
// next connections prefetched.
type batchedEnd struct {
	End
	server *reckonServer
	conn   batch.Conn
	index  int
}

func (e *batchedEnd) Tick(data []byte) {
	s := e.server
	next := s.sources[e.index+1:]
	if len(next) > 1 {
		next[1].Prefetch(false)
		next[0].Prefetch(true)
	}
	e.conn.Hold(&s.batch)
	e.End.Tick(data)
	if len(next) == 0 || (e.index+1)%batchSize == 0 {
		s.batch.Send()
	}
}

type reckonEnd struct {
	conn     transport.Conn
	serves   bool
	received int64
}

// Tick ignores an error in sending, which then counts as a packet that was not delivered.
func (e *reckonEnd) Tick(data []byte) {
	e.Received()
	now := time.Now()
	if !e.serves {
		_ = e.conn.Send(data, transport.Delivery{Mode: transport.Unreliable, Priority: transport.High})
	} else if e.conn.Allowance(now) >= len(data) {
		_, _ = e.conn.SendState(now, data)
	}
	e.conn.Flush(now)
}

func (e *reckonEnd) Received() int64 {
	for event, ok := e.conn.Receive(); ok; event, ok = e.conn.Receive() {
		if event.Kind == transport.State || event.Kind == transport.Message {
			e.received++
		}
	}
	return e.received
}
