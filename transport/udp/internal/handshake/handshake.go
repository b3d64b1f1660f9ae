// Package handshake makes a session's keys, by the Noise pattern NX behind a stateless cookie. It
// does no I/O and reads no clock.
//
//	client                          server
//	hello(e, cipher, zeros)   ->
//	                          <-    cookie            keeps nothing
//	hello(e, cipher, cookie)  ->
//	                          <-    welcome(e, ee, s, es, terms)
//
// The client then knows the server's key, and has sent nothing secret.
package handshake

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/flynn/noise"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// Version is that of the wire format.
const Version = 2

// MaxMessage is the largest message size that terms may name.
const MaxMessage = 256 << 20

// The first byte of a datagram. A session's is below all of these.
const (
	typeHello = 0x80 + iota
	typeCookie
	typeWelcome
	typeVersion
)

const (
	magic      = "RKN"
	keySize    = 32
	echoSize   = 8 // of the client's ephemeral key, which a blind forger cannot guess
	cookieSize = 16
	termsSize  = 4 + 4 + 8
	noiseTag   = 16

	helloStart  = 1 + len(magic) + 1
	helloSize   = helloStart + keySize + 1 + cookieSize
	leastHello  = 53 // of any version
	replyStart  = 1 + echoSize
	welcomeSize = replyStart + keySize + keySize + noiseTag + termsSize + noiseTag
)

// Is reports whether a datagram belongs to a handshake, and not to a session.
func Is(datagram []byte) bool { return len(datagram) > 0 && datagram[0] >= typeHello }

// Terms are what a welcome tells the client.
type Terms struct {
	ID         uint32
	MaxMessage int
	Time       time.Time
}

func (t Terms) encode() []byte {
	b := binary.BigEndian.AppendUint32(nil, t.ID)
	b = binary.BigEndian.AppendUint32(b, uint32(t.MaxMessage))
	return binary.BigEndian.AppendUint64(b, uint64(t.Time.UnixNano()))
}

func decodeTerms(b []byte) Terms {
	return Terms{
		ID:         binary.BigEndian.Uint32(b),
		MaxMessage: int(min(binary.BigEndian.Uint32(b[4:]), MaxMessage)),
		Time:       time.Unix(0, int64(binary.BigEndian.Uint64(b[8:]))),
	}
}

// Client is the side that dials.
type Client struct {
	curve  curve
	cipher session.Cipher
	state  *noise.HandshakeState
	hello  []byte
}

// Result is a finished handshake.
type Result struct {
	Keys      session.Keys
	Terms     Terms
	ServerKey [keySize]byte
}

// NewClient starts a handshake.
func NewClient(cipher session.Cipher) *Client { return newClient(newCurve(nil), cipher) }

func newClient(curve curve, cipher session.Cipher) *Client {
	c := &Client{curve: curve, cipher: cipher}
	c.hello = append(append([]byte{typeHello}, magic...), Version)
	c.hello = append(append(c.hello, c.restart()...), byte(cipher))
	c.hello = append(c.hello, make([]byte, cookieSize)...)
	return c
}

// restart sets up the same first message again, as a failed read can spoil the Noise state. The key
// may be used again because that message encrypts nothing.
func (c *Client) restart() []byte {
	c.state = c.curve.start(c.cipher)
	message, _, _, _ := c.state.WriteMessage(nil, nil) // fails only if making the key does
	return message
}

// Hello returns the datagram to send, and to repeat until it is answered.
func (c *Client) Hello() []byte { return c.hello }

// Step says what a reply did.
type Step uint8

// The steps.
const (
	Ignored  Step = iota
	Again         // Hello has changed, and should be sent at once
	Finished      // the Result is valid, unless there is an error
)

// Handle takes a reply from the server.
func (c *Client) Handle(datagram []byte) (Step, Result, error) {
	if len(datagram) <= replyStart || !bytes.Equal(datagram[1:replyStart], c.hello[helloStart:][:echoSize]) {
		return Ignored, Result{}, nil
	}
	body, cookie := datagram[replyStart:], c.hello[helloSize-cookieSize:]
	switch {
	case datagram[0] == typeCookie && len(body) == cookieSize && !bytes.Equal(body, cookie):
		copy(cookie, body)
		return Again, Result{}, nil
	case datagram[0] == typeVersion && len(body) == 1 && body[0] != Version:
		return Finished, Result{}, fmt.Errorf("%w: the server speaks version %d of the UDP protocol, and this client version %d",
			transport.ErrVersion, body[0], Version)
	case datagram[0] == typeWelcome && len(datagram) == welcomeSize:
		terms, send, receive, err := c.state.ReadMessage(nil, body)
		if err != nil {
			c.restart()
			break
		}
		keys := session.Keys{Cipher: c.cipher, Send: send.UnsafeKey(), Receive: receive.UnsafeKey()}
		return Finished, Result{keys, decodeTerms(terms), [keySize]byte(c.state.PeerStatic())}, nil
	}
	return Ignored, Result{}, nil
}
