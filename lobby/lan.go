package lobby

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/reckon/reckon/lobby/internal/wire"
)

const (
	defaultLAN  = ":7776"
	defaultWait = time.Second
	probeRounds = 3 // Wi-Fi does not resend a broadcast
	maxFound    = 4096
)

// LAN says where on a local network to look for servers. The zero value uses UDP port 7776, on every IPv4
// network that this machine is on. Anyone on that network can answer, so trust a key that you learn this way
// only as far as you trust the network.
type LAN struct {
	// Addr is ":port" for every network, or "ip:port" for one broadcast address or one host. With a loopback
	// address, nothing leaves this machine, and nothing from outside is received.
	Addr string
	// Wait is how long List listens for answers. The default is one second.
	Wait time.Duration
}

// List broadcasts a query, and yields each server that matches the filter, once, as its answer arrives. If
// there is an error, it is yielded last. To join a server, dial its [Server.URL].
func (n LAN) List(ctx context.Context, f Filter) iter.Seq2[Server, error] {
	return func(yield func(Server, error) bool) {
		if err := n.list(ctx, wire.Filter(f), yield); err != nil {
			yield(Server{}, fmt.Errorf("lobby: probe: %w", cmp.Or(ctx.Err(), err)))
		}
	}
}

func (n LAN) list(ctx context.Context, f wire.Filter, yield func(Server, error) bool) error {
	if err := cmp.Or(f.Check(), ctx.Err()); err != nil {
		return err
	}
	if n.Wait < 0 {
		return fmt.Errorf("the wait of %v is negative", n.Wait)
	}
	addr, err := n.parse()
	if err != nil {
		return err
	}
	targets, err := targetsOf(addr)
	if err != nil {
		return err
	}
	local := &net.UDPAddr{}
	if addr.Addr().IsLoopback() {
		local.IP = net.IPv4(127, 0, 0, 1)
	}
	socket, err := net.ListenUDP("udp4", local)
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()

	s := search{socket: socket, filter: f, seen: map[serverIdentity]bool{}}
	rand.Read(s.nonce[:])
	for range probeRounds {
		if err := s.probe(targets); err != nil {
			return err
		}
		// Only time spent listening counts towards Wait, so that a caller whose loop is slow misses no
		// answer.
		for left := cmp.Or(n.Wait, defaultWait) / probeRounds; left > 0; {
			start := time.Now()
			server, ok, err := s.next(start.Add(left))
			left -= time.Since(start)
			if err != nil || (ok && !yield(fromWire(server), nil)) {
				return err
			}
		}
	}
	return nil
}

func (n LAN) parse() (netip.AddrPort, error) {
	text := cmp.Or(n.Addr, defaultLAN)
	if strings.HasPrefix(text, ":") {
		text = "0.0.0.0" + text
	}
	addr, err := netip.ParseAddrPort(text)
	if err != nil || !addr.Addr().Is4() || addr.Addr().IsMulticast() || addr.Port() == 0 {
		return addr, fmt.Errorf("%q is not \":port\", or an IPv4 host or broadcast address with a port", n.Addr)
	}
	return addr, nil
}

// targetsOf returns the addresses to probe. It uses each network's own broadcast address, because
// 255.255.255.255 reaches only the network with the default route.
func targetsOf(addr netip.AddrPort) (targets []netip.AddrPort, err error) {
	if !addr.Addr().IsUnspecified() {
		return []netip.AddrPort{addr}, nil
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 || i.Flags&(net.FlagBroadcast|net.FlagLoopback) == 0 {
			continue
		}
		addrs, _ := i.Addrs() // an interface that has just been removed has none
		for _, a := range addrs {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().Is4() {
				ip := prefix.Addr().As4()
				for b, mask := range net.CIDRMask(prefix.Bits(), 32) {
					ip[b] |= ^mask
				}
				targets = append(targets, netip.AddrPortFrom(netip.AddrFrom4(ip), addr.Port()))
			}
		}
	}
	if targets == nil {
		return nil, errors.New("this machine is on no IPv4 network")
	}
	return targets, nil
}

// search is one call of List.
type search struct {
	socket *net.UDPConn
	nonce  wire.Nonce
	filter wire.Filter
	seen   map[serverIdentity]bool
	buffer [wire.ProbeSize + 1]byte // the extra byte reveals a datagram that is too long
}

// serverIdentity identifies a server by what it says of itself, so that it is listed once even if it answers
// on several networks.
type serverIdentity struct {
	key  wire.Key
	addr string
}

// probe sends a probe to each target. It fails only if every send fails.
func (s *search) probe(targets []netip.AddrPort) error {
	var failures []error
	for _, to := range targets {
		if _, err := s.socket.WriteToUDPAddrPort(wire.Probe(s.nonce), to); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) < len(targets) {
		return nil
	}
	return failures[0]
}

// next reads one datagram, and reports whether it is from a new server that matches.
func (s *search) next(deadline time.Time) (wire.Server, bool, error) {
	if err := s.socket.SetReadDeadline(deadline); err != nil {
		return wire.Server{}, false, err
	}
	n, from, err := s.socket.ReadFromUDPAddrPort(s.buffer[:])
	if errors.Is(err, net.ErrClosed) {
		return wire.Server{}, false, err
	} else if err != nil {
		pauseAfter(err)
		return wire.Server{}, false, nil
	}
	server, ok := wire.ParseAnswer(s.nonce, s.buffer[:n])
	id := serverIdentity{server.Key, server.Addr}
	if !ok || s.seen[id] || !server.Reachable(from.Addr()) || !s.filter.Matches(&server) {
		return wire.Server{}, false, nil
	}
	if len(s.seen) == maxFound {
		return wire.Server{}, false, fmt.Errorf("more than %d servers answered", maxFound)
	}
	s.seen[id] = true
	server.SeenFrom(from.Addr())
	return server, true, nil
}

// pauseAfter sleeps after a failed read, so that a read loop does not spin. Only a closed socket ends
// such a loop, because on Windows a read also fails for an earlier send that was not delivered, or for
// a datagram that was too long.
func pauseAfter(err error) {
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		time.Sleep(time.Millisecond)
	}
}
