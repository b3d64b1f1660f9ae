// Package replica is the server and the client of a game. It keeps each client's copies of the server's
// entities up to date, and carries inputs, events and calls between them. Declare the entities first, with
// package entity.
//
// A server is a [Manager], which holds one world. It advances in fixed steps of time, called ticks. In each
// tick it takes in what the clients have sent, runs the game's step function, and sends the clients what has
// changed. It knows each client as a [Peer].
//
//	m, err := replica.Listen(":7777", schema, replica.Config{})
//	...
//	m.OnJoin(func(p *replica.Peer) { p.Own(Ships.Spawn(m, &Ship{})) })
//	err = m.Run(ctx, step)
//
// A [Client] calls Update once in each frame, and then draws its entities, which are already smoothed.
//
//	c, err := replica.Dial(ctx, "127.0.0.1:7777", schema, replica.ClientConfig{})
//	...
//	for c.Update(<-frames) == nil {
//		for _, ship := range Ships.All(c) {
//			draw(ship)
//		}
//	}
//
// From there, [DefineInput] and [Predict] let players move, [DefineEvent] and [DefineCall] add messages, and
// [Rooms] puts many worlds behind one port. docs/guide.md teaches each of these, and docs/glossary.md defines
// the terms.
//
// # Goroutines and callbacks
//
// A Manager and its peers belong to one goroutine at a time, and so does a Client. Every callback runs on
// that goroutine. A callback may spawn, despawn, send events and kick, but must not call Manager.Receive,
// Manager.Send or Client.Update. To reach a Manager from another goroutine, use [Manager.Do].
//
// A method whose name starts with On adds a callback to those already there. Handle, Sample, Predict,
// PredictTicks and CheckWrites replace the previous function.
package replica

import (
	"log/slog"
	"time"

	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
)

// This package is the public face of internal/server, internal/client and internal/rpc. Its main types
// are defined over theirs, so a pointer converts either way at no cost and keeps its identity.

// Test for these errors with errors.Is. A connection can also end with the errors of package transport.
var (
	// ErrSchema means that the client's schema has another name than the server's, or a declaration that
	// cannot be matched with the server's.
	ErrSchema = session.ErrSchema
	// ErrNoRoom means that the server has no room with the name that was asked for.
	ErrNoRoom = session.ErrNoRoom
	// ErrMoved is the reason that OnLeave is given for a peer that has moved to another room.
	ErrMoved = session.ErrMoved
	// ErrNotJoined means that the client or the peer is not in a room. It has not joined yet, is
	// reconnecting, or has left.
	ErrNotJoined = session.ErrNotJoined
	// ErrNoEntity means that there is no entity with the given ID.
	ErrNoEntity = rpc.ErrNoEntity
	// ErrRefused means that the other end answered a call with an error.
	ErrRefused = rpc.ErrRefused
	// ErrNoReply means that a call got no answer, because it timed out, the session ended, or the peer moved
	// to another room. The other end may still have acted on it.
	ErrNoReply = rpc.ErrNoReply
)

// Config holds the settings of a [Manager], or of every room in a [Rooms]. The zero value works.
type Config struct {
	// TickRate is the number of ticks a second, from 1 to 1,000. The default is 30.
	TickRate float64
	// Budget is the most bytes a second that each peer is sent, until [Peer.SetBudget] changes it. The
	// default is no limit.
	Budget int
	// Grace is how long the server keeps a peer and its entities after its connection has timed out. Within
	// that time the client can reconnect and resume its session. By default the peer leaves at once.
	Grace time.Duration
	// Workers is the most goroutines over which Send spreads its work. It has no effect on what is sent. The
	// default is GOMAXPROCS.
	Workers int
	// Seed is the number that [Manager.Seed] and [Client.Seed] return. By default each room has a random
	// one.
	Seed uint64
	// Logger gets the server's warnings and errors, such as a value that does not fit its tag, a loop that
	// does not keep to TickRate, or a room that panics. The default is slog.Default().
	Logger *slog.Logger
}
