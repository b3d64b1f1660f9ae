// Package batch lets a server send the datagrams of many connections with one system call.
package batch

import (
	"net/netip"
	"sync"

	"github.com/reckon/reckon/transport"
)

// MaxDatagrams is how many datagrams a Batch holds before it sends them by itself.
const MaxDatagrams = 64

// Conn is a connection on a real socket. It calls none of the game's code, and the order in which
// different connections send is of no importance, so a server may drive it from any goroutine.
type Conn interface {
	transport.Conn

	// Hold puts all that the connection sends into b, until the next call of b.Send.
	Hold(b *Batch)
}

// Datagram is a datagram on its way out.
type Datagram struct {
	To   netip.AddrPort
	From netip.Addr // the local address, or the zero value to let the system choose
	Data []byte
}

// Socket sends datagrams in order, and does not keep them. Those that cannot be sent are lost.
type Socket interface {
	SendBatch([]Datagram)
}

// Batch holds datagrams until Send. The zero value is empty. It is safe for concurrent use, since a
// held connection's timer and reader send too, and their datagrams must not overtake the others.
type Batch struct {
	mu        sync.Mutex
	round     uint64 // counts the calls of Send
	socket    Socket // of all of the datagrams
	datagrams []Datagram
	data      []byte
}

// Slot is a connection's place in a Batch, which lasts until the next Send. The zero value has none.
type Slot struct {
	batch *Batch
	round uint64
}

// Slot returns a place in the batch.
func (b *Batch) Slot() Slot {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Slot{b, b.round}
}

// Add copies a datagram into the batch. It reports false if the batch has been sent, and the caller
// must then send the datagram itself.
func (s *Slot) Add(socket Socket, d Datagram) bool {
	b := s.batch
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.round != s.round {
		s.batch = nil
		return false
	}
	if socket != b.socket || len(b.datagrams) == MaxDatagrams {
		b.sendLocked()
	}
	start := len(b.data)
	b.data = append(b.data, d.Data...)
	b.socket, b.datagrams = socket, append(b.datagrams, Datagram{d.To, d.From, b.data[start:]})
	return true
}

// Release sends what the batch holds, if the slot is still valid, and gives the slot up.
func (s *Slot) Release() {
	if b := s.batch; b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.round == s.round {
			b.sendLocked()
		}
		s.batch = nil
	}
}

// Send sends the datagrams, and lets their connections send by themselves again.
func (b *Batch) Send() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sendLocked()
	b.round++
}

func (b *Batch) sendLocked() {
	if len(b.datagrams) > 0 {
		b.socket.SendBatch(b.datagrams)
	}
	b.socket, b.datagrams, b.data = nil, b.datagrams[:0], b.data[:0]
}
