package udp

import (
	"bytes"
	"crypto/fips140"
	"net/netip"
	"time"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/handshake"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// Connect starts to connect over a socket, which it takes over and closes when the connection ends.
// It does not wait: the first event is Connected, or else Closed with the reason. Until Connected,
// the allowance is zero and ServerTime is the zero time.
func Connect(socket transport.Socket, server netip.AddrPort, config DialConfig) transport.Conn {
	return connect(socket, reachable(server), config, cipherFor(socket), newRace(1))
}

// client is a conn and, until that has keys, its handshake.
type client struct {
	conn
	config    DialConfig
	trusted   bool      // whatever server it accepts may be told a secret
	pins      [][]byte  // from Pin
	serverKey PublicKey // once accepted
	race      *race
	reported  bool
	handshake *handshake.Client
	retry     transport.Timer
	gap       time.Duration
}

func connect(socket transport.Socket, server netip.AddrPort, config DialConfig, cipher session.Cipher, r *race) *client {
	err := config.check(server)
	timeout, _ := timeoutOf(config.Timeout) // check has reported any error
	config.Credential = bytes.Clone(config.Credential)
	c := &client{conn: conn{socket: socket}, config: config, trusted: config.trusts(server), race: r, gap: firstHelloGap}
	c.changed, c.timer = c.follow, &ownTimer{socket: socket, wake: c.wake}
	if err == nil {
		c.handshake = handshake.NewClient(cipher)
	}
	now := c.lock()
	defer c.unlock(now)
	c.session = session.New(now, session.Config{Client: true, Remote: server, Send: socket.Send, Timeout: timeout, MaxMessage: defaultMaxMessage})
	if err != nil {
		c.session.Close(now, err)
		return c
	}
	socket.Start(c.handle)
	c.sayHello()
	c.retry = socket.AfterFunc(c.gap, c.repeatHello)
	return c
}

func (c *client) sayHello() { c.session.Transmit(c.session.Remote(), c.handshake.Hello()) }

func (c *client) repeatHello() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handshake != nil {
		c.sayHello()
		c.gap = min(c.gap*3/2, maxHelloGap)
		c.retry.Reset(c.gap)
	}
}

// handle takes datagrams from any address: a server with several may answer from another, and what
// it says is authenticated.
func (c *client) handle(now time.Time, from netip.AddrPort, datagram []byte) {
	c.session.PrefetchFields()
	c.mu.Lock()
	defer c.unlock(now)
	c.session.PrefetchToHandle()
	if !handshake.Is(datagram) {
		c.session.Handle(now, now, from, datagram)
		return
	}
	if c.handshake == nil {
		c.session.Reject()
		return
	}
	fips140.WithoutEnforcement(func() { c.handleReply(now, datagram) }) // see checkFIPS
}

func (c *client) handleReply(now time.Time, datagram []byte) {
	step, result, err := c.handshake.Handle(datagram)
	if step == handshake.Ignored {
		c.session.Reject()
		return
	}
	c.session.Count(datagram)
	switch {
	case err != nil:
		c.session.Close(now, err)
	case step == handshake.Again:
		c.sayHello()
		c.retry.Reset(c.gap)
	default:
		c.endHandshake()
		c.join(now, result)
	}
}

// join presents the credential, unless the server has the wrong key or another address has won.
func (c *client) join(now time.Time, result handshake.Result) {
	c.session.Start(now, result.Terms.ID, result.Keys) // which it also takes to say why not
	err := c.checkKey(result.ServerKey)
	if err == nil && !c.race.winner.CompareAndSwap(nil, c) {
		err = errLostRace
	}
	if err != nil {
		c.session.Close(now, err)
		return
	}
	c.serverKey = result.ServerKey
	c.session.Join(result.Terms.Time, result.Terms.MaxMessage, c.config.Credential)
}

func (c *client) endHandshake() {
	if c.handshake != nil {
		c.retry.Stop()
		c.handshake, c.retry = nil, nil
	}
}

func (c *client) follow(done bool) {
	if !c.reported && (c.session.Connected() || c.session.Ended()) {
		c.reported = true
		c.endHandshake()
		if c.session.Connected() {
			c.race.outcomes <- outcome{c, nil}
		} else {
			c.race.outcomes <- outcome{c, c.session.Err()}
		}
	}
	if done {
		c.socket.Close()
	}
}
