package node

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/persist"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// A move to another room goes through these states. Trace is told of each by the name in quotes.
//
//	state          entered when                              if the source dies now, the entities are in
//	preparing      the game asks, at the end of a tick       the source
//	"prepared"     the target is open, and knows the types   the source
//	"detached"     they have left the source's world         the source, restored from its checkpoint
//	"committed"    the move is in the source's chain         the target
//	"fetched"      the target has read the move              the target
//	"arrived"      a tick of the target has taken it in      the target
//	"invited"      the target's server holds a pass          the target; the client finds it by asking
//	"redirected"   the client has the pass                   the target
//
// Until "detached" a failure leaves all in place, and the game is told. The game is told of success
// once the target has fetched the move. If the write is refused, the source has another owner, who
// finds the entities in the checkpoint.

// forwardFor is how long a room remembers where a player went.
const forwardFor = 3 * session.Wait

var errNATSAway = fmt.Errorf("%w: NATS is unreachable", ErrUnavailable)

// departure is where a player went, and when.
type departure struct {
	to string
	at time.Time
}

// pendingMove is a move whose target is being prepared. It belongs to the room's goroutine.
type pendingMove struct {
	move     session.Move
	prepared bool
	err      error
	dataErr  error // why the player cannot leave this server
}

// Move implements session.Lease.
func (r *Room) Move(m session.Move) (waiting bool) {
	pending := r.moves[m.Subject()]
	var err error
	switch {
	case r.world.Closed():
		err = transport.ErrShutdown
	case pending == nil || pending.move != m:
		waiting, err = r.beginMove(m)
	case !pending.prepared:
		waiting = true
	default:
		delete(r.moves, m.Subject())
		err = pending.err
		if err == nil {
			err = r.detach(m)
		}
	}
	if err != nil {
		m.Finish(err)
	}
	return waiting
}

// beginMove makes a move at once if it needs no record, and otherwise has its target prepared. It
// runs on the room's goroutine.
func (r *Room) beginMove(m session.Move) (waiting bool, err error) {
	contents, err := m.Contents()
	if err != nil {
		return false, err
	}
	if r.moves[m.Subject()] != nil {
		return false, errors.New("another move of it is already under way")
	}
	target := request{Room: m.Destination()}
	for _, record := range contents.Entities {
		if !slices.Contains(target.Types, record.Type.Name) {
			target.Types = append(target.Types, record.Type.Name)
		}
	}
	player := r.n.server.Codec().DataOnly(contents.Data)
	target.Trial, err = r.n.newTrial(contents, player)
	if err != nil {
		return false, err
	}
	pending := &pendingMove{move: m, dataErr: player.DataErr}
	var local *Room
	r.n.loop.Do(func() {
		local = r.localTarget(m.Destination())
		if local != nil {
			local.busy++
		} else {
			err = r.prepare(target, pending)
		}
	})
	switch {
	case local != nil:
		defer local.postDone(nil)
		m.Finish(m.MoveLocally())
	case err == nil:
		r.moves[m.Subject()] = pending
		return true, nil
	}
	return false, err
}

// localTarget returns the room of this server to which a move needs no record, or nil. That is so if
// neither room would bring anything back after a crash.
func (r *Room) localTarget(name string) *Room {
	to := r.n.rooms[name]
	if to == nil || !to.isOpen() || r.n.state != serving || r.claim.Durable || to.claim.Durable || r.writer.changes != r.writer.saved {
		return nil
	}
	return to
}

// postDone has the room's next tick call f, which may be nil, and count one move fewer as under way.
// It is safe outside the loop too.
func (r *Room) postDone(f func()) { r.world.Post(r.n.loop.Then(f, func() { r.busy-- })) }

// prepare makes sure that a move's target is open and can take in all that moves.
func (r *Room) prepare(target request, pending *pendingMove) error {
	n := r.n
	switch {
	case n.state > serving:
		return fmt.Errorf("%w: %w", ErrUnavailable, transport.ErrShutdown)
	case !n.lease.linked:
		return errNATSAway
	}
	r.busy++
	n.reach(loop.Never, target, func(answer reply, err error) {
		n.trace("prepared")
		if err == nil && answer.Server != n.lease.Number {
			err = pending.dataErr
		}
		r.postDone(func() { pending.prepared, pending.err = true, err })
	})
	return nil
}

// detach takes what moves out of the room, and hands it to the loop. After an error all of it is
// still in place. It runs on the room's goroutine.
func (r *Room) detach(m session.Move) error {
	contents, err := m.Contents()
	if err != nil {
		return err
	}
	codec := r.n.server.Codec()
	transfer := session.Transfer{Live: &contents}
	transfer.World, err = codec.EncodeWorld(persist.World{Entities: contents.Entities})
	if err != nil {
		return err
	}
	var owns []netid.ID
	for i, record := range contents.Entities {
		transfer.IDs = append(transfer.IDs, record.ID)
		if contents.Owned[i] {
			owns = append(owns, record.ID)
		}
	}
	contents.Data = m.Remove()

	var player *session.Transit
	if s := contents.Session; s != nil {
		// OnLeave may have changed the structs, so they are encoded again.
		if again, err := codec.EncodeWorld(persist.World{Entities: contents.Entities}); err == nil {
			transfer.World = again
		}
		transfer.Players = []session.Player{codec.EncodePlayer(s, contents.Data, owns, true)}
		player = r.n.server.Sessions().Detach(s, r.world.Inbox())
	}
	r.n.loop.Do(func() { r.send(m.Destination(), transfer, player, func() { m.Finish(nil) }) })
	return nil
}

// send stores a move, has the target fetch it, and sends the player after it, if there is one. finish
// is called on the room's goroutine once the target has it for good.
func (r *Room) send(to string, transfer session.Transfer, player *session.Transit, finish func()) {
	n := r.n
	r.busy++
	r.writer.changes++
	for _, p := range transfer.Players {
		r.left[p.Secret] = departure{to, n.loop.Now()}
	}
	r.writer.add(func(next func()) {
		n.trace("detached")
		prior := r.writer.chain.Last()
		r.live[prior] = transfer.Live
		r.writer.chain.Move(journal.Move{To: to, Transfer: transfer}, r.fenced(func(err error) {
			defer next()
			if err != nil {
				// The room's next owner knows whether the write counted, and so where the player is.
				r.postDone(nil)
				if player != nil {
					player.Close(errTryAgain)
				}
				return
			}
			n.trace("committed")
			n.announceMove(to, func() {
				delete(r.live, prior)
				r.postDone(finish)
				r.tellIfClosed()
				if player != nil {
					n.redirect(player, to)
				}
			})
		}))
	})
}

// announceMove has a room fetch the moves that wait for it. If that fails, it finds them by itself.
func (n *Node) announceMove(to string, done func()) {
	finished := n.errand()
	n.reach(loop.Never, request{Room: to, Collect: true}, func(reply, error) {
		done()
		finished()
	})
}
