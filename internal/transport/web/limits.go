package web

import (
	"cmp"
	"errors"
	"time"

	"github.com/reckon/reckon/internal/transport/admit"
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
	// maxBrowserSlack is what a browser holds unread beside the largest message: more than a server can have
	// in its queue and its window.
	maxBrowserSlack = 8 << 20

	frameRate = 10_000 // per second from one client, and at once; past it, reading slows down

	maxHandshakes        = 4096     // under way, and also admitted but not yet accepted
	maxAddressHandshakes = 1024     // under way from one address: a thousand bots can start together
	handshakeBurst       = 2048     // from one address
	handshakeRate        = 100      // per second from one address, after the burst
	maxChecks            = 256      // calls of Admission.Check at once
	maxHeaders           = 32 << 10 // of a request to Listen's own server

	defaultTimeout = 10 * time.Second
	pingEvery      = time.Second
	syncEvery      = 100 * time.Millisecond // a client's pings, until its clock has syncSamples
	syncSamples    = 16
	ackDelay       = 50 * time.Millisecond  // longer than a tick, so that acks ride on data
	ackBytes       = 2048                   // unacknowledged; past it, the ack goes at once
	behindAfter    = 500 * time.Millisecond // with events unread for so long, ask for no more state
	limitPoll      = 20 * time.Millisecond  // how soon messages that wait for SetBudget try again
	closeTimeout   = 5 * time.Second        // to deliver what is queued
	closeLinger    = time.Second            // then, for the reason to arrive
	shutdownWait   = 250 * time.Millisecond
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
	return limits{cmp.Or(timeout, defaultTimeout), cmp.Or(maxMessage, defaultMaxMessage)}, nil
}

// keepAlive is how often an end speaks when it has nothing to say.
func (l limits) keepAlive() time.Duration { return min(pingEvery, l.timeout/4) }
