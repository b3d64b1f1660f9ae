package group

import (
	"net"
	"sync"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/internal/transport/batch"
)

// writeBuffer holds the arguments of one sendmmsg.
type writeBuffer struct {
	messages [batch.MaxDatagrams]ipv4.Message
	parts    [batch.MaxDatagrams]messageParts
}

// messageParts is what one message points to.
type messageParts struct {
	data    [1][]byte
	to      net.UDPAddr
	ip      [16]byte
	control [40]byte
}

var writeBuffers = sync.Pool{New: func() any { return new(writeBuffer) }}

// Send sends a datagram or, if the system's buffer is full, drops it.
func (g *Group) Send(d batch.Datagram) { g.SendBatch([]batch.Datagram{d}) }

// SendBatch is Send for at most batch.MaxDatagrams, with one system call.
func (g *Group) SendBatch(datagrams []batch.Datagram) {
	w := writeBuffers.Get().(*writeBuffer)
	defer writeBuffers.Put(w)
	for i, d := range datagrams {
		p := &w.parts[i]
		p.data[0], p.ip = d.Data, d.To.Addr().As16()
		p.to = net.UDPAddr{IP: p.ip[:], Port: int(d.To.Port()), Zone: d.To.Addr().Zone()}
		w.messages[i] = ipv4.Message{Buffers: p.data[:], Addr: &p.to, OOB: sourceControl(p.control[:], d.From)}
	}
	s := g.sockets[g.turn.Add(1)%uint32(len(g.sockets))]
	for left := w.messages[:len(datagrams)]; len(left) > 0; {
		// The call stops at a datagram that cannot be sent, and fails if that is the first.
		sent, _ := s.batches.WriteBatch(left, unix.MSG_DONTWAIT)
		left = left[max(sent, 1):]
	}
}
