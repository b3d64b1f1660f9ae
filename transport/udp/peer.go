package udp

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/group"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// peer is a server's conn.
type peer struct {
	conn
	listener *Listener
	slot     batch.Slot
	local    netip.Addr     // the address of this host that the client sends to, if there is a choice
	arrival  *group.Arrival // the datagram that is being handled, if any
	alarm    sharedTimer

	welcome  []byte // kept until the client shows that it arrived
	joining  bool
	admitted bool
	cancel   context.CancelFunc // of the game's check

	exchange   exchange
	id         uint32
	index      int // in the listener's peers, under its lock
	welcomedAt time.Time

	// A place under MaxClients is held until the connection has both ended and been accepted, so
	// that a game which stops accepting does not collect dead connections.
	holds atomic.Int32
}

// handle takes a datagram, and reports whether it belongs to a large transfer. The speed of one
// depends on how soon its datagrams are answered.
func (p *peer) handle(a *group.Arrival) (transferring bool) {
	p.mu.Lock()
	defer p.unlock(a.Now)
	p.arrival = a
	if newest := p.session.Handle(a.Now, a.At, a.From, a.Data); newest && a.From == p.session.Remote() {
		p.local = a.To
	}
	p.arrival = nil
	if credential, ok := p.session.Credential(); ok {
		p.authenticate(a.Now, credential)
	}
	return len(a.Data) > session.MaxDatagram/2 || p.session.Backlogged()
}

// transmit sends a datagram from the address that its receiver sends to, since a NAT would drop one
// from any other.
func (p *peer) transmit(to netip.AddrPort, data []byte) {
	l, d := p.listener, batch.Datagram{To: to, From: p.local, Data: data}
	if p.arrival != nil && p.arrival.From == to {
		d.From = p.arrival.To
	}
	if !p.slot.Add(l.batches, d) {
		l.port.Send(d)
	}
}

// Receive reads the port before it says that nothing has come.
func (p *peer) Receive() (transport.Event, bool) {
	e, ok := p.conn.Receive()
	if !ok && p.listener.port.Poll() {
		return p.conn.Receive()
	}
	return e, ok
}

// Flush has the port read at once from now on, if messages are left waiting for acknowledgements.
func (p *peer) Flush(time.Time) {
	now := p.lock()
	defer p.unlockAndSet(now, true)
	p.session.Flush(now)
	if p.session.Backlogged() {
		p.listener.port.Hurry()
	}
}

// Close does not wait for a batch, which a room that has panicked never sends.
func (p *peer) Close(reason error) {
	now := p.lock()
	defer p.unlock(now)
	p.slot.Release()
	p.session.Close(now, reason)
}

// boundPeer is a peer on a socket from Bind.
type boundPeer struct{ *peer }

var _ batch.Conn = boundPeer{}

func (p boundPeer) Hold(b *batch.Batch) {
	if p.listener.batches == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slot = b.Slot()
}
