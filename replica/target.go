package replica

import (
	"cmp"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Target says who gets an event or a call:
//
//	*Client       that client's server
//	*Peer         that peer
//	Group         those peers
//	*Manager      all of its peers
//	About(c, id)  the server, which checks that the client owns the entity
//	About(m, id)  for an event, the peers that see the entity; for a call, its owner
//
// A call needs a single receiver, so it cannot go to a Group or a Manager.
//
// While a client is reconnecting, calls and reliable events wait, in both directions. An [Unreliable] event
// does not. Sending one from that client, or to its peer alone, fails with [ErrNotJoined].
//
// If a single receiver's queue is full, Send fails with transport.ErrQueueFull, and you can try again later.
// A Send to many peers cannot be retried for just one of them. So a peer whose queue has no room for such a
// reliable event is disconnected.
type Target interface {
	// post sends an event or, if done is not nil, a call.
	post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error
}

// Group is a list of peers that can be used as a [Target].
type Group []*Peer

// About returns a [Target] that ties an event or a call to an entity. The handler gets the entity's ID in
// From.Entity. A client can send only about an entity that it owns.
//
// From the server, an event goes at the end of the tick to the peers that have the entity in scope. It is
// sent even if the entity is despawned in that tick, or if a peer is still loading. A client handles it when
// it draws the entity at that tick. The event waits for the entity to enter, unless that will never happen,
// as when the entity lived so briefly that the client never got it.
func About(w entity.World, id netid.ID) Target { return about{store.Unwrap(w).(end), id} }

// end is a server's room or a client.
type end interface {
	PostAbout(id netid.ID, t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error
}

var _, _ end = (*server.Room)(nil), (*client.Client)(nil)

type about struct {
	end end
	id  netid.ID
}

func (a about) post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	return a.end.PostAbout(a.id, t, message, done)
}

func (c *Client) post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	return c.core().Post(t, message, done)
}

func (p *Peer) post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	return p.peer().Post(t, message, done)
}

func (m *Manager) post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) error {
	if done != nil {
		return server.ErrManyCallees
	}
	return m.room().Broadcast(t, message)
}

func (g Group) post(t *rpc.Type, message wire.Message, done rpc.ReplyFunc) (err error) {
	if done != nil {
		return server.ErrManyCallees
	}
	for _, p := range g {
		err = cmp.Or(p.peer().PostInGroup(t, message), err)
	}
	return err
}
