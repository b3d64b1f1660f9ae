// Package cluster spreads a game's rooms over many servers. The servers coordinate through NATS, a messaging
// server that can also run embedded in one of them.
//
// Each server passes its replica.Rooms to [Join], along with a function that sets a room up:
//
//	node, err := cluster.Join(ctx, rooms, cluster.Config{NATS: cluster.NATS{URL: url}, Open: open})
//	...
//	err = node.Serve(listener, "game1.example.com:7777")
//	...
//	err = node.Run(ctx)
//
// From then on, a room is opened when a client or a move first asks for it, on a server that has spare
// capacity. Peer.Move and Manager.Move reach rooms on any server, and clients change servers by themselves.
//
// A room can have checkpoints, which are copies of it that are saved in NATS. If its server crashes, another
// server reopens it from the latest one. docs/deploy.md is the manual, and says what survives each kind of
// failure.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/cluster/internal/node"
	"github.com/reckon/reckon/replica"
)

// ErrUnavailable means that an operation needed NATS or another server, and could not reach it.
var ErrUnavailable = node.ErrUnavailable

// ErrNotReopened means that [Node.Run] saved every room in NATS when it stopped, but that no other server
// took some of them. Nothing is lost: those rooms reopen on the next server that can hold them. Ignore this
// error when you stop your last server.
var ErrNotReopened = node.ErrNotReopened

// NATS says how to reach NATS. The zero value runs one inside this server, on a free loopback port. That one
// forgets everything when this server stops.
type NATS struct {
	// URL is the address of an existing NATS server, or several addresses separated by commas. It must be
	// version 2.11.7 or later, with its storage feature, JetStream, turned on.
	URL string
	// CredsFile is the path of a .creds file for URL.
	CredsFile string
	// Token is the token to present to the server at URL, or the one that the embedded server requires.
	Token string
	// Replicas is how many servers of a NATS cluster keep a copy of the records. It counts only on the game
	// server that first creates them. The default is 1.
	Replicas int
	// Listen is the "ip:port" on which the embedded server listens. Any address other than loopback needs a
	// Token.
	Listen string
	// Dir is where the embedded server keeps its data.
	Dir string
}

// Config holds the settings of one server in a cluster. Only Open is required.
type Config struct {
	NATS NATS
	// Name tells apart the clusters that share one NATS. The default is the name of the schema.
	Name string

	// Plan returns the time between two checkpoints of a room, or zero for no checkpoints. Clients can ask
	// for any name, so return an error for a room that must not exist. If Plan is nil, any room is allowed,
	// and none has checkpoints.
	//
	// It must be quick, be safe to call from any goroutine, and give the same answers on every server.
	Plan func(room string) (checkpointEvery time.Duration, err error)
	// Open sets up a room that has been placed on this server, and returns the room's step function. The
	// cluster then runs the room. ctx ends when the room stops on this server.
	Open func(ctx context.Context, room *Room) (step func(dt time.Duration), err error)
	// NewData returns a pointer to an empty value of the type that Peer.Data holds, so that a player's Data
	// can be restored on another server. Without it, only plain values can be restored, such as strings,
	// numbers and maps of them. A player with any other Data then cannot move to another server.
	NewData func() any
	// Discard lists the fields that you have removed on purpose in this build of the game. A server normally
	// refuses a room or a move that has a value in a field which it lacks, because the server may be out of
	// date, and the value would be lost.
	//
	// Write "ship.Fuel" for a field at any depth in the type "ship", or "Peer.Data.score" for a field of a
	// player's Data. "Peer.Data" lets a player whose Data cannot be restored arrive with nil.
	Discard []string

	// MaxRooms is the most rooms that this server takes. The default is 100.
	MaxRooms int
	// Lease is how long a server may be silent before the other servers reopen those of its rooms that have
	// checkpoints. The default is 4 seconds.
	Lease time.Duration
	// Outage is how long beyond the Lease a server's rooms without checkpoints may keep running while it
	// cannot reach NATS. So it is also how much longer their names stay taken if the server has crashed. The
	// default is a minute.
	Outage time.Duration
}

func (c Config) complete() (Config, error) {
	c.MaxRooms = cmp.Or(c.MaxRooms, node.DefaultMaxRooms)
	c.Lease, c.Outage = cmp.Or(c.Lease, node.DefaultLease), cmp.Or(c.Outage, node.DefaultOutage)
	switch {
	case c.Open == nil:
		return c, errors.New("cluster: Config.Open is required")
	case c.Lease < time.Second:
		return c, fmt.Errorf("cluster: a Lease of %v is too short: give at least a second", c.Lease)
	case c.MaxRooms < 0 || c.Outage < 0 || c.NATS.Replicas < 0:
		return c, errors.New("cluster: MaxRooms, Outage and Replicas must not be negative")
	}
	return c, nil
}

// Room is a room on this server.
type Room struct {
	*replica.Manager
	// Restored is true if the room already holds the entities from a checkpoint, so the level must not be
	// spawned again. The players join in the first tick, as if they had moved here.
	Restored bool
	// Fence is a number that is higher each time that another server takes the room. Send it with every
	// write to your own database, and have that refuse a write whose Fence is lower than one it has seen. A
	// server that has lost the room then cannot overwrite newer data.
	Fence uint64

	lease *node.Room
}

// Status is a server's present state.
type Status struct {
	Server  uint64   // this server's number, which no other server has had
	Servers int      // how many live servers accept rooms, as far as this one knows
	Linked  bool     // whether its latest heartbeat reached NATS
	Rooms   []string // the rooms on this server
	OnHold  []string // those of its rooms that are paused until it reaches NATS
}
