package udp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/transport"
)

// attemptDelay is how long one address has to itself before the next is tried too, as in RFC 8305.
const attemptDelay = 250 * time.Millisecond

// Dial connects from a socket of its own, and waits to be admitted. A refusal matches one of package
// transport's errors. The context bounds the wait, not the connection.
//
// addr is "host:port", or "udp://host:port#key" to pin the server's key. It may list several
// "host:port" of one server, with commas between. Each address of each is tried, a quarter of a
// second after the last, and the credential goes only to the first that answers with the right key.
func Dial(ctx context.Context, addr string, config DialConfig) (transport.Conn, error) {
	return dialer{net.DefaultResolver.LookupNetIP, bindFor}.dial(ctx, addr, config)
}

// dialer is what Dial needs of the system.
type dialer struct {
	lookup lookupFunc
	bind   func(server netip.Addr) (transport.Socket, error)
}

func bindFor(server netip.Addr) (transport.Socket, error) {
	if server.IsLoopback() {
		return Bind(netip.AddrPortFrom(loopback(server), 0).String())
	}
	return Bind(":0")
}

func (d dialer) dial(ctx context.Context, addr string, config DialConfig) (_ transport.Conn, err error) {
	hosts, key, err := parseURL(addr)
	defer func() {
		if err != nil {
			err = fmt.Errorf("dial %s: %w", hosts, err)
		}
	}()
	if err != nil {
		return nil, err
	}
	if key != (PublicKey{}) {
		if config.ServerKey != (PublicKey{}) && config.ServerKey != key {
			return nil, errors.New("the address has one key, and ServerKey is another")
		}
		config.ServerKey = key
	}
	servers, err := resolve(ctx, d.lookup, hosts)
	if err != nil {
		return nil, err
	}
	refusal := config.check(servers[0])
	servers = slices.DeleteFunc(servers, func(server netip.AddrPort) bool { return config.check(server) != nil })
	if len(servers) == 0 {
		return nil, refusal
	}
	return d.race(ctx, servers, config)
}

// race starts a handshake with each address in turn, and returns the outcome of the first to finish
// with an acceptable key. The next starts early if one fails.
func (d dialer) race(ctx context.Context, servers []netip.AddrPort, config DialConfig) (transport.Conn, error) {
	r := newRace(len(servers))
	var running []*client
	defer func() {
		for _, c := range running {
			c.Close(nil)
		}
	}()
	var failure error // the one that says most
	next := time.NewTimer(0)
	defer next.Stop()
	for len(servers) > 0 || len(running) > 0 {
		var err error
		select {
		case <-next.C:
			if len(servers) == 0 || r.winner.Load() != nil {
				continue
			}
			var socket transport.Socket
			socket, err = d.bind(servers[0].Addr())
			if err == nil {
				running = append(running, connect(socket, servers[0], config, cipherFor(socket), r))
			}
			servers = servers[1:]
			next.Reset(attemptDelay)
		case o := <-r.outcomes:
			running = slices.DeleteFunc(running, func(c *client) bool { return c == o.client })
			if o.err == nil {
				return o.client, nil
			} else if o.client == r.winner.Load() {
				return nil, o.err
			}
			err = o.err
		case <-ctx.Done():
			return nil, errors.Join(reasonOf(ctx), failure)
		}
		if err != nil && !errors.Is(err, errLostRace) {
			next.Reset(0)
			if failure == nil || errors.Is(failure, transport.ErrTimeout) {
				failure = err
			}
		}
	}
	return nil, failure
}

func reasonOf(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w: %w", transport.ErrTimeout, ctx.Err())
	}
	return ctx.Err()
}

var errLostRace = fmt.Errorf("%w: another address answered first", transport.ErrClosed)

// race is shared by the clients of one Dial. Only its winner presents the credential, which may be
// good for one use.
type race struct {
	winner   atomic.Pointer[client]
	outcomes chan outcome // with room for that of every client
}

// outcome says that a client was admitted, or why not.
type outcome struct {
	client *client
	err    error
}

func newRace(clients int) *race { return &race{outcomes: make(chan outcome, clients)} }
