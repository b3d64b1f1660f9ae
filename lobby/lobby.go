// Package lobby lets players find game servers. On a local network it uses a broadcast. On the internet it
// uses a directory, which is a web service that you run with "reckon lobby" or package lobby/directory.
//
// A server describes itself in a [Listing], and announces or registers that. A client calls [LAN.List] or
// [Directory.List], and dials one of the servers:
//
//	for server, err := range (lobby.LAN{}).List(ctx, lobby.Filter{Game: "space"}) {
//		...
//		client, err := replica.Dial(ctx, server.URL(), schema, replica.ClientConfig{})
//	}
//
// A directory can also give a player a ticket, which is a short-lived credential that admits the player to
// one server. docs/lobby.md is the manual.
package lobby

import (
	"errors"

	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport/udp"
)

// ErrNotListed means that a server is no longer in the directory that listed it.
var ErrNotListed = errors.New("the server is not listed")

// Server describes a game server. Its strings are UTF-8, without control characters, line breaks or marks
// that change the direction of text. So those that List yields are safe to print, but still need escaping in
// a web page.
type Server struct {
	Name       string `json:"name"`    // for people: 1 to 96 bytes
	Game       string `json:"game"`    // 1 to 32 bytes
	Version    string `json:"version"` // up to 32 bytes
	Players    int    `json:"players"`
	MaxPlayers int    `json:"max_players"` // zero for no limit

	// Tags holds whatever else the game wants to say, such as a map or a region. There can be up to 16 tags,
	// of 512 bytes in all. A name has up to 32 ASCII letters, digits, '.', '_' and '-'. A value has up to
	// 128 bytes.
	Tags map[string]string `json:"tags,omitempty"`

	// Addr is the "host:port" to dial. If a Listing gives no host, or a wildcard, clients get the address
	// from which the server's heartbeat or answer came.
	Addr string `json:"addr"`
	// AltAddr is a second "host:port" of the server, or empty. A directory sets it for a server that gives
	// no host, and has both IPv4 and IPv6. Addr is then the IPv4 address, and AltAddr the IPv6 one.
	AltAddr string `json:"alt_addr,omitempty"`
	// Key is the server's public key. Clients pin it, so that nobody else can pose as the server.
	Key udp.PublicKey `json:"key"`
}

// URL returns the server's addresses and its key as one string, which udp.Dial and replica.Dial accept.
func (s Server) URL() string {
	hosts := s.Addr
	if s.AltAddr != "" {
		hosts += "," + s.AltAddr
	}
	return "udp://" + hosts + "#" + s.Key.String()
}

// Filter picks the servers that match in every field that is set. The zero value picks all.
type Filter struct {
	Game    string
	Version string
	Name    string            // a part of the name, in any letter case
	Tags    map[string]string // each is present, with this value
	NotFull bool
}

func (s Server) toWire() wire.Server {
	return wire.Server{
		Name: s.Name, Game: s.Game, Version: s.Version, Players: s.Players, MaxPlayers: s.MaxPlayers,
		Tags: s.Tags, Addr: s.Addr, AltAddr: s.AltAddr, Key: wire.Key(s.Key),
	}
}

func fromWire(s wire.Server) Server {
	return Server{
		Name: s.Name, Game: s.Game, Version: s.Version, Players: s.Players, MaxPlayers: s.MaxPlayers,
		Tags: s.Tags, Addr: s.Addr, AltAddr: s.AltAddr, Key: udp.PublicKey(s.Key),
	}
}
