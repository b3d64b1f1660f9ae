package load

import (
	"context"
	"time"

	"github.com/reckon/reckon/internal/transport/batch"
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
}

func (s *reckonServer) Addr() string { return s.Listener.Addr().String() }

func (s *reckonServer) Ends() []End {
	for conn, ok := s.Accept(); ok; conn, ok = s.Accept() {
		var end End = &reckonEnd{conn: conn, serves: true}
		if s.batched {
			count := len(s.ends) + 1
			end = &batchedEnd{End: end, conn: conn.(batch.Conn), batch: &s.batch, last: count%batchSize == 0 || count == clients}
		}
		s.ends = append(s.ends, end)
	}
	return s.ends
}

// batchedEnd is an End whose packets leave with those of the ends around it.
type batchedEnd struct {
	End
	conn  batch.Conn
	batch *batch.Batch
	last  bool // of its batch
}

func (e *batchedEnd) Tick(data []byte) {
	e.conn.Hold(e.batch)
	e.End.Tick(data)
	if e.last {
		e.batch.Send()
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
