// Package transport defines the interfaces that every way of carrying Reckon's bytes implements, and the
// errors with which a connection ends. Its subpackages, such as udp and ws, have the implementations.
//
// Most games need only three things from it: the errors, [Admission] to decide who may connect, and [Bans].
// They get a [Listener] or a [Conn] from a subpackage, and pass it to package replica. A game can also use a
// Conn directly, without replication.
//
// A connection carries two kinds of data. A message has a [Mode], which says whether it is resent and kept in
// order. A state packet is never resent. Instead the sender is told whether each one arrived, so that it can
// send current data in place of what was lost.
//
// No method waits for the network. A method that needs the time takes it as an argument, so that the same
// code runs on a simulated clock. docs/transport.md is the manual.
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

// Conn is one end of a connection. It is safe for concurrent use, but only one goroutine at a time may call
// Receive. It keeps itself alive, even while none of its methods is called.
type Conn interface {
	// Receive returns the next event, or false if none is waiting. The first event is Connected, unless the
	// attempt to connect fails. The last is Closed. An event's Data is valid only until the next Receive.
	Receive() (Event, bool)

	// Send copies a message into the send queue. It fails with ErrQueueFull, ErrTooLarge, or the
	// reason for which the connection ended. Messages sent before Connected wait for it.
	Send(data []byte, how Delivery) error

	// SendState sends a state packet of at most MaxState bytes, and returns its number. Numbers start above
	// zero and rise, although not always by one. For each packet, Receive later returns exactly one
	// Delivered or Lost event. These come in the order of sending, and come even if nothing more is sent.
	//
	// Delivered guarantees that the other end's Receive returns the packet exactly once, and before any
	// packet that is sent after that event. A packet that is reported Lost may still arrive. Packets can
	// overtake each other.
	SendState(now time.Time, data []byte) (seq uint64, err error)

	// Flush sends the queued messages and acknowledgements, as far as the link allows. Call it at the end of
	// each tick.
	Flush(now time.Time)

	// Allowance returns how many bytes of state can be sent now, assuming packets of MaxState bytes. Sending
	// that much does not exceed the budget, congest the link, or crowd out queued messages. As long as the
	// link works, an allowance that is not used grows to at least MaxState.
	Allowance(now time.Time) int

	// SetBudget limits the bytes a second that this end sends, including the transport's headers and
	// resends. Zero removes the limit.
	SetBudget(bytesPerSecond int)

	// ServerTime returns the server's clock at the local time now. It never runs backwards.
	ServerTime(now time.Time) time.Time

	// Identity returns the identity that the server's Admission.Check gave the client. It is empty on a
	// client.
	Identity() string

	// RemoteAddr returns the other end's present address.
	RemoteAddr() net.Addr

	// Stats returns the connection's counters.
	Stats() Stats

	// Close ends the connection. It first delivers the reliable messages that are already queued, unless
	// that takes too long. The error in the other end's Closed event has the text of reason. If reason wraps
	// one of this package's errors, so does that error. A nil reason stands for ErrClosed.
	Close(reason error)
}

// Stats counts what one connection, or all the connections of a listener, have carried. The bytes include the
// transport's headers, but not those of UDP, TCP and IP.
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
