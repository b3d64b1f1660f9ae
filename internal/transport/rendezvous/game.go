// Package rendezvous is what the members of a game that players host say to their directory, and the
// rules by which it answers. A directory keeps one [Game] for each code, and passes signalling messages
// between its members.
//
// The rules are in [Apply], which does no I/O and reads no clock. [Service] serves them over HTTP, for
// package lobby/directory and for a host on a LAN.
package rendezvous

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/printable"
)

const (
	// MaxMembers is the most members of a game, its host included.
	MaxMembers = 16
	// MaxName is the most bytes in a member's name.
	MaxName = 96
	// RecordLife is how long a store keeps a Game that is not written again.
	RecordLife = 10 * time.Minute

	// MaxBanned is how many kicked identities a game remembers.
	MaxBanned = 64

	maxIdentity = 256
	maxSchema   = 128
	maxCount    = 1 << 52 // of revisions, terms and versions
)

// Key is a public key, a secret or a hash. It travels in hexadecimal.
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

// Hash returns what stands for a secret in a record that every member can read.
func (k Key) Hash() Key { return sha256.Sum256(k[:]) }

// Game is a directory's record of one game. Every member is sent all of it. It is a stored format.
type Game struct {
	// ID is the hash of a secret that only the host and its successors know. The code is derived from it.
	ID Key `json:"id"`
	Settings
	Revision   uint64   `json:"revision"` // rises with each change
	Members    []Member `json:"members"`  // by rising ID
	LastMember uint32   `json:"last_member"`
	Lineup     Lineup   `json:"lineup"`
	Banned     []string `json:"banned,omitempty"` // identities, oldest first
	Ended      bool     `json:"ended,omitempty"`
	Written    int64    `json:"written"` // in Unix seconds, by the directory's clock
}

// Settings are chosen by the first host.
type Settings struct {
	Protocol   int    `json:"protocol"` // of the messages between members
	Schema     string `json:"schema,omitempty"`
	MaxMembers int    `json:"max_members"`
	RelayOnly  bool   `json:"relay_only,omitempty"`
}

// Member is one process in a game.
type Member struct {
	ID       uint32 `json:"id"`
	Name     string `json:"name,omitempty"`
	Identity string `json:"identity"`
	// ListenKey is the key that others pin when they dial the member, and DialKey the Ed25519 key with
	// which it proves itself when it dials them.
	ListenKey Key `json:"listen_key"`
	DialKey   Key `json:"dial_key"`
	TokenHash Key `json:"token_hash"`
	// Shape is the same for members that can read each other's checkpoints, and zero for one that cannot host.
	Shape uint64 `json:"shape,string,omitempty"`
}

// Term names one member's time as the host.
type Term struct {
	// Grant rises each time that the directory replaces the host.
	Grant uint64 `json:"grant" msgpack:"grant"`
	// Handovers counts the hosts that have since passed the game on by themselves.
	Handovers uint64 `json:"handovers,omitempty" msgpack:"handovers,omitempty"`
}

// Compare orders terms by time.
func (t Term) Compare(other Term) int {
	return cmp.Or(cmp.Compare(t.Grant, other.Grant), cmp.Compare(t.Handovers, other.Handovers))
}

// Lineup says who hosts a game, and who may take it over.
type Lineup struct {
	Term       Term     `json:"term" msgpack:"term"`
	Version    uint64   `json:"version,omitempty" msgpack:"version,omitempty"` // counts the changes within the term
	Host       uint32   `json:"host" msgpack:"host"`
	Successors []uint32 `json:"successors,omitempty" msgpack:"successors,omitempty"`
	// Locked keeps new members out. It is here so that it passes from host to host.
	Locked bool `json:"locked,omitempty" msgpack:"locked,omitempty"`
}

// Compare orders lineups by time.
func (l Lineup) Compare(other Lineup) int {
	return cmp.Or(l.Term.Compare(other.Term), cmp.Compare(l.Version, other.Version))
}

// Check returns why a lineup cannot be true.
func (l Lineup) Check() error {
	if max(l.Term.Grant, l.Term.Handovers, l.Version) > maxCount || len(l.Successors) > MaxMembers || slices.Contains(l.Successors, l.Host) {
		return errors.New("the lineup is malformed")
	}
	return nil
}

// Member returns the member with an ID, or nil.
func (g *Game) Member(id uint32) *Member {
	return g.find(func(m Member) bool { return m.ID == id })
}

func (g *Game) holderOf(token Key) *Member {
	hash := token.Hash()
	return g.find(func(m Member) bool { return m.TokenHash == hash })
}

func (g *Game) find(matches func(Member) bool) *Member {
	if i := slices.IndexFunc(g.Members, matches); i >= 0 {
		return &g.Members[i]
	}
	return nil
}

// Clone returns a copy that shares nothing with g.
func (g *Game) Clone() *Game {
	clone := *g
	clone.Members, clone.Lineup.Successors = slices.Clone(g.Members), slices.Clone(g.Lineup.Successors)
	clone.Banned = slices.Clone(g.Banned)
	return &clone
}

// Check returns the first reason for which a record that came from elsewhere cannot be used.
func (g *Game) Check() error {
	switch {
	case g.MaxMembers < 1 || g.MaxMembers > MaxMembers || len(g.Members) > g.MaxMembers:
		return fmt.Errorf("a game has from 1 to %d members", MaxMembers)
	case g.Revision > maxCount || g.LastMember >= 1<<31 || len(g.Banned) > MaxBanned:
		return errors.New("the game has had too many changes or members")
	}
	for _, identity := range g.Banned {
		if err := printable.Check("a banned identity", identity, maxIdentity); err != nil {
			return err
		}
	}
	var last uint32
	for _, m := range g.Members {
		if m.ID <= last || m.ID > g.LastMember {
			return errors.New("the members are out of order")
		}
		if err := m.Check(); err != nil {
			return err
		}
		last = m.ID
	}
	return cmp.Or(printable.Check("the schema's name", g.Schema, maxSchema), g.Lineup.Check())
}

// Check returns why a member cannot be listed.
func (m *Member) Check() error {
	if m.ListenKey == (Key{}) || m.DialKey == (Key{}) {
		return errors.New("a member has no key")
	}
	return cmp.Or(printable.Check("a member's name", m.Name, MaxName), printable.Check("a member's identity", m.Identity, maxIdentity))
}
