// Package mesh lets one player's program run a game for the others. The game needs no servers of its own, and
// nobody has to forward a port.
//
// One player calls [Host], and gives the game's short code to the others, who pass it to [Join]. Each program
// is then a member of the [Game], and plays through an ordinary client:
//
//	game, err := mesh.Join(ctx, code, config)
//	...
//	client := game.NewClient(replica.ClientConfig{})
//
// Members find each other through a directory, which is a small web service that you run with "reckon lobby".
// On a single local network they need none. Every member is connected to every other, directly if their
// routers allow that, and otherwise through the directory's relay. Either way, the traffic is encrypted from
// end to end.
//
// The host is the member that runs the game's room. A successor is a member that the game trusts to take over
// if the host quits or crashes. The players then resume by themselves.
//
// docs/hosting.md is the manual, and says what a host and a successor are trusted with.
// docs/host-migration.md says what survives each kind of failure.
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

// Config holds the settings of one member. Every member can use the same Config. The zero value makes a game
// on the local network that has no room, and only carries messages between members.
type Config struct {
	// Directory is the directory through which members find each other. Unless it is on loopback, its URL
	// must be https, or AllowInsecure must be set. Its Credential is the player's token, if the directory
	// asks for one. Never put the directory's own secret there.
	//
	// Without a URL, the game is on the local network, and ends when its host leaves.
	Directory lobby.Directory
	// LAN is where a game that has no directory is announced and looked for.
	LAN lobby.LAN
	// Name is what the other members see as Member.Name: up to 96 bytes of printable text.
	Name string
	// RelayOnly sends everything through the directory's relay, so that no other member learns this member's
	// address. If the first host sets it, it applies to every member.
	RelayOnly bool
	// MaxMembers is the most members that the game can have, including its host. Only the first host's
	// setting counts. The default, and the most, is 16.
	MaxMembers int

	// Schema is the game's schema. Without one, the game has no room.
	Schema *entity.Schema
	// Replica holds the settings of the room. Its Logger is also told when a member cannot be a successor.
	Replica replica.Config
	// Open sets up the room whenever this member becomes the host, and returns the room's step function. The
	// Game then runs the room on a goroutine of its own. ctx ends when the room stops on this member. A
	// member that has a Schema and no Open never becomes the host.
	Open func(ctx context.Context, room *Room) (step func(dt time.Duration), err error)
	// NewData returns a pointer to an empty value of the type that Peer.Data holds, so that the next host
	// can restore each player's Data. Without it, only plain values can be restored, such as strings,
	// numbers and maps of them.
	NewData func() any

	// MaySucceed reports whether a member may be a successor. A successor is sent the whole world, including
	// hidden fields. If MaySucceed is nil, there are no successors, and the game ends when its host leaves.
	//
	// It is called on the host, ten times a second for each member, so it must be quick. It does not run on
	// the room's goroutine.
	MaySucceed func(Member) bool
	// MaxUndo is the most play that can be lost when the host crashes. The host sends its successors four
	// copies of the world in that time. The default is a second, and the least is half a second.
	MaxUndo time.Duration
}

// Room is the game's world, on the member that is the host. Calling its Close ends the game for everyone.
type Room struct {
	*replica.Manager
	// Restored is true if the room already holds the entities from an earlier host, so the level must not be
	// spawned again. The players join in the first tick, with the same IDs, Data and entities as before.
	Restored bool
}

// MemberID identifies a member within its game. It is never zero, and is never given to another member.
type MemberID uint32

// Member is one program that takes part in a game. Its strings are safe to print, but still need escaping in
// a web page.
type Member struct {
	ID MemberID
	// Name is the name that the member chose for itself, so do not trust it.
	Name string
	// Identity is what the directory's Identify function returned for the member. Without such a function,
	// it is "guest" followed by the ID. It is also the Peer.Identity of the member's clients.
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
