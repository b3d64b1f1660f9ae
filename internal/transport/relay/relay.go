// Package relay is the STUN and TURN server that a directory embeds, and the source of the credentials
// for it and for other TURN servers.
//
// The embedded server has one port. Its relayed addresses are not sockets: they are names from a
// reserved range, which have a meaning only within one game. A datagram passes from one member's
// allocation to another's in memory, so there is no way to make the server send it anywhere else.
package relay

import (
	"cmp"
	"crypto/fips140"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/pion/stun/v4"
)

const (
	minSecret             = 16
	defaultMaxAllocations = 16384
	defaultRate           = 1 << 20
	defaultTotalRate      = 64 << 20
	minRate               = 10_000
)

// Config sets up a Relay. The zero value embeds no server and names none.
type Config struct {
	// Listen is the address of the embedded server, for both UDP and TCP. If it is empty, none runs.
	Listen string

	// Public lists where players reach the embedded servers of all replicas of a directory, each as
	// "host:port", or as "host" with Listen's port. If it is empty, players use the host at which they
	// reached the directory.
	Public []string

	// Secret signs the embedded server's credentials. It has 16 or more characters, and is the same on
	// all replicas and after a restart.
	Secret string

	// Servers lists the URLs of other STUN and TURN servers. Those with the same host are taken to be
	// ways to reach one server.
	Servers []string

	// ServerSecret is the secret that those TURN servers share, which coturn calls static-auth-secret.
	ServerSecret string

	// MaxAllocations caps the embedded server's allocations. A member holds one. Zero means 16,384.
	MaxAllocations int

	// Rate is how many bytes a second one member may send through it. Zero means 1 MiB.
	Rate int

	// TotalRate is how many bytes a second it relays in all. Zero means 64 MiB.
	TotalRate int

	// Conn, unless nil, is used in place of Listen, without TCP. It is for tests on a virtual network.
	Conn net.PacketConn
}

// Relay is a directory's STUN and TURN servers. It is safe for concurrent use.
type Relay struct {
	config   Config
	key      string     // made from the Secret
	embedded *server    // nil if there is none
	public   []string   // each as host:port
	others   [][]string // the URLs of each server
}

// Open checks the config, and starts the embedded server if there is one.
func Open(config Config) (*Relay, error) {
	r := &Relay{config: config}
	if err := r.open(); err != nil {
		return nil, errors.Join(fmt.Errorf("relay: %w", err), r.Close())
	}
	return r, nil
}

func (r *Relay) open() (err error) {
	c := r.config
	embeds := c.Listen != "" || c.Conn != nil
	switch {
	case (embeds || c.ServerSecret != "") && fips140.Enforced():
		return errors.New("TURN needs MD5 and SHA-1, which GODEBUG=fips140=only forbids")
	case embeds && len(c.Secret) < minSecret:
		return fmt.Errorf("the secret has %d characters, and needs at least %d", len(c.Secret), minSecret)
	case !embeds && len(c.Public) > 0:
		return errors.New("it has a public address, but no address to listen on")
	case c.MaxAllocations < 0:
		return fmt.Errorf("the number of allocations cannot be %d", c.MaxAllocations)
	case c.Rate != 0 && c.Rate < minRate:
		return fmt.Errorf("a rate of %d bytes a second is below the least, %d", c.Rate, minRate)
	case c.TotalRate != 0 && c.TotalRate < minRate:
		return fmt.Errorf("a total rate of %d bytes a second is below the least, %d", c.TotalRate, minRate)
	}
	r.key, err = stretch(c.Secret)
	if err != nil {
		return err
	}
	r.others, err = groupByHost(c.Servers, c.ServerSecret != "")
	if err != nil || !embeds {
		return err
	}
	r.embedded, err = listen(c, r.key, newSwitchboard(c))
	if err != nil {
		return err
	}
	for _, public := range c.Public {
		host, port := splitHost(strings.TrimSpace(public))
		address := net.JoinHostPort(host, cmp.Or(port, r.port()))
		ip, _ := netip.ParseAddr(host)
		if _, err := ParseURL("turn:" + address); err != nil || ip.IsUnspecified() {
			return fmt.Errorf("%q is not a public address such as relay.example.com:3478", public)
		}
		r.public = append(r.public, address)
	}
	return nil
}

// groupByHost checks URLs, and gathers those of each host.
func groupByHost(urls []string, hasSecret bool) ([][]string, error) {
	var groups [][]string
	index := map[string]int{}
	for _, text := range urls {
		u, err := ParseURL(text)
		if err != nil {
			return nil, err
		}
		if u.Scheme != stun.SchemeTypeSTUN && !hasSecret {
			return nil, fmt.Errorf("the TURN server %s needs its shared secret", u)
		}
		i, known := index[u.Host]
		if !known {
			i, index[u.Host] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], u.String())
		if len(groups[i]) > MaxURLs {
			return nil, fmt.Errorf("the server %s has more than %d URLs", u.Host, MaxURLs)
		}
	}
	return groups, nil
}

// splitHost splits an address whose port may be missing.
func splitHost(address string) (host, port string) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), ""
	}
	return host, port
}

func (r *Relay) port() string { return strconv.Itoa(int(r.Addr().Port())) }

// Addr returns the address on which the embedded server listens. It is zero if there is none.
func (r *Relay) Addr() netip.AddrPort {
	if r.embedded == nil {
		return netip.AddrPort{}
	}
	return r.embedded.addr
}

// Close stops the embedded server, and ends its allocations.
func (r *Relay) Close() error {
	if r.embedded == nil {
		return nil
	}
	return r.embedded.close()
}
