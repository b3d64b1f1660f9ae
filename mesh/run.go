package mesh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/server/loop"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/mesh/internal/traverse"
)

// This file drives a node with real sockets, the directory and the real clock.

const (
	stepInterval = 4 * time.Millisecond
	// idleTurn is the time between the turns of a host that has no room.
	idleTurn = 20 * time.Millisecond
)

// start has the directory create or join a game, and starts its member. release is called after that has left.
func start(ctx context.Context, config Config, d *directory, keys node.Keys, request rendezvous.Request, release func()) (*Game, error) {
	reply := d.call(ctx, request)
	if reply.Refusal != "" {
		return nil, errors.Join(refusalError(reply), context.Cause(ctx))
	}
	life, end := context.WithCancel(context.Background())
	g := &Game{
		code: rendezvous.CodeOf(reply.Game.ID), schema: config.Schema, directory: d, left: make(chan struct{}),
		signals: signalQueue{request: rendezvous.Request{Op: rendezvous.Send, Game: reply.Game.ID, Token: keys.Token}},
	}
	if err := g.connect(life, config, keys, reply); err != nil {
		end()
		// If this fails too, the host drops the member, or the record expires.
		d.call(ctx, rendezvous.Request{Op: rendezvous.Leave, Game: reply.Game.ID, Token: keys.Token})
		return nil, err
	}
	go func() {
		for steps := time.Tick(stepInterval); g.node.Step(time.Now()); <-steps {
			g.sendSignals(life)
		}
		end()
		_ = g.paths.Close() // Nothing could be done about a failure.
		if config.onLAN() {
			d.client.CloseIdleConnections()
		}
		release()
		close(g.left)
	}()
	return g, nil
}

func (g *Game) connect(life context.Context, config Config, keys node.Keys, reply rendezvous.Reply) (err error) {
	g.paths, err = traverse.New(traverse.Config{
		Self: reply.Self, Servers: serversOf(reply), RelayOnly: config.RelayOnly || reply.Game.RelayOnly,
		SameMachine: g.directory.local, Signal: g.signals.add,
	})
	if errors.Is(err, ErrNoRelay) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrRelay, err)
	}
	settings := config.forNode()
	settings.Network = network{g.paths}
	settings.Run = func(room *node.Room) { go runRoom(life, room) }
	settings.Call = func(request rendezvous.Request, done func(rendezvous.Reply)) {
		go func() {
			reply := g.directory.call(life, request)
			if reply.Servers != nil {
				_ = g.paths.SetServers(serversOf(reply)) // After a failure the earlier ones stay in use.
			}
			done(reply)
		}()
	}
	g.node, err = node.New(time.Now(), settings, keys, reply)
	if err != nil {
		return errors.Join(err, g.paths.Close())
	}
	return nil
}

// network is the node.Network of real paths.
type network struct{ *traverse.Node }

func (n network) Direct(member uint32) bool {
	path, _ := n.Path(member)
	return path == traverse.Direct
}

func serversOf(reply rendezvous.Reply) (servers []traverse.Server) {
	for _, s := range reply.Servers {
		servers = append(servers, traverse.Server(s))
	}
	return servers
}

// lease is the session.Lease of a host's room.
type lease struct {
	session.LocalLease
	room *node.Room
}

func (l lease) NextTick() bool {
	verdict := l.room.Turn(time.Now)
	for ; verdict == node.Hold; verdict = l.room.Turn(time.Now) {
		time.Sleep(stepInterval)
	}
	return verdict == node.Tick
}

func runRoom(life context.Context, room *node.Room) {
	ctx, cancel := context.WithCancel(life)
	l := lease{room: room}
	step, err := room.Open(ctx, l)
	switch {
	case err != nil:
	case room.World() != nil:
		err = loop.RunRoom(context.Background(), room.World(), step)
	default:
		for l.NextTick() {
			time.Sleep(idleTurn)
		}
	}
	cancel()
	room.Stopped(time.Now(), err)
}

// signalQueue holds the latest signal for each member, until it is sent. A signal may be lost, since it is
// repeated until it is answered.
type signalQueue struct {
	request rendezvous.Request
	sending atomic.Bool
	unsent  map[uint32][]byte // to the directory; it belongs to the goroutine that steps

	mu    sync.Mutex
	fresh map[uint32][]byte
}

func (q *signalQueue) add(to uint32, signal []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.fresh == nil {
		q.fresh = map[uint32][]byte{}
	}
	q.fresh[to] = signal
}

func (q *signalQueue) take() map[uint32][]byte {
	q.mu.Lock()
	defer q.mu.Unlock()
	fresh := q.fresh
	q.fresh = nil
	return fresh
}

// sendSignals sends each new signal over the link to its member, and through the directory in one request at a time.
func (g *Game) sendSignals(ctx context.Context) {
	q := &g.signals
	fresh := q.take()
	for to, signal := range fresh {
		g.node.Signal(to, signal)
	}
	if q.unsent == nil {
		q.unsent = fresh
	}
	maps.Copy(q.unsent, fresh)
	if q.unsent == nil || q.sending.Swap(true) {
		return
	}
	request := q.request
	for to, signal := range q.unsent {
		request.Signals = append(request.Signals, rendezvous.Signal{Member: to, Data: signal})
	}
	q.unsent = nil
	go func() {
		defer q.sending.Store(false)
		g.directory.call(ctx, request)
	}()
}
