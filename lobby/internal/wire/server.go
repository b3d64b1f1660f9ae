// Package wire holds what game servers, clients and directories say to each other, and its limits.
package wire

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/proto/printable"
)

// Limits, in bytes where they are of text. Together they keep an answer within a probe's size.
const (
	maxName     = 96
	maxLabel    = 32 // a game, a version, or a tag's name
	maxAddr     = 255
	maxTags     = 16
	maxTagValue = 128
	maxTagBytes = 512 // of all names and values
	maxPlayers  = 1_000_000
)

// Key is a server's public key, which travels in hexadecimal.
type Key [32]byte

// MarshalText implements encoding.TextMarshaler.
func (k Key) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Key) UnmarshalText(text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	if err != nil || len(b) != len(k) {
		return errors.New("a key is 64 hexadecimal digits")
	}
	*k = Key(b)
	return nil
}

// Server is lobby.Server as it travels.
type Server struct {
	Name       string            `json:"name" msgpack:"name"`
	Game       string            `json:"game" msgpack:"game"`
	Version    string            `json:"version" msgpack:"version"`
	Players    int               `json:"players" msgpack:"players"`
	MaxPlayers int               `json:"max_players" msgpack:"max_players"`
	Tags       map[string]string `json:"tags,omitempty" msgpack:"tags"`
	Addr       string            `json:"addr" msgpack:"addr"`
	AltAddr    string            `json:"alt_addr,omitempty" msgpack:"-"` // a LAN has IPv4 alone
	Key        Key               `json:"key" msgpack:"key"`
}

// Check returns the first reason for which s cannot be listed.
func (s *Server) Check() error {
	switch {
	case s.Name == "":
		return errors.New("the server has no name")
	case s.Game == "":
		return errors.New("the server names no game")
	case s.Key == Key{}:
		return errors.New("the server has no key")
	case min(s.Players, s.MaxPlayers) < 0 || max(s.Players, s.MaxPlayers) > maxPlayers:
		return fmt.Errorf("%d players of %d is out of range: each is from 0 to %d", s.Players, s.MaxPlayers, maxPlayers)
	}
	if err := checkAddr(s.Addr); err != nil {
		return err
	}
	if s.AltAddr != "" {
		if err := checkAddr(s.AltAddr); err != nil {
			return err
		}
		if isWildcard(s.AltAddr) {
			return fmt.Errorf("the second address %q has no host", s.AltAddr)
		}
	}
	return checkTexts(s.Name, s.Game, s.Version, s.Tags)
}

// NeedsHost reports whether the server listens on every interface, and leaves it to others to say
// where that is.
func (s *Server) NeedsHost() bool { return isWildcard(s.Addr) }

func isWildcard(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, _ := netip.ParseAddr(host)
	return host == "" || ip.Unmap().IsUnspecified()
}

// SeenFrom fills in the host of a checked server that needs one. If one of others is of the family
// that source is not, the server gets both addresses, IPv4 first.
func (s *Server) SeenFrom(source netip.Addr, others ...netip.Addr) {
	if !s.NeedsHost() {
		return
	}
	_, port, _ := net.SplitHostPort(s.Addr)
	at := func(host netip.Addr) string { return net.JoinHostPort(host.Unmap().WithZone("").String(), port) }
	s.Addr = at(source)
	for _, other := range others {
		if source.IsValid() && other.IsValid() && other.Unmap().Is4() != source.Unmap().Is4() && s.AltAddr == "" {
			s.AltAddr = at(other)
			if other.Unmap().Is4() {
				s.Addr, s.AltAddr = s.AltAddr, s.Addr
			}
		}
	}
}

// Reachable reports whether the server's address means the same to the host at peer.
func (s *Server) Reachable(peer netip.Addr) bool {
	host, _, _ := net.SplitHostPort(s.Addr)
	ip, _ := netip.ParseAddr(host)
	return peer.IsLoopback() || (!ip.IsLoopback() && !strings.EqualFold(host, "localhost"))
}

func checkAddr(addr string) error {
	if err := printable.Check("the address", addr, maxAddr); err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(addr)
	if n, bad := strconv.ParseUint(port, 10, 16); err != nil || bad != nil || n == 0 {
		return fmt.Errorf("the address %q is not \"host:port\" or \":port\", with a port from 1 to 65535", addr)
	}
	if ip, err := netip.ParseAddr(host); (err != nil && !isWord(host)) || ip.Zone() != "" || ip.IsMulticast() {
		return fmt.Errorf("the address %q names no host that others can dial", addr)
	}
	return nil
}

func checkTexts(name, game, version string, tags map[string]string) error {
	for _, err := range []error{
		printable.Check("the name", name, maxName), printable.Check("the game", game, maxLabel), printable.Check("the version", version, maxLabel),
	} {
		if err != nil {
			return err
		}
	}
	if len(tags) > maxTags {
		return fmt.Errorf("there are %d tags, and the limit is %d", len(tags), maxTags)
	}
	total := 0
	for tag, value := range tags {
		if tag == "" || len(tag) > maxLabel || !isWord(tag) {
			return fmt.Errorf("the tag name %.40q is not 1 to %d of a-z, A-Z, 0-9, '.', '_' and '-'", tag, maxLabel)
		}
		if err := printable.Check("the tag "+tag, value, maxTagValue); err != nil {
			return err
		}
		total += len(tag) + len(value)
	}
	if total > maxTagBytes {
		return fmt.Errorf("the tags have %d bytes in all, and the limit is %d", total, maxTagBytes)
	}
	return nil
}

func isWord(text string) bool {
	return strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") == ""
}
