// Package mesh lets players host a game, with no server of the game's own and no port forwarded.
//
// One player calls [Host], and tells the others a short code, which they give to [Join]. Each process is
// then a member of the [Game]. All members are connected to each other, directly where their routers
// allow that and otherwise through a relay, and always encrypted from end to end. The host runs the game's
// room. If it quits or dies, a member that the game trusts takes over, and the players resume by themselves.
//
// docs/hosting.md says what a host and a successor are trusted with, and docs/host-migration.md says what
// survives which failure.
package mesh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/replica"
)

// Config sets up one member. Every member can use the same one. The zero value makes a game on the local
// network that has no room, and only messages between members.
type Config struct {
	// Directory is where games are found. Its Credential is the player's token, if the directory asks for
	// one, and never the directory's own secret. Beyond loopback its URL must be https, unless
	// AllowInsecure is set. Without a URL the game is on the LAN, and ends with its host.
	Directory lobby.Directory
	// LAN is where a game without a directory is announced and looked for.
	LAN lobby.LAN
	// Name is what the other members see as Member.Name: up to 96 bytes of printable text.
	Name string
	// RelayOnly sends everything through the directory's relay, so that no other member learns this one's
	// address. If the first host sets it, it holds for every member.
	RelayOnly bool
	// MaxMembers is how many members the game takes, its host included. It is the first host's that
	// counts. The default, and the most, is 16.
	MaxMembers int

	// Schema is the game's. Without one there is no room.
	Schema *entity.Schema
	// Replica sets up the room. Its Logger is also told of a member that cannot be a successor.
	Replica replica.Config
	// Open sets up the room whenever this member becomes the host, and returns the step for its Run,
	// which the Game calls on a goroutine of its own. ctx ends when the room stops here. A member that
	// has a Schema and no Open never hosts.
	Open func(ctx context.Context, room *Room) (step func(dt time.Duration), err error)
	// NewData returns a pointer to an empty value of the type that Peer.Data holds, so that it can be
	// carried to the next host. Without it only plain values are, such as strings, numbers and maps of them.
	NewData func() any

	// MaySucceed says whether a member may become the host. A successor is sent the whole world, hidden
	// fields too. Nil allows nobody, and the game then ends with its host. It is called on the host, ten
	// times a second for each member and on a goroutine of the Game's, so it must be quick.
	MaySucceed func(Member) bool
	// MaxUndo is the most play that the death of the host may undo. The room is copied to its successors
	// four times in that span. The default is a second, and the least is half of that.
	MaxUndo time.Duration
}

// Room is the game's room, on its host. Its Close ends the game for everyone.
type Room struct {
	*replica.Manager
	// Restored is set if the room already holds the entities of an earlier host's. Their players join at
	// the first tick, with their IDs, their Data and what they own.
	Restored bool
}

// MemberID names a member within its game. It is never zero, and never used again.
type MemberID uint32

// Member is one process in a game. Its text is safe to print. In a web page it still needs escaping.
type Member struct {
	ID MemberID
	// Name is what the member calls itself.
	Name string
	// Identity is what the directory's Identify says of the member, and otherwise "guest" and its ID.
	// It is also the Peer.Identity of the member's clients.
	Identity string
}

func memberOf(m rendezvous.Member) Member {
	return Member{ID: MemberID(m.ID), Name: m.Name, Identity: m.Identity}
}

func (c Config) onLAN() bool { return c.Directory.URL == "" }

func (c Config) complete() (Config, error) {
	c.MaxMembers, c.MaxUndo = cmp.Or(c.MaxMembers, rendezvous.MaxMembers), cmp.Or(c.MaxUndo, time.Second)
	c.Replica.Logger = cmp.Or(c.Replica.Logger, slog.Default())
	if c.onLAN() {
		c.MaySucceed = nil
	}
	switch {
	case c.MaxMembers < 1 || c.MaxMembers > rendezvous.MaxMembers:
		return c, fmt.Errorf("MaxMembers is %d, and must be from 1 to %d", c.MaxMembers, rendezvous.MaxMembers)
	case c.MaxUndo < time.Second/2:
		return c, fmt.Errorf("a MaxUndo of %v is too short: give at least half a second", c.MaxUndo)
	case c.Open != nil && c.Schema == nil:
		return c, errors.New("Config.Open needs a Schema")
	case c.RelayOnly && c.onLAN():
		return c, fmt.Errorf("%w: RelayOnly needs a Directory", ErrNoRelay)
	case c.Open != nil:
		// A successor should not find out that its settings are wrong only when the game depends on it.
		if _, err := replica.NewRooms(c.Schema, c.Replica); err != nil {
			return c, err
		}
	}
	return c, printable.Check("the Name", c.Name, rendezvous.MaxName)
}

// forNode returns the part of a node's settings that comes from the game.
func (c Config) forNode() node.Config {
	config := node.Config{
		Schema: (*schema.Schema)(c.Schema), Replica: server.Config(c.Replica), NewData: c.NewData,
		MaxUndo: c.MaxUndo, Logger: c.Replica.Logger, Clock: time.Now,
	}
	if c.Open != nil {
		config.Open = func(ctx context.Context, r *node.Room) (func(time.Duration), error) {
			return c.Open(ctx, &Room{Manager: (*replica.Manager)(r.World()), Restored: r.Restored()})
		}
	}
	if c.MaySucceed != nil {
		config.MaySucceed = func(m rendezvous.Member) bool { return c.MaySucceed(memberOf(m)) }
	}
	return config
}
