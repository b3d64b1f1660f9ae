package replica

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/seam"
	"github.com/reckon/reckon/transport"
)

// maxHeld is how many bytes of messages wait for a client that is on its way.
const maxHeld = 1 << 20

// absent stands in for the connection of a player who has come from another server, or out of a
// checkpoint, until its client catches up. To the game it is a peer that has yet to load.
type absent struct {
	deadline time.Time

	mu     sync.Mutex
	held   []transport.Event
	size   int
	reason error
}

func newAbsent() *absent { return &absent{deadline: time.Now().Add(seam.Wait)} }

func (a *absent) Receive() (transport.Event, bool) {
	if time.Now().After(a.deadline) {
		a.Close(transport.ErrTimeout)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return transport.Event{Kind: transport.Closed, Err: a.reason}, a.reason != nil
}

func (a *absent) Send(data []byte, how transport.Delivery) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case how.Mode == transport.Unreliable:
	case a.size+len(data) > maxHeld:
		return fmt.Errorf("%w: at most %d bytes wait for a player who is changing servers", transport.ErrQueueFull, maxHeld)
	default:
		a.held, a.size = append(a.held, transport.Event{Data: bytes.Clone(data), Delivery: how}), a.size+len(data)
	}
	return nil
}

// forward sends the client what has been held for it.
func (a *absent) forward(to transport.Conn) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, message := range a.held {
		if err := to.Send(message.Data, message.Delivery); err != nil {
			return err
		}
	}
	return nil
}

func (a *absent) Close(reason error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.reason == nil {
		a.reason = reason
	}
}

func (*absent) SendState(time.Time, []byte) (uint64, error) { return 0, ErrNotJoined }
func (*absent) Flush(time.Time)                             {}
func (*absent) Allowance(time.Time) int                     { return 0 }
func (*absent) SetBudget(int)                               {}
func (*absent) ServerTime(now time.Time) time.Time          { return now }
func (*absent) Identity() string                            { return "" }
func (*absent) RemoteAddr() net.Addr                        { return &net.UDPAddr{} }
func (*absent) Stats() transport.Stats                      { return transport.Stats{} }
