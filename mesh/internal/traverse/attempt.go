package traverse

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/ice/v4"

	"github.com/reckon/reckon/internal/transport/relay"
)

const (
	// checksOfPair is how many checks go from one socket to one candidate, at five a second.
	checksOfPair = 20

	// mappedWait gives a route within a LAN the time to win over one through its router.
	mappedWait = 100 * time.Millisecond
)

// attempt is one ICE session with a member. Its agent has host and server-reflexive candidates, and
// none on a relay. It belongs to the peer's goroutine.
type attempt struct {
	peer      *peer
	agent     *ice.Agent
	loopback  bool
	started   time.Time
	answered  time.Time
	remote    offer // with the candidates that the agent has been given
	route     *route
	connected atomic.Bool

	mu    sync.Mutex
	local offer
}

func startAttempt(p *peer, id uint64, loopback bool) (*attempt, error) {
	allowed := func(ip net.IP) bool {
		addr, _ := netip.AddrFromSlice(ip)
		return mayCheck(addr.Unmap(), loopback)
	}
	system := p.node.network(p.ctx)
	if machine, ok := system.(realNet); ok {
		if err := machine.UpdateInterfaces(); err != nil {
			return nil, err
		}
	}
	options := []ice.AgentOption{
		ice.WithNet(system),
		ice.WithLoggerFactory(relay.Silent),
		ice.WithMulticastDNSMode(ice.MulticastDNSModeDisabled),
		ice.WithNetworkTypes([]ice.NetworkType{ice.NetworkTypeUDP4, ice.NetworkTypeUDP6}),
		ice.WithCandidateTypes([]ice.CandidateType{ice.CandidateTypeHost, ice.CandidateTypeServerReflexive}),
		ice.WithRemoteIPFilter(allowed),
		ice.WithMaxBindingRequests(checksOfPair - 1),
		ice.WithSrflxAcceptanceMinWait(mappedWait),
		ice.WithPrflxAcceptanceMinWait(mappedWait),
		ice.WithFailedTimeout(0), // search decides when to give up
	}
	if loopback {
		options = append(options, ice.WithIncludeLoopback(), ice.WithIPFilter(allowed))
	} else {
		options = append(options, ice.WithUrls(p.node.stunServers()))
	}
	agent, err := ice.NewAgentWithOptions(options...)
	if err != nil {
		return nil, err
	}
	a := &attempt{peer: p, agent: agent, loopback: loopback, started: time.Now(), local: offer{Attempt: id}}
	a.local.Ufrag, a.local.Password, err = agent.GetLocalUserCredentials()
	err = errors.Join(err, agent.OnCandidate(a.addLocal), agent.OnConnectionStateChange(a.stateChanged), agent.GatherCandidates())
	if err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *attempt) addLocal(c ice.Candidate) {
	if c == nil {
		return
	}
	ip, _ := netip.ParseAddr(c.Address())
	addr := netip.AddrPortFrom(ip.Unmap(), uint16(c.Port()))
	a.mu.Lock()
	defer a.mu.Unlock()
	list, limit := &a.local.Hosts, maxHosts
	if c.Type() != ice.CandidateTypeHost {
		list, limit = &a.local.Mapped, maxMapped
	}
	if len(*list) < limit && !isMalformed(addr) && isCandidate(addr, a.loopback) {
		*list = append(*list, addr)
		a.peer.wake()
	}
}

func (a *attempt) stateChanged(state ice.ConnectionState) {
	if state == ice.ConnectionStateConnected {
		a.connected.Store(true)
		a.peer.wake()
	}
}

func (a *attempt) offer() offer {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.local
}

// accept starts the checks once the member has answered this attempt, and adds its new candidates.
func (a *attempt) accept(now time.Time, remote offer, controls bool) {
	if remote.Attempt != a.offer().Attempt {
		return
	}
	if a.route == nil {
		start := a.agent.StartAccept
		if controls {
			start = a.agent.StartDial
		}
		conn, err := start(remote.Ufrag, remote.Password)
		if err != nil {
			return
		}
		a.answered, a.route = now, a.newRoute(conn)
	}
	for _, addr := range a.unknown(&a.remote.Hosts, remote.Hosts, maxHosts) {
		a.addRemote(ice.NewCandidateHost(&ice.CandidateHostConfig{
			Network: "udp", Address: addr.Addr().String(), Port: int(addr.Port()), Component: ice.ComponentRTP,
		}))
	}
	for _, addr := range a.unknown(&a.remote.Mapped, remote.Mapped, maxMapped) {
		a.addRemote(ice.NewCandidateServerReflexive(&ice.CandidateServerReflexiveConfig{
			Network: "udp", Address: addr.Addr().String(), Port: int(addr.Port()), Component: ice.ComponentRTP,
		}))
	}
}

// unknown adds to known the offered addresses that may be checked, and returns them. The limit holds for
// the whole attempt, however many signals come.
func (a *attempt) unknown(known *[]netip.AddrPort, offered []netip.AddrPort, limit int) []netip.AddrPort {
	before := len(*known)
	for _, addr := range offered {
		if len(*known) < limit && isCandidate(addr, a.loopback) && !slices.Contains(*known, addr) {
			*known = append(*known, addr)
		}
	}
	return (*known)[before:]
}

func (a *attempt) addRemote(c ice.Candidate, err error) {
	if err == nil {
		_ = a.agent.AddRemoteCandidate(c) // fails only for a name
	}
}

func (a *attempt) newRoute(conn *ice.Conn) *route {
	r := newRoute(a.peer)
	r.send = func(datagram []byte) {
		if a.connected.Load() {
			_, _ = conn.Write(datagram) // one that cannot be sent is lost
		}
	}
	a.peer.node.running.Go(func() {
		buf := make([]byte, 1+maxDatagram)
		for {
			n, err := conn.Read(buf)
			if err == nil {
				r.receive(buf[:n])
			} else if !errors.Is(err, io.ErrShortBuffer) {
				return
			}
		}
	})
	return r
}

func (a *attempt) hasExpired(now time.Time) bool {
	if a.route == nil {
		return now.Sub(a.started) > answerLimit
	}
	return now.Sub(a.answered) > checkLimit
}

// close does not wait, since the agent may be resolving a name. A nil attempt has nothing to close.
func (a *attempt) close() {
	if a != nil {
		a.peer.node.running.Go(func() { a.agent.Close() })
	}
}
