package replica

import (
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// From says where an event or a call came from.
type From struct {
	// Peer is the sender, on a server. On a client it is nil.
	Peer *Peer
	// Entity is the entity that the message is [About], or netid.None. On a server, it has been checked that
	// Peer owns it.
	Entity netid.ID
	// Tick is the current tick on a server. On a client, it is the tick at which the server sent the
	// message.
	Tick int64
}

func fromPeer(from server.From) From {
	return From{Peer: (*Peer)(from.Peer), Entity: from.Entity, Tick: from.Tick}
}

// setHandler gives a handler to the Manager or the Client that w is, or embeds.
func setHandler(w entity.World, t *rpc.Type, handle rpc.Handler[From]) {
	switch end := store.Unwrap(w).(type) {
	case *server.Room:
		end.Handle(t, func(from server.From, body []byte, reply func(wire.Message)) error {
			return handle(fromPeer(from), body, reply)
		})
	case *client.Client:
		end.Handle(t, func(from client.From, body []byte, reply func(wire.Message)) error {
			return handle(From{Entity: from.Entity, Tick: from.Tick}, body, reply)
		})
	}
}
