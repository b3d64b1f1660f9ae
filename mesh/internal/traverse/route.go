package traverse

import (
	"crypto/rand"
	"encoding/binary"
	"net/netip"
	"sync/atomic"
	"time"
)

// A route is pinged to learn whether it works, and whether the member at its end wants the traffic.
//
//	A route is    if                                       It is pinged
//	new           it has never answered                    until it does
//	live          it has answered and is not silent        when it is quiet, and to renew consent
//	on standby    a route that is preferred is live        only to renew consent
//	silent        nothing has come for silentAfter         until something does
//
// The first live route carries the data. No route carries any without a recent answer.
const (
	quietAfter  = 500 * time.Millisecond
	silentAfter = 1500 * time.Millisecond

	consentInterval = 10 * time.Second
	consentLife     = 30 * time.Second // as in RFC 7675

	// After fastPings without an answer, the pings slow down.
	fastPings        = 15
	fastPingInterval = 200 * time.Millisecond
	slowPingInterval = time.Second
)

// ping is also the form of a pong, which repeats the nonce:
//
//	kind (1) | from (4) | to (4) | nonce (8)
type ping struct {
	kind     byte
	from, to uint32
	nonce    [8]byte
}

const (
	kindPing = 0
	kindPong = replyBit
	pingSize = 17
)

func isData(datagram []byte) bool {
	return len(datagram) > 0 && datagram[0]&maxSlot != 0
}

func (p ping) encode() []byte {
	b := append(make([]byte, 0, pingSize), p.kind)
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(b, p.from), p.to), p.nonce[:]...)
}

func parsePing(b []byte) (ping, bool) {
	if len(b) != pingSize || b[0] != kindPing && b[0] != kindPong {
		return ping{}, false
	}
	return ping{kind: b[0], from: binary.BigEndian.Uint32(b[1:]), to: binary.BigEndian.Uint32(b[5:]), nonce: [8]byte(b[9:])}, true
}

// route is one way to a member.
type route struct {
	peer  *peer
	send  func(datagram []byte) // does not block, or keep the datagram
	close func()

	// A relayed route leads from an allocation to the member's relayed address. A direct one has neither.
	via  *allocation
	addr netip.AddrPort

	nonce [8]byte
	heard moment // when data or a pong last came

	// These are under the peer's lock.
	pinged, answered time.Time
	unanswered       int
}

func newRoute(p *peer) *route {
	r := &route{peer: p}
	rand.Read(r.nonce[:])
	r.heard.start()
	return r
}

func (r *route) consents(now time.Time) bool { return now.Sub(r.answered) < consentLife }

func (r *route) isLive(now time.Time) bool { return r.consents(now) && r.heard.age(now) < silentAfter }

func (r *route) isBusy(now time.Time) bool { return r.consents(now) && r.heard.age(now) < quietAfter }

// probe pings the route if that is due.
func (r *route) probe(now time.Time, standby bool) {
	interval := fastPingInterval
	if r.unanswered >= fastPings {
		interval = slowPingInterval
	}
	needed := now.Sub(r.answered) >= consentInterval || !standby && !r.isBusy(now)
	if needed && now.Sub(r.pinged) >= interval {
		r.ping(now)
	}
}

func (r *route) ping(now time.Time) {
	r.pinged = now
	r.unanswered++
	r.send(ping{kindPing, r.peer.node.config.Self, r.peer.id, r.nonce}.encode())
}

// receive takes a datagram that came by this route.
func (r *route) receive(datagram []byte) {
	p, now := r.peer, time.Now()
	if p.ctx.Err() != nil {
		return
	}
	if isData(datagram) {
		r.heard.set(now)
		p.node.deliver(p.id, datagram)
		return
	}
	got, ok := parsePing(datagram)
	if !ok || got.from != p.id || got.to != p.node.config.Self {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case got.kind == kindPing:
		r.send(ping{kindPong, got.to, got.from, got.nonce}.encode())
		if !r.consents(now) && r.unanswered > 0 {
			r.ping(now) // the member may have dropped the last, before it knew of this route
			r.unanswered = 0
		}
	case got.nonce == r.nonce:
		r.answered, r.unanswered = now, 0
		r.heard.set(now)
		p.choose(now)
	}
}

// moment is a time on the monotonic clock that can be set without a lock.
type moment struct {
	base  time.Time
	after atomic.Int64
}

func (m *moment) start()            { m.base = time.Now() }
func (m *moment) set(now time.Time) { m.after.Store(int64(now.Sub(m.base))) }
func (m *moment) age(now time.Time) time.Duration {
	return now.Sub(m.base) - time.Duration(m.after.Load())
}
