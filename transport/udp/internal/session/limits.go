package session

import "time"

// Sizes, in bytes.
const (
	// MaxDatagram passes every path that carries IPv6 or QUIC, without fragmentation.
	MaxDatagram = 1200

	ipOverhead = 28 // the headers of IPv4 and UDP

	numberSize = 2
	idSize     = 4
	tokenSize  = 8

	// pieceSize leaves room in a datagram for every header and a short acknowledgement.
	pieceSize     = 1152
	maxPieceHead  = 12
	smallBacklog  = 256       // this much may pass a full window, so that an input need not wait for an upload
	messageCost   = 128       // what a held message counts for beyond its bytes
	queueSlack    = 4 << 20   // what a queue holds beyond the largest message
	maxUnread     = 1 << 20   // of events, after which payloads are refused
	eventCost     = 64        // what an unread event counts for beyond its bytes
	ackEveryBytes = 8 * 1100  // keeps a transfer's window moving
	overdraft     = 200       // state may pass the limit by this much, to pay for headers not foreseen
	maxBudget     = 64 * 1135 // one burst must fit a receiver's default socket buffer
)

// Counts.
const (
	replayWindow    = 2048 // packets; older ones are dropped, and can no longer be acknowledged
	maxMessageSpan  = 1024 // packets from the oldest in flight, past which messages wait
	maxHistory      = 4096 // packets whose fate is remembered
	maxUnanswered   = 24000
	ackEveryPackets = 64
	packetsPerKey   = 1 << 15
	maxReassembling = 64 // unreliable messages in reassembly
	closeRepeats    = 8
	bulkStreak      = 7 // pieces of split messages, after which a lower priority gets a datagram
)

// Times.
const (
	never = time.Duration(1 << 62)

	clientAckDelay = 20 * time.Millisecond  // under a tick, so that state's notices are not a tick late
	tickAckDelay   = 40 * time.Millisecond  // for a client that sends every tick, and soon will again
	serverAckDelay = 50 * time.Millisecond  // over a tick, so that acknowledgements go with state
	lazyAckDelay   = 200 * time.Millisecond // for unreliable messages, whose acknowledgement nobody awaits

	initialRTT      = 200 * time.Millisecond
	minGiveUp       = 200 * time.Millisecond
	maxKeepAlive    = time.Second
	unreliableLife  = 2 * time.Second // in the send queue; by then it is of no use
	reassemblyLife  = 5 * time.Second // of an unreliable message that gets no further piece
	lostMemory      = 1500 * time.Millisecond
	idleAfter       = 2 * time.Second
	reservationLife = 20 * time.Millisecond
	challengeEvery  = 100 * time.Millisecond
	minStall        = 600 * time.Millisecond // without an acknowledgement, after which only pings are sent
	maxCloseSpacing = 250 * time.Millisecond
)
