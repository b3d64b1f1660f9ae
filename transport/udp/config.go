// Package udp is Reckon's default transport: encrypted, congestion-controlled connections over one
// UDP port, with five delivery modes and a notice of each state packet's fate.
//
// Listen and Dial use real sockets. NewListener and Connect take any transport.Socket, such as one of
// package netsim. A connection reads the time from its socket: of its methods, only ServerTime uses
// the time that it is handed.
package udp

import (
	"cmp"
	"fmt"
	"net/netip"
	"time"

	"github.com/reckon/reckon/internal/transport/admit"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/handshake"
)

// Config sets up a server. The zero value lets anyone in, under a key made for this run.
type Config struct {
	transport.Admission

	// Key is the server's lasting identity, which clients can pin.
	Key Key

	// Timeout ends a connection whose peer is silent, or acknowledges nothing, for this long. It
	// also bounds admission and a graceful close. Zero means 15 seconds.
	Timeout time.Duration

	// MaxMessage is the size in bytes of the largest message, either way; clients learn it as they
	// join. A send queue holds this much and 4 MiB more. Zero means 16 MiB, and the most is 256 MiB.
	MaxMessage int

	// MessageRate is how many messages and state packets each client may send in a second, with a
	// burst of twice that. The excess is dropped, and sent again if reliable. Zero means 2,000.
	MessageRate int
}

// DialConfig sets up a client. The zero value trusts any server, and presents no credential.
type DialConfig struct {
	// ServerKey, unless zero, is the only key that the client accepts. Without it, someone who can
	// intercept the handshake can pose as the server, and read or change all that follows.
	ServerKey PublicKey

	// Credential is a password, a token or whatever else the server checks, of at most 8 KiB. It needs
	// a pinned key, a server on loopback, or AllowInsecure. Otherwise the dial fails with
	// transport.ErrInsecure, and nothing is sent.
	Credential []byte

	// AllowInsecure lets the credential, and the secret that resumes a session, go to whoever answers.
	// It is for a network on which nobody can pose as the server.
	AllowInsecure bool

	// Timeout is as in Config. It applies to reaching the server, and then again to admission.
	Timeout time.Duration
}

const (
	defaultTimeout     = 15 * time.Second // a phone in a moving car can stall for ten
	defaultMaxMessage  = 16 << 20
	defaultMessageRate = 2000

	// Limits on handshakes. A public IPv6 address counts as its /64.
	handshakesPerSecond     = 5000
	handshakesPerSecondEach = 2000 // from one address: a whole load test, or a campus behind one NAT
	maxJoining              = 8192 // between a proven hello and admission
	maxJoiningEach          = 2048
	fairShare               = 16   // what one address may have of either, once others have taken half
	maxExchanges            = 2048 // waiting for their key exchange

	firstHelloGap = 200 * time.Millisecond
	maxHelloGap   = 500 * time.Millisecond
	banSweep      = 500 * time.Millisecond

	manyPeers    = 32      // with fewer, too little arrives for it to pay to read in batches
	socketBuffer = 8 << 20 // a tick's datagrams for thousands of clients
)

func timeoutOf(d time.Duration) (time.Duration, error) {
	const least, most = 10 * time.Millisecond, 365 * 24 * time.Hour
	if d != 0 && d < least {
		return 0, fmt.Errorf("udp: Timeout is %v, and must be zero or at least %v", d, least)
	}
	return min(cmp.Or(d, defaultTimeout), most), nil
}

// check returns why a client cannot dial a server with this configuration.
func (c DialConfig) check(server netip.AddrPort) error {
	switch {
	case len(c.Credential) > admit.MaxCredential:
		return fmt.Errorf("%w: the credential has %d bytes, and the limit is %d", transport.ErrTooLarge, len(c.Credential), admit.MaxCredential)
	case !server.IsValid() || server.Port() == 0:
		return fmt.Errorf("udp: %v is not a server's address and port", server)
	case len(c.Credential) > 0 && !c.trusts(server):
		return errUnpinnedCredential
	}
	_, err := timeoutOf(c.Timeout)
	return cmp.Or(err, checkFIPS())
}

// complete checks the configuration and fills in its defaults.
func (c Config) complete() (_ Config, err error) {
	switch {
	case c.MaxMessage < 0 || c.MaxMessage > handshake.MaxMessage:
		return c, fmt.Errorf("udp: MaxMessage is %d, and must be from 0 to %d", c.MaxMessage, handshake.MaxMessage)
	case c.MessageRate < 0:
		return c, fmt.Errorf("udp: MessageRate is %d, and must not be negative", c.MessageRate)
	}
	if err := cmp.Or(admit.Check(c.Admission), checkFIPS()); err != nil {
		return c, fmt.Errorf("udp: %w", err)
	}
	if c.Key == (Key{}) {
		c.Key = GenerateKey()
	}
	c.MaxMessage, c.MessageRate = cmp.Or(c.MaxMessage, defaultMaxMessage), cmp.Or(c.MessageRate, defaultMessageRate)
	c.Timeout, err = timeoutOf(c.Timeout)
	return c, err
}
