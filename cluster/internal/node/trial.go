package node

import (
	"fmt"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/internal/persist"
	"github.com/reckon/reckon/internal/session"
)

// While a cluster is being upgraded, a move's target may lack a field that the move has a value in. So
// the request that prepares the target carries a copy of what is to move, and the target tries to read it.

// trial is that copy.
type trial struct {
	Shape    uint64           `msgpack:"shape"` // the source's
	Transfer session.Transfer `msgpack:"parcel"`
	TooLarge bool             `msgpack:"tooLarge,omitempty"` // for a request, so Transfer is empty
}

// isMixed reports whether some other server has other types than this one.
func (n *Node) isMixed() bool {
	for _, m := range n.members {
		if m.Phase == journal.Alive && m.Shape != n.shape {
			return true
		}
	}
	return false
}

// newTrial returns nil if every server has the same types. It runs on a room's goroutine.
func (n *Node) newTrial(contents session.Arrival, player session.Player) (t *trial, err error) {
	var mixed bool
	n.loop.Do(func() { mixed = n.isMixed() })
	if !mixed {
		return nil, nil
	}
	encoded, err := n.server.Codec().EncodeWorld(persist.World{Entities: contents.Entities})
	if len(encoded)+len(player.Data) > n.platform.MaxPayload()/2 {
		return &trial{Shape: n.shape, TooLarge: true}, err
	}
	return &trial{Shape: n.shape, Transfer: session.Transfer{World: encoded, Players: []session.Player{player}}}, err
}

// try fails with session.ErrSchema unless this server is sure to read a move whole.
func (n *Node) try(t *trial, room string, done func(error)) {
	if t == nil || t.Shape == n.shape {
		done(nil)
		return
	}
	if t.TooLarge {
		done(fmt.Errorf("%w: the server of room %q was built with different types, and what is moving is too large to check against them: run the same build on both servers", session.ErrSchema, room))
		return
	}
	var err error
	n.loop.Work(func() { _, err = n.server.Codec().DecodeMove(t.Transfer) }, func() {
		if err != nil {
			err = fmt.Errorf("%w: a move to room %q: %s", session.ErrSchema, room, err.Error())
		}
		done(err)
	})
}
