package store

import (
	"iter"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

// Authority is what only a server can do with its entities.
type Authority interface {
	Spawn(t *schema.Type, value any) netid.ID
	Wake(id netid.ID)
	Within(t *schema.Type, centre [3]float64, radius float64) iter.Seq[*Item]
	TuneType(t *schema.Type, change func(*schema.Tuning))
	TunedType(t *schema.Type) schema.Tuned
}

// Holder is anything that embeds a ServerHandle or a ClientHandle.
type Holder interface {
	heldStore() *Store
	heldBy() Holder
}

// ServerHolder is anything that embeds a ServerHandle.
type ServerHolder interface {
	Holder
	heldAuthority() Authority
}

// ClientHolder is anything that embeds a ClientHandle.
type ClientHolder interface {
	Holder
	isClient()
}

// ServerHandle lends a server's store to package entity without exporting anything.
type ServerHandle struct {
	end       Holder
	store     *Store
	authority Authority
}

// ClientHandle lends a client's store to package entity without exporting anything.
type ClientHandle struct {
	end   Holder
	store *Store
}

// ForServer returns the handle for the server end to embed.
func ForServer(end Holder, s *Store, a Authority) ServerHandle { return ServerHandle{end, s, a} }

// ForClient returns the handle for the client end to embed.
func ForClient(end Holder, s *Store) ClientHandle { return ClientHandle{end, s} }

func (h *ServerHandle) heldStore() *Store        { return h.store }
func (h *ServerHandle) heldAuthority() Authority { return h.authority }
func (h *ServerHandle) heldBy() Holder           { return h.end }
func (h *ClientHandle) heldBy() Holder           { return h.end }
func (h *ClientHandle) heldStore() *Store        { return h.store }
func (h *ClientHandle) isClient()                {}

// Of returns a holder's store.
func Of(h Holder) *Store { return h.heldStore() }

// Unwrap returns the room or the client that made a holder's handle, however many of the game's own
// types embed it.
func Unwrap(h Holder) Holder { return h.heldBy() }

// AuthorityOf returns a server's authority.
func AuthorityOf(h ServerHolder) Authority { return h.heldAuthority() }
