package transport

import (
	"net/netip"
	"time"
)

// Socket carries datagrams for a protocol, and is also that protocol's clock. Because both are behind one
// interface, the protocol runs unchanged on a real socket and on a simulated network.
//
// It is safe for concurrent use. No method calls a callback before it returns, so the caller may hold locks
// that its callbacks take.
type Socket interface {
	// Addr returns the local address.
	Addr() netip.AddrPort

	// Start hands each datagram that arrives to handle, one at a time. The handler may overwrite
	// data but not keep it. Call Start once.
	Start(handle func(now time.Time, from netip.AddrPort, data []byte))

	// Send sends a datagram and does not keep data. One that cannot be sent is lost like any other.
	Send(to netip.AddrPort, data []byte)

	// Now returns the time on the socket's clock.
	Now() time.Time

	// AfterFunc calls f once d has passed on the socket's clock.
	AfterFunc(d time.Duration, f func()) Timer

	// Go calls f, which may block, without holding up datagrams or timers.
	Go(f func())

	// Close releases the address. It may be called from a callback.
	Close() error
}

// Timer is a call that Socket.AfterFunc has scheduled. Its methods are those of time.Timer.
type Timer interface {
	Reset(d time.Duration) bool
	Stop() bool
}
