package traverse

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	stepInterval = 100 * time.Millisecond

	// signalGap is the least time between two signals to a member, so that changes go together.
	// An acknowledgement waits ackDelay for a change to go with.
	signalGap   = 60 * time.Millisecond
	ackDelay    = 400 * time.Millisecond
	firstResend = time.Second
	lastResend  = 8 * time.Second

	// A member can make this one ping a new relayed address this often, after the first few.
	newAddressInterval = 10 * time.Second
)

// peer keeps the path to one other member. Its goroutine makes and ends the routes, and sends the signals.
type peer struct {
	node    *Node
	id      uint32
	ctx     context.Context
	stop    context.CancelFunc
	woken   chan struct{}
	current atomic.Pointer[route] // nil if nothing may be sent

	mu      sync.Mutex
	remote  signal    // the newest; its Seq is zero until one has come
	invalid error     // why the last signal was refused
	seen    uint64    // the newest of this end's Seq that the member has
	ackDue  time.Time // zero if no acknowledgement is owed
	routes  []*route  // in order of preference
	path    Path
	changed chan struct{}

	// These belong to the goroutine.
	local        signal
	sent         time.Time
	sentSeq      uint64
	resend       time.Duration
	search       search
	relayed      []*route
	targets      []netip.AddrPort // the member's relayed addresses that may be pinged
	newAddresses *rate.Limiter
}

func newPeer(n *Node, id uint32) *peer {
	p := &peer{
		node: n, id: id, woken: make(chan struct{}, 1), changed: make(chan struct{}),
		newAddresses: rate.NewLimiter(rate.Every(newAddressInterval), 2*maxRelayed),
	}
	p.search = newSearch(p)
	p.ctx, p.stop = context.WithCancel(n.ctx)
	return p
}

func (p *peer) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

func (p *peer) run() {
	defer p.end()
	timer := time.NewTimer(stepInterval)
	defer timer.Stop()
	for {
		timer.Reset(p.step(time.Now()))
		select {
		case <-timer.C:
		case <-p.woken:
		case <-p.ctx.Done():
			return
		}
	}
}

func (p *peer) end() {
	p.mu.Lock()
	p.routes = nil
	p.choose(time.Now())
	p.announce()
	p.mu.Unlock()
	p.search.close()
	for _, r := range p.relayed {
		r.close()
	}
}

// step does what is due, and returns the time until the next step.
func (p *peer) step(now time.Time) time.Duration {
	p.mu.Lock()
	remote, path := p.remote, p.path
	p.mu.Unlock()
	config := p.node.config
	local := description{RelayOnly: config.RelayOnly, SameMachine: config.SameMachine && !config.RelayOnly}

	allocations, _ := p.node.allocations()
	for _, a := range allocations {
		if !slices.Contains(local.Relayed, a.addr) {
			local.Relayed = append(local.Relayed, a.addr)
		}
	}
	p.updateRelayed(now, allocations, remote.Relayed)
	// A member that hides its own addresses is not told this one's.
	if remote.Seq != 0 && !remote.RelayOnly && !config.RelayOnly {
		local.ICE = p.search.step(now, remote.ICE, local.SameMachine && remote.SameMachine, path)
	}

	p.mu.Lock()
	p.routes = append(p.search.appendRoute(p.routes[:0]), p.relayed...)
	p.choose(now)
	standby := false
	for _, r := range p.routes {
		r.probe(now, standby)
		// The routes after a live one are tried as soon as it misses a ping, to be ready if it goes silent.
		standby = standby || r.isLive(now) && r.unanswered <= 1
	}
	p.mu.Unlock()
	return p.describe(now, local)
}

// updateRelayed keeps one route from each allocation to each of the member's addresses that it may reach.
func (p *peer) updateRelayed(now time.Time, allocations []*allocation, addresses []netip.AddrPort) {
	var targets []netip.AddrPort
	for _, addr := range addresses {
		if !slices.Contains(targets, addr) && (slices.Contains(p.targets, addr) || p.newAddresses.AllowN(now, 1)) {
			targets = append(targets, addr)
		}
	}
	var routes []*route
	for _, a := range allocations {
		for _, addr := range targets {
			if i := slices.IndexFunc(p.relayed, func(r *route) bool { return r.via == a && r.addr == addr }); i >= 0 {
				routes = append(routes, p.relayed[i])
			} else if mayRelay(a.addr, addr) {
				routes = append(routes, a.newRoute(p, addr))
			}
		}
	}
	for _, r := range p.relayed {
		if !slices.Contains(routes, r) {
			r.close()
		}
	}
	p.targets, p.relayed = targets, routes
}

// choose picks the route for data. The lock must be held.
func (p *peer) choose(now time.Time) {
	var chosen *route
	path := None
	for _, r := range p.routes {
		if r.isLive(now) {
			chosen, path = r, Relayed
			if r.via == nil {
				path = Direct
			}
			break
		}
		if r.consents(now) && (chosen == nil || r.heard.age(now) < chosen.heard.age(now)) {
			chosen = r
		}
	}
	p.current.Store(chosen)
	if path != p.path {
		p.path = path
		p.announce()
	}
}

func (p *peer) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *peer) relayedRoute(via *allocation, addr netip.AddrPort) *route {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.routes, func(r *route) bool { return r.via == via && r.addr == addr }); i >= 0 {
		return p.routes[i]
	}
	return nil
}

// describe sends a signal if the member lacks this description or wants an acknowledgement. It returns
// the time until it is next needed.
func (p *peer) describe(now time.Time, local description) time.Duration {
	if p.local.Seq == 0 || !reflect.DeepEqual(local, p.local.description) {
		p.local = signal{Version: version, Seq: p.node.nextSeq(), description: local}
	}
	p.mu.Lock()
	s := p.local
	s.Seen, s.WantAck = p.remote.Seq, p.seen != s.Seq
	fresh, waited := s.Seq != p.sentSeq || !p.ackDue.IsZero() && !now.Before(p.ackDue), now.Sub(p.sent)
	due := fresh && waited >= signalGap || s.WantAck && waited >= p.resend
	if due {
		p.ackDue = time.Time{}
	}
	p.mu.Unlock()
	switch {
	case due:
		p.resend = min(2*p.resend, lastResend)
		if fresh {
			p.resend = firstResend
		}
		p.sent, p.sentSeq = now, s.Seq
		p.node.config.Signal(p.id, s.encode())
	case fresh:
		return signalGap - waited
	}
	return stepInterval
}

func (p *peer) handleSignal(s signal, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.invalid = err
	if err != nil || s.Seq < p.remote.Seq {
		return
	}
	if s.Seq > p.remote.Seq {
		p.remote, p.seen = s, 0 // a member that has started again has seen nothing
	}
	p.seen = max(p.seen, s.Seen)
	if s.Seen == 0 {
		p.ackDue = time.Now() // the member may have dropped all signals until it added this one
	} else if s.WantAck && p.ackDue.IsZero() {
		p.ackDue = time.Now().Add(ackDelay)
	}
	p.wake()
}

func (p *peer) status() (Path, <-chan struct{}, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return None, nil, ErrNotMember
	}
	if p.path != None {
		return p.path, p.changed, nil
	}
	return None, p.changed, p.diagnose()
}

// diagnose says why there is no path. The lock must be held.
func (p *peer) diagnose() error {
	_, relayErr := p.node.allocations()
	switch {
	case p.invalid != nil:
		return p.invalid
	case p.remote.Seq == 0:
		return ErrNoAnswer
	case errors.Is(relayErr, ErrNoRelay):
		return fmt.Errorf("%w: %w", ErrNoPath, relayErr)
	case relayErr != nil:
		return relayErr
	case len(p.remote.Relayed) == 0:
		return fmt.Errorf("%w, who cannot use the relay", ErrNoPath)
	}
	return fmt.Errorf("%w, who does not answer through the relay", ErrNoPath)
}
