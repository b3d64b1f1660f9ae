// Package group is a server's UDP port on Linux: a group of sockets that share the port, and are read
// and written in batches.
//
// Waking a thread costs more than handling a datagram, and Go's network poller wakes one for every
// datagram that comes to a socket which it knows. So these sockets are kept out of it. While much
// is arriving and nothing is urgent, the reader sleeps between reads. That
// delays nothing that a program can see: Poll reads at once, and the kernel notes when each
// datagram arrived.
package group

import (
	"net/netip"
	"time"
)

// Arrival is a datagram that has been read.
type Arrival struct {
	Now, At time.Time // when it was read, and when it arrived
	From    netip.AddrPort
	To      netip.Addr // the local address, or the zero value if there is no choice of one
	Data    []byte     // may be overwritten, but not kept
}

// MaxArrivals is how many datagrams one system call reads.
const MaxArrivals = 32

// Handler takes at most MaxArrivals datagrams, on several goroutines at once. Those from one address
// come in order. It reports whether the next ones should be read as soon as they arrive.
type Handler func([]Arrival) (urgent bool)
