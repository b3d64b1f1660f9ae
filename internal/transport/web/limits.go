package web

import (
	"cmp"
	"errors"
	"time"

	"github.com/reckon/reckon/internal/transport/admit"
	"github.com/reckon/reckon/transport"
)

// Every limit is here, and in docs/protocol-ws.md.
const (
	maxPacket     = 16 << 10 // one WebSocket message
	maxCredential = admit.MaxCredential
	maxPiece      = 4096 // of a message, before another channel has its turn
	minPiece      = 256  // with less room than this, waiting beats paying for headers

	defaultMaxMessage = 16 << 20
	queueSlack        = 1 << 20 // what may be queued, or half received, beside the largest message
	maxUnread         = 1 << 20 // past it, the socket is not read until the game catches up
	maxNotices        = 1 << 16 // owed or unread

	frameRate = 10_000 // per second from one client, and at once; past it, reading slows down

	maxHandshakes        = 4096     // under way, and also admitted but not yet accepted
	maxAddressHandshakes = 1024     // under way from one address: a thousand bots can start together
	handshakeBurst       = 2048     // from one address
	handshakeRate        = 100      // per second from one address, after the burst
	maxChecks            = 256      // calls of Admission.Check at once
	maxHeaders           = 32 << 10 // of a request to Listen's own server

	DefaultTimeout = 10 * time.Second
	pingEvery      = time.Second
	syncEvery      = 100 * time.Millisecond // a client's pings, until its clock has syncSamples
	syncSamples    = 16
	ackDelay       = 50 * time.Millisecond  // longer than a tick, so that acks ride on data
	ackBytes       = 2048                   // unacknowledged; past it, the ack goes at once
	behindAfter    = 500 * time.Millisecond // with events unread for so long, ask for no more state
	limitPoll      = 20 * time.Millisecond  // how soon messages that wait for SetBudget try again
	closeTimeout   = 5 * time.Second        // to deliver what is queued
	closeLinger    = time.Second            // then, for the reason to arrive
	quicLinger     = 3 * time.Second        // the same over QUIC, which unlike TCP resends nothing once it is closed
	shutdownWait   = 250 * time.Millisecond
)

// These are for WebTransport, and in docs/protocol-webtransport.md.
const (
	// MaxPacket is the size of the largest packet on a Socket.
	MaxPacket = maxPacket

	maxDatagram        = 1160 // which fits in QUIC's smallest packet
	maxDatagramMessage = transport.MaxState
	ackPackets         = 8    // unacknowledged datagrams; at so many, the ack goes at once
	maxHistory         = 4096 // datagrams that are remembered after their notice

	udpOverhead      = 28                // the headers of IPv4 and UDP
	quicOverhead     = 26                // about what QUIC and HTTP/3 add to a packet
	datagramOverhead = quicOverhead + 10 // with our flags, number and ack

	fallbackWait   = 3 * time.Second         // for which a client may try an offer, before its handshake's timeout starts
	unreliableLife = 2 * time.Second         // in the send queue
	minGiveUp      = 200 * time.Millisecond  // the least wait for a datagram's ack
	minStall       = 600 * time.Millisecond  // without an ack, after which only pings are sent
	lostMemory     = 1500 * time.Millisecond // for which a lost datagram's ack may still teach something
)

// limits are those that a game can set.
type limits struct {
	timeout    time.Duration
	maxMessage int
}

func newLimits(timeout time.Duration, maxMessage int) (limits, error) {
	switch {
	case timeout != 0 && timeout < 4*ackDelay:
		return limits{}, errors.New("ws: Timeout must be at least 200 ms, or zero for the default")
	case maxMessage < 0 || maxMessage > 1<<30:
		return limits{}, errors.New("ws: MaxMessage must be from 1 byte to 1 GiB, or zero for the default")
	}
	return limits{cmp.Or(timeout, DefaultTimeout), cmp.Or(maxMessage, defaultMaxMessage)}, nil
}

// keepAlive is how often an end speaks when it has nothing to say.
func (l limits) keepAlive() time.Duration { return min(pingEvery, l.timeout/4) }
