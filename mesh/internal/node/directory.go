package node

import (
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
)

const (
	// retryPause is the wait after a request that failed or changed nothing.
	retryPause = 500 * time.Millisecond
	// relayReturnTime is how long relayed paths take to work again, once a directory and its relay are back.
	relayReturnTime = 5 * time.Second
)

// replyQueue brings the directory's replies to the next Step.
type replyQueue struct {
	mu       sync.Mutex
	handlers []func()
}

func (q *replyQueue) add(handle func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.handlers = append(q.handlers, handle)
}

func (q *replyQueue) take() []func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	handlers := q.handlers
	q.handlers = nil
	return handlers
}

// directoryState is a member's requests. It has at most one poll under way, and one request that writes.
type directoryState struct {
	reachable    bool // the latest reply had the game's record
	polls, write requestSlot
}

type requestSlot struct {
	busy    bool
	retryAt time.Time
}

func (s *requestSlot) free(now time.Time) bool { return !s.busy && !now.Before(s.retryAt) }

// call sends a request. then, unless nil, sees the reply after the record in it has been taken in.
func (n *Node) call(slot *requestSlot, request rendezvous.Request, then func(rendezvous.Reply)) {
	request.Game, request.Token, request.Revision = n.game.ID, n.keys.Token, n.game.Revision
	if request.Op == rendezvous.Poll && !n.directory.reachable {
		request.Revision = 0 // so that it is answered at once
	}
	slot.busy = true
	n.config.Call(request, func(reply rendezvous.Reply) {
		n.replies.add(func() {
			slot.busy = false
			if reply.Refusal != "" || request.Op != rendezvous.Poll && reply.Game.Revision <= request.Revision {
				slot.retryAt = n.now.Add(retryPause)
			}
			if n.departure.err == nil {
				n.handleReply(reply)
			}
			if then != nil && n.departure.err == nil {
				then(reply)
			}
		})
	})
}

func (n *Node) poll() {
	if n.directory.polls.free(n.now) && n.departure.err == nil {
		n.call(&n.directory.polls, rendezvous.Request{Op: rendezvous.Poll}, nil)
	}
}

func (n *Node) handleReply(reply rendezvous.Reply) {
	if reply.Refusal == "" && !n.directory.reachable {
		wait := settleTime // This member's own network may have been down.
		if n.hostIsRelayed() {
			wait = relayReturnTime
		}
		n.settledAt = later(n.settledAt, n.now.Add(wait))
	}
	n.directory.reachable = reply.Refusal == ""
	switch {
	case reply.Refusal == rendezvous.NotMember:
		n.leave(ErrDropped)
	case reply.Refusal == rendezvous.NoGame && n.host != nil:
		n.host.absence, n.host.absenceAt = &reply.Absence, n.host.heartbeats
	case reply.Refusal != "":
	case reply.Game.Ended:
		n.leave(ErrEnded)
	default:
		if reply.Game.Revision > n.game.Revision {
			n.game = reply.Game
			n.updateRoster()
		}
		n.learn(reply.Game.Lineup)
		for _, m := range n.members {
			n.addToNetwork(m) // or a newcomer's first signal would be dropped
		}
		for _, signal := range reply.Signals {
			_ = n.config.Network.HandleSignal(signal.Member, signal.Data) // a bad one harms only the sender's own path
		}
	}
}

// learn takes in a lineup from the directory's record.
func (n *Node) learn(recorded rendezvous.Lineup) {
	switch order := recorded.Compare(n.lineup); {
	case n.host != nil && order == 0:
		n.host.required, n.host.listed, n.host.recorded = recorded.Successors, recorded.Successors, true
		n.host.bans = slices.DeleteFunc(slices.Clone(n.host.bans), func(identity string) bool { return slices.Contains(n.game.Banned, identity) })
	case order > 0 && (n.host == nil || recorded.Term != n.lineup.Term):
		n.adopt(recorded)
	}
}
