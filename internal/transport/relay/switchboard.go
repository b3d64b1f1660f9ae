package relay

import (
	"cmp"
	"errors"
	"hash/maphash"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pion/turn/v5"
	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/ipaddr"
)

const (
	allocationsOfMember = 2 // so that it can make a new one before it gives up the old
	allocationsOfSite   = 256
	peersOfAllocation   = 128
	ratesOfSite         = 8  // how many members' rates one site gets
	datagramOverhead    = 64 // bytes charged for each datagram, so that small ones are not free

	// An allocation's requests have a limit of their own, so that nobody can use it up by forging
	// requests from another port of the same address.
	allocationRequests, allocationRequestBurst = 20, 200
	siteRequests                               = 1000 // in one second
	requestCounters                            = 1 << 14

	idleLimit     = time.Minute
	sweepInterval = 5 * time.Second
)

// client is the other end of a TURN session.
type client struct {
	addr netip.AddrPort
	tcp  bool
}

func clientAt(addr net.Addr) (c client) {
	switch addr := addr.(type) {
	case *net.UDPAddr:
		c = client{addr: addr.AddrPort()}
	case *net.TCPAddr:
		c = client{addr: addr.AddrPort(), tcp: true}
	}
	c.addr = netip.AddrPortFrom(c.addr.Addr().Unmap(), c.addr.Port())
	return c
}

func (c client) site() netip.Prefix { return ipaddr.Subscriber(c.addr.Addr()) }

// site is what the clients of one IP address, or one public IPv6 /64, use together.
type site struct {
	allocations, streams int
	bytes                *rate.Limiter
	share                rate.Limiter // its equal part of the server's total
}

type memberKey struct {
	game string
	addr netip.AddrPort
}

type member struct {
	game        string
	allocations []*allocation // oldest first
	bytes       *rate.Limiter
}

// receiver returns the newest allocation that has sent something, or else the newest. A member thus
// moves to a new one only when that is ready.
func (m *member) receiver() *allocation {
	for _, a := range slices.Backward(m.allocations) {
		if a.hasSent {
			return a
		}
	}
	if len(m.allocations) == 0 {
		return nil
	}
	return m.allocations[len(m.allocations)-1]
}

// switchboard makes allocations, passes datagrams between those of one game, and keeps the quotas.
// Pion calls it with locks held, so it never calls pion.
type switchboard struct {
	maxAllocations, rate int
	seed                 maphash.Seed

	mu          sync.Mutex
	bytes       *rate.Limiter // of all sites
	members     map[memberKey]*member
	sites       map[netip.Prefix]*site
	allocations map[net.Addr]*allocation // by the identity of addr, which pion hands back
	byClient    map[client]*allocation
	streams     map[client]*stream
	second      int64
	requests    [requestCounters]uint16 // in that second, by a hash of the site
	closed      bool
}

func newSwitchboard(c Config) *switchboard {
	total := cmp.Or(c.TotalRate, defaultTotalRate)
	return &switchboard{
		maxAllocations: cmp.Or(c.MaxAllocations, defaultMaxAllocations), rate: cmp.Or(c.Rate, defaultRate),
		seed: maphash.MakeSeed(), bytes: rate.NewLimiter(rate.Limit(total), total),
		members: map[memberKey]*member{}, sites: map[netip.Prefix]*site{}, allocations: map[net.Addr]*allocation{},
		byClient: map[client]*allocation{}, streams: map[client]*stream{},
	}
}

func (b *switchboard) siteOf(c client) *site {
	s := b.sites[c.site()]
	if s == nil {
		s = &site{bytes: rate.NewLimiter(rate.Limit(b.rate)*ratesOfSite, b.rate*ratesOfSite)}
		b.sites[c.site()] = s
	}
	return s
}

// admit reports whether a message from a client is to be handled. Data is charged later, by route.
func (b *switchboard) admit(c client, message []byte) bool {
	const sendIndication = "\x00\x16"
	isData := isChannelData(message) || len(message) >= stunHeader && string(message[:2]) == sendIndication
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.byClient[c]; a != nil {
		return isData || a.requests.Allow()
	}
	if isData {
		return false
	}
	if second := time.Now().Unix(); second != b.second {
		b.second = second
		clear(b.requests[:])
	}
	count := &b.requests[maphash.Comparable(b.seed, c.site())%requestCounters]
	if *count == siteRequests {
		return false
	}
	*count++
	return true
}

func (b *switchboard) hasRoom(addr net.Addr) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.sites[clientAt(addr).site()]
	return len(b.allocations) < b.maxAllocations && (s == nil || s.allocations < allocationsOfSite)
}

// AllocatePacketConn makes an allocation for an authenticated user.
func (b *switchboard) AllocatePacketConn(request turn.AllocateListenerConfig) (net.PacketConn, net.Addr, error) {
	u, ok := parseUser(request.UserID)
	if !ok || request.Network != "udp4" || request.RequestedPort != 0 {
		return nil, nil, errors.ErrUnsupported
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || len(b.allocations) >= b.maxAllocations {
		return nil, nil, errors.New("no room")
	}
	key := memberKey{u.game, addressOf(u.member)}
	m := b.members[key]
	if m == nil {
		m = &member{game: u.game, bytes: rate.NewLimiter(rate.Limit(b.rate), b.rate)}
		b.members[key] = m
	}
	if len(m.allocations) == allocationsOfMember {
		receiver := m.receiver()
		b.remove(m.allocations[slices.IndexFunc(m.allocations, func(a *allocation) bool { return a != receiver })])
	}
	a := &allocation{
		board: b, member: m, addr: net.UDPAddrFromAddrPort(key.addr), end: u.expiry.Add(allocationLife),
		inbox: make(chan datagram, inboxSize), closed: make(chan struct{}),
		requests: rate.NewLimiter(allocationRequests, allocationRequestBurst), lastUsed: time.Now(),
	}
	m.allocations = append(m.allocations, a)
	b.allocations[a.addr] = a
	return a, a.addr, nil
}

// AllocateListener refuses to relay TCP.
func (b *switchboard) AllocateListener(turn.AllocateListenerConfig) (net.Listener, net.Addr, error) {
	return nil, nil, errors.ErrUnsupported
}

// AllocateConn refuses to relay TCP.
func (b *switchboard) AllocateConn(turn.AllocateConnConfig) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}

// Validate is part of turn.RelayAddressGenerator.
func (b *switchboard) Validate() error { return nil }

func (b *switchboard) events() turn.EventHandler {
	return turn.EventHandler{
		OnAllocationCreated: func(from, _ net.Addr, _, _, _ string, addr net.Addr, _ int) { b.assign(addr, clientAt(from)) },
		OnPermissionCreated: func(_, _ net.Addr, _, _, _ string, addr net.Addr, _ net.IP) { b.countPeers(addr, 1) },
		OnPermissionDeleted: func(_, _ net.Addr, _, _, _ string, addr net.Addr, _ net.IP) { b.countPeers(addr, -1) },
		OnChannelCreated:    func(_, _ net.Addr, _, _, _ string, addr, _ net.Addr, _ uint16) { b.countPeers(addr, 1) },
		OnChannelDeleted:    func(_, _ net.Addr, _, _, _ string, addr, _ net.Addr, _ uint16) { b.countPeers(addr, -1) },
	}
}

// assign records whose a new allocation is.
func (b *switchboard) assign(addr net.Addr, c client) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.allocations[addr]
	if a == nil {
		return
	}
	s := b.siteOf(c)
	if s.allocations == allocationsOfSite { // another connection took the room that hasRoom saw
		b.remove(a)
		return
	}
	s.allocations++
	a.client, a.site, b.byClient[c] = c, s, a
	if s := b.streams[c]; s != nil {
		_ = s.SetReadDeadline(time.Time{}) // fails only if it is closed
	}
}

func (b *switchboard) countPeers(addr net.Addr, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if a := b.allocations[addr]; a != nil {
		a.peers += n
	}
}

// permit decides on a permission or a channel. The quota bounds pion's memory.
func (b *switchboard) permit(from net.Addr, peer net.IP) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	ip, _ := netip.AddrFromSlice(peer)
	a := b.byClient[clientAt(from)]
	return a != nil && a.peers < peersOfAllocation && Range.Contains(ip.Unmap())
}

// route charges an allocation for a datagram, and returns the one that is to receive it, or nil.
func (b *switchboard) route(from *allocation, to netip.AddrPort, size int) *allocation {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if from.site == nil || !from.member.bytes.AllowN(now, size+datagramOverhead) || !from.site.bytes.AllowN(now, size+datagramOverhead) {
		return nil
	}
	from.lastUsed, from.hasSent = now, true
	if m := b.members[memberKey{from.member.game, to}]; m != nil && b.chargeTotal(now, from.site, size+datagramOverhead) {
		return m.receiver()
	}
	return nil
}

// chargeTotal reports whether the server as a whole has room for a site's bytes. Half of the burst is kept
// for sites that are within an equal share, so that it is the heaviest that lose datagrams.
func (b *switchboard) chargeTotal(now time.Time, s *site, size int) bool {
	total := b.bytes.Burst()
	share := total / len(b.sites)
	s.share.SetLimitAt(now, rate.Limit(share))
	s.share.SetBurstAt(now, max(share/4, MaxFrame+datagramOverhead))
	return (s.share.AllowN(now, size) || b.bytes.TokensAt(now) >= float64(total/2)) && b.bytes.AllowN(now, size)
}

// remove ends an allocation, unless it has ended. The lock must be held.
func (b *switchboard) remove(a *allocation) {
	if b.allocations[a.addr] == nil {
		return
	}
	delete(b.allocations, a.addr)
	a.member.allocations = slices.DeleteFunc(a.member.allocations, func(other *allocation) bool { return other == a })
	close(a.closed)
	if a.site == nil {
		return
	}
	a.site.allocations--
	a.site = nil
	if b.byClient[a.client] == a {
		delete(b.byClient, a.client)
	}
	if s := b.streams[a.client]; s != nil {
		_ = s.SetReadDeadline(time.Now().Add(streamPatience)) // fails only if it is closed
	}
}

func (b *switchboard) addStream(s *stream) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed || len(b.streams) >= b.maxAllocations || b.streams[s.client] != nil {
		return false
	}
	site := b.siteOf(s.client)
	if site.streams == allocationsOfSite {
		return false
	}
	site.streams++
	b.streams[s.client] = s
	return true
}

func (b *switchboard) removeStream(s *stream) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.siteOf(s.client).streams--
	delete(b.streams, s.client)
}

// sweepUntil ends idle and old allocations. Once stop is closed, it closes the TCP connections.
func (b *switchboard) sweepUntil(stop <-chan struct{}) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			b.sweep(now)
		case <-stop:
			b.mu.Lock()
			defer b.mu.Unlock()
			b.closed = true
			for _, s := range b.streams {
				s.Conn.Close()
			}
			return
		}
	}
}

// sweep also forgets members and sites that hold nothing. To forget them sooner would let a client
// renew its burst of bytes by allocating again.
func (b *switchboard) sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.allocations {
		if now.Sub(a.lastUsed) > idleLimit || now.After(a.end) {
			b.remove(a)
		}
	}
	for key, m := range b.members {
		if len(m.allocations) == 0 {
			delete(b.members, key)
		}
	}
	for prefix, s := range b.sites {
		if s.allocations == 0 && s.streams == 0 {
			delete(b.sites, prefix)
		}
	}
}
