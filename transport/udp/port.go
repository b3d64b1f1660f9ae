package udp

import (
	"net/netip"
	"time"

	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/group"
)

// port is how a listener's datagrams come and go. For a real socket on Linux it is a group.Group,
// which documents the methods. For any other it is a plainPort. One that can send in batches is also
// a batch.Socket.
type port interface {
	Start(group.Handler)
	Poll() bool
	Hurry()
	Send(batch.Datagram)
	Close() error
}

// plainPort needs only what every transport.Socket can do.
type plainPort struct{ socket transport.Socket }

func (p plainPort) Start(handle group.Handler) {
	arrivals := make([]group.Arrival, 1)
	p.socket.Start(func(now time.Time, from netip.AddrPort, data []byte) {
		arrivals[0] = group.Arrival{Now: now, At: now, From: from, Data: data}
		handle(arrivals)
	})
}

func (p plainPort) Poll() bool { return false }

func (p plainPort) Hurry() {}

func (p plainPort) Send(d batch.Datagram) { p.socket.Send(d.To, d.Data) }

func (p plainPort) Close() error { return p.socket.Close() }
