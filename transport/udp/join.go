package udp

import (
	"context"
	"crypto/fips140"
	"math/rand/v2"
	"net"
	"net/netip"
	"time"

	"github.com/reckon/reckon/internal/transport/batch"
	"github.com/reckon/reckon/internal/transport/counters"
	"github.com/reckon/reckon/transport/udp/internal/group"
	"github.com/reckon/reckon/transport/udp/internal/handshake"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// A client joins in four steps, each of which costs the server more than the last: a cookie proves
// its address, a key exchange makes its session, its credential is checked, and the game accepts it.

type exchange struct {
	from  netip.AddrPort
	to    netip.Addr
	offer handshake.Offer
}

// hello takes a handshake's datagram, and reports whether it was of any use.
func (l *Listener) hello(a *group.Arrival) bool {
	offer, ok := handshake.ParseHello(a.Data)
	if !ok {
		return false
	}
	l.greeting.Lock()
	defer l.greeting.Unlock()
	reply := l.cookies.Check(a.Now, a.From, a.Data)
	l.mu.Lock()
	p, known := l.byHello[offer]
	ok = !known && (reply != nil || l.enqueue(a.Now, exchange{a.From, a.To, offer}))
	if ok && reply != nil {
		l.packetsSent.Add(1)
		l.bytesSent.Add(uint64(len(reply)))
	}
	l.mu.Unlock()
	if ok && reply != nil {
		l.port.Send(batch.Datagram{To: a.From, From: a.To, Data: reply})
	}
	if p != nil && reply == nil {
		ok = p.welcomeAgain(a.From)
	}
	if ok {
		l.packetsReceived.Add(1)
		l.bytesReceived.Add(uint64(len(a.Data)))
	}
	return ok
}

func (l *Listener) enqueue(now time.Time, e exchange) bool {
	if l.closed || l.exchanges.Len() >= maxExchanges || !l.handshakes.enter(now, e.from.Addr()) {
		return false
	}
	l.byHello[e.offer] = nil
	l.exchanges.Push(e)
	if !l.exchanging {
		l.exchanging = true
		l.socket.AfterFunc(0, func() { fips140.WithoutEnforcement(l.exchangeKeys) }) // see checkFIPS
	}
	return true
}

// exchangeKeys works through the queue, apart from both the tick and the socket's reader.
func (l *Listener) exchangeKeys() {
	l.mu.Lock()
	for l.exchanges.Len() > 0 && !l.closed {
		e := l.exchanges.Pop()
		id := rand.Uint32()
		for l.byID[id] != nil { // only this loop adds to byID
			id = rand.Uint32()
		}
		l.mu.Unlock()
		ok := l.welcome(e, id)
		l.mu.Lock()
		if !ok {
			l.rejected.Add(1)
			l.handshakes.leave(e.from.Addr())
			delete(l.byHello, e.offer)
		}
	}
	l.exchanging = false
	l.exchanges.Trim()
	l.mu.Unlock()
}

func (l *Listener) welcome(e exchange, id uint32) bool {
	now := l.socket.Now()
	datagram, keys, err := handshake.Welcome(l.config.Key.private, e.offer, handshake.Terms{ID: id, MaxMessage: l.config.MaxMessage, Time: now})
	if err != nil {
		return false
	}
	p := &peer{conn: conn{socket: l.socket}, listener: l, local: e.to, exchange: e, id: id, welcome: datagram, welcomedAt: now, joining: true}
	p.alarm.init(l.timers, p.wake)
	p.changed, p.timer = p.onSessionChange, &p.alarm
	p.session = session.New(now, session.Config{
		Remote: e.from, Send: p.transmit,
		Timeout: l.config.Timeout, MaxMessage: l.config.MaxMessage, MessageRate: l.config.MessageRate,
	})
	p.session.Start(now, id, keys)

	p.mu.Lock()
	l.mu.Lock()
	closed := l.closed
	if !closed {
		p.index, l.peers = len(l.peers), append(l.peers, p)
		l.byID[id], l.byHello[e.offer] = p, p
	}
	l.mu.Unlock()
	if closed {
		p.mu.Unlock()
		return false
	}
	p.session.Transmit(e.from, datagram)
	p.unlock(now)
	return true
}

// welcomeAgain answers a repeated hello, but no faster than a real client repeats it: whoever has
// seen one could otherwise turn copies of it into longer datagrams aimed at that client.
func (p *peer) welcomeAgain(from netip.AddrPort) bool {
	now := p.lock()
	defer p.mu.Unlock()
	if p.welcome == nil || from != p.exchange.from || now.Sub(p.welcomedAt) < firstHelloGap/2 {
		return false
	}
	p.welcomedAt = now
	p.session.Transmit(from, p.welcome)
	return true
}

// authenticate decides on a credential: at once, or by the game's check on another goroutine.
func (p *peer) authenticate(now time.Time, credential []byte) {
	l, remote := p.listener, p.session.Remote()
	if err := l.gate.Screen(now, remote.Addr()); err != nil {
		p.session.Close(now, err)
		return
	}
	addr := net.UDPAddrFromAddrPort(remote)
	if !l.gate.Slow() {
		identity, err := l.gate.Verify(context.Background(), credential, addr)
		p.decide(now, identity, err)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.config.Timeout)
	p.cancel = cancel
	p.socket.Go(func() {
		identity, err := l.gate.Verify(ctx, credential, addr)
		now := p.lock()
		defer p.unlock(now)
		p.decide(now, identity, err)
	})
}

func (p *peer) decide(now time.Time, identity string, err error) {
	l := p.listener
	if p.session.Ended() {
		return
	}
	if err == nil {
		err = l.gate.Banned(now, p.session.Remote().Addr()) // a check may have taken long
	}
	if err == nil {
		err = l.gate.Enter()
	}
	if err != nil {
		p.session.Close(now, err)
		return
	}
	p.identity, p.admitted = identity, true
	p.holds.Store(2)
	// Queued first, so that once a client knows it is in, Accept returns it.
	l.mu.Lock()
	l.admitted.Push(p)
	l.mu.Unlock()
	p.session.Admit(now)
}

func (p *peer) leave() {
	if p.holds.Add(-1) == 0 {
		p.listener.gate.Leave()
	}
}

// onSessionChange releases what the peer no longer needs in its session's present phase.
func (p *peer) onSessionChange(done bool) {
	l := p.listener
	if p.welcome != nil && p.session.Authenticated() {
		p.welcome = nil
	}
	if p.cancel != nil && (p.admitted || p.session.Ended()) {
		p.cancel()
		p.cancel = nil
	}
	if p.joining && (p.admitted || done) {
		p.joining = false
		l.mu.Lock()
		l.handshakes.leave(p.exchange.from.Addr())
		l.mu.Unlock()
	}
	if p.admitted && p.session.Ended() {
		p.admitted = false
		p.leave()
	}
	if !done {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	counters.Add(&l.past, p.session.Stats())
	last := len(l.peers) - 1
	l.peers[p.index], l.peers[last].index = l.peers[last], p.index
	l.peers[last], l.peers = nil, l.peers[:last]
	delete(l.byID, p.id)
	delete(l.byHello, p.exchange.offer)
}
