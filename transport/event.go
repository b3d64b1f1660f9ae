package transport

import "time"

// Kind says what an Event reports.
type Kind uint8

// The kinds of Event.
const (
	Connected Kind = iota + 1 // the connection is open
	Message                   // Data came from Send, by Delivery
	State                     // Data came from SendState, which returned Seq
	Delivered                 // our state packet Seq arrived
	Lost                      // our state packet Seq is given up
	Closed                    // the connection ended, because of Err
)

// Event is something that happened on a connection.
type Event struct {
	Kind     Kind
	Delivery Delivery
	Seq      uint64
	Data     []byte
	Time     time.Time // when it reached this machine, which may be long before Receive
	Err      error
}

// Channels is the number of channels. Messages on different channels do not wait for each other.
const Channels = 32

// Delivery says how a message travels. The zero value is reliable and ordered, on channel 0.
type Delivery struct {
	Mode     Mode
	Channel  uint8 // below Channels; order and sequence hold within one channel and mode
	Priority Priority
}

// Mode says whether a message is sure to arrive, and in what order. No mode delivers a message twice.
type Mode uint8

// The delivery modes.
const (
	ReliableOrdered     Mode = iota // every message arrives, in the order sent
	Reliable                        // every message arrives, in any order
	ReliableSequenced               // the last message arrives, and none after a later one
	Unreliable                      // a message may be lost
	UnreliableSequenced             // a message may be lost, and none arrives after a later one
)

// Priority decides which queued messages go first when the link cannot carry them all at once.
type Priority int8

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
)
