// Package transport defines how Reckon's bytes travel: the interface that every transport
// implements, and the errors with which a connection ends.
//
// A connection carries two things. Messages have a delivery mode. State packets are sent once and
// never again, and the sender is told the fate of each, so that it can send what is current in
// place of what was lost.
//
// No method waits for the network. Those that depend on time are handed it, so the same code runs
// on a simulated clock.
package transport

import (
	"net"
	"time"
)

// MaxState is the size in bytes of the largest state packet.
const MaxState = 1120

// Listener is a server's end of a transport. It is safe for concurrent use.
type Listener interface {
	// Accept returns the next admitted connection, or false if none is waiting.
	Accept() (Conn, bool)
	// Addr returns the address that clients dial.
	Addr() net.Addr
	// Close ends every connection with ErrShutdown and releases the address.
	Close() error
}

// Conn is one end of a connection. It is safe for concurrent use, but only one goroutine at a
// time may call Receive. It stays alive while none of its methods is called.
type Conn interface {
	// Receive returns the next event, or false if none is waiting. The first is Connected, unless
	// the attempt fails, and the last is Closed. An event's Data is valid until the next Receive.
	Receive() (Event, bool)

	// Send copies a message into the send queue. It fails with ErrQueueFull, ErrTooLarge, or the
	// reason for which the connection ended. Messages sent before Connected wait for it.
	Send(data []byte, how Delivery) error

	// SendState sends a state packet of at most MaxState bytes and returns its number. Numbers
	// start above zero and rise, not always by one. Each gets exactly one Delivered or Lost event,
	// in the order sent, even if nothing more is sent.
	//
	// Delivered promises that the other end's Receive yields the packet, once, and before any
	// packet sent after the notice. A packet reported Lost may still arrive. Packets can overtake
	// each other.
	SendState(now time.Time, data []byte) (seq uint64, err error)

	// Flush sends what is queued or owed, as far as the link allows. Call it at the end of a tick.
	Flush(now time.Time)

	// Allowance returns how many bytes of state can be sent now, in packets filled to MaxState,
	// without passing the budget, congesting the link or starving queued messages. While the link
	// works, an allowance that is left unspent grows to at least MaxState.
	Allowance(now time.Time) int

	// SetBudget caps the bytes per second that this end sends, its own headers and resends
	// included. Zero lifts the cap.
	SetBudget(bytesPerSecond int)

	// ServerTime returns the server's clock at the local time now. It never runs backwards.
	ServerTime(now time.Time) time.Time

	// Identity returns what the server's check of the credential yielded. It is empty on a client.
	Identity() string

	// RemoteAddr returns the other end's present address.
	RemoteAddr() net.Addr

	// Stats returns the connection's counters.
	Stats() Stats

	// Close delivers the reliable messages already queued, within a deadline, and ends the
	// connection. The other end's Closed event matches reason under errors.Is if that wraps one of
	// this package's errors, and carries its text. A nil reason is ErrClosed.
	Close(reason error)
}

// Stats counts what a connection, or all those of a listener, has carried. Bytes include the
// transport's headers, and leave out those of UDP, TCP and IP.
type Stats struct {
	RTT, Jitter                  time.Duration // smoothed, and its mean deviation
	Loss                         float64       // the recent share of packets lost, from 0 to 1
	BytesSent, BytesReceived     uint64
	PacketsSent, PacketsReceived uint64
	PacketsLost                  uint64
	Resends                      uint64 // pieces of reliable messages sent again
	Rejected                     uint64 // packets dropped as forged, replayed, malformed or over a limit
	Queued                       int    // bytes of messages not yet sent, or not yet acknowledged
}
