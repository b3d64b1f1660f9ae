package replica

import (
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Despawn removes an entity and its children from the world. It is safe to call inside a callback, or inside
// a loop over the entities.
//
// It does nothing if there is no entity with that ID. The same holds for every other method that takes an ID
// and returns nothing.
func (m *Manager) Despawn(id netid.ID) { m.room().Despawn(id) }

// Tune changes settings for one entity. They override those of its type.
func (m *Manager) Tune(id netid.ID, settings ...entity.Setting) {
	m.room().Tune(id, applying(settings))
}

// Tuning returns an entity's settings: its own where it has them, and otherwise those of its type. It reports
// false if there is no entity with that ID.
func (m *Manager) Tuning(id netid.ID) (entity.Tuning, bool) {
	e := m.room().World().Get(id)
	if e == nil {
		return entity.Tuning{}, false
	}
	return entity.Tuning{Rate: e.Tuned.Rate, Tolerance: e.Tuned.Tolerance, Priority: e.Tuned.Priority}, true
}

func applying(settings []entity.Setting) func(*schema.Tuning) {
	return func(tuning *schema.Tuning) {
		for _, setting := range settings {
			schema.Setting(setting).Apply(tuning)
		}
	}
}

// Wake has the changes to an entity sent although it is set to entity.Dormant. The entity stays dormant.
func (m *Manager) Wake(id netid.ID) { m.room().World().Wake(id) }

// Teleport marks an entity's move in this tick as a jump, as for a respawn. The new position is sent at once,
// whatever the entity's rate, and clients show a jump instead of a slide.
func (m *Manager) Teleport(id netid.ID) { m.room().Teleport(id) }

// SetZone puts an entity in a zone, which is a name that the rule scope.Zones can pick. An empty name takes
// it out of its zone.
func (m *Manager) SetZone(id netid.ID, zone string) { m.room().SetZone(id, zone) }

// SetTeam puts an entity in a team. Its fields that are tagged team are then sent to the peers that
// [Peer.SetTeams] has put in that team. An empty name takes it out of its team.
func (m *Manager) SetTeam(id netid.ID, team string) { m.room().SetTeam(id, team) }

// SetParent makes one entity the child of another, or with a parent of netid.None frees it. A child is
// despawned with its parent, and moves to another room with it. It is seen whenever its parent is, unless a
// scope.Where or a scope.Not rejects the child itself. A child that is owned or always visible is seen even
// without its parent.
//
// The child keeps its own position, owner and team. To make it follow its parent in space, use
// [Manager.Attach]. If the child is attached to another entity, SetParent detaches it first.
func (m *Manager) SetParent(child, parent netid.ID) error { return m.room().SetParent(child, parent) }

// Attach does what [Manager.SetParent] does, and also makes the child move with its parent, as a rider moves
// with a horse. From then on, the child's position field is an offset from the parent. If the parent has a
// field tagged orientation, the offset turns with it. No other field changes its meaning.
//
// Attach does not convert the position field, so set it to the offset that you want. Use WorldPosition to
// find the child in the world. Clients draw it relative to wherever they draw the parent, and it costs no
// bytes while its offset stays the same.
//
// When a peer leaves or moves to another room, it takes along what it owns. An attached entity that another
// peer owns, such as a passenger, is detached first and stays.
//
// Both types need a position with the same number of axes. A chain of attachments can be at most 16 long.
func (m *Manager) Attach(child, parent netid.ID) error { return m.room().Attach(child, parent) }

// Detach frees an attached entity from its parent, and converts its position field back to a position in the
// world. It does nothing if the entity is not attached.
func (m *Manager) Detach(child netid.ID) error { return m.room().Detach(child) }

// WorldPosition returns an entity's position in the world, whether or not it is attached. It uses the values
// that the structs hold now. For a position with two axes, Z is 0. It returns false if there is no such
// entity, or if the entity has no position.
func (m *Manager) WorldPosition(id netid.ID) (entity.Vec3, bool) {
	pos, ok := m.room().WorldPosition(id)
	return entity.Vec3{X: pos[0], Y: pos[1], Z: pos[2]}, ok
}

// Owner returns the peer that owns an entity, or nil if none does.
func (m *Manager) Owner(id netid.ID) *Peer { return (*Peer)(m.room().Owner(id)) }

// Disown leaves an entity without an owner.
func (m *Manager) Disown(id netid.ID) { m.room().Disown(id) }

// Move sends an entity and its children to another room, where they arrive with no owner. In other ways it is
// like [Peer.Move].
func (m *Manager) Move(id netid.ID, room string, done func(error)) { m.room().Move(id, room, done) }

// CheckWrites sets the function that decides whether to accept what an owner has written to the fields of a
// type that are tagged client. If allow returns false, the client's copy is put back. Without a check, the
// server accepts any value in the field's declared range.
//
// current is the entity as the last accepted write leaves it, and proposed is a shallow copy with the new
// write applied. An accepted write to a position or a smooth field reaches the real struct a tick or two
// later. The struct passes through the values in between, so that it moves evenly.
func CheckWrites[T any](m *Manager, t *entity.Type[T], allow func(from From, current, proposed *T) bool) {
	m.room().CheckWrites(typeOf(m, t), func(from server.From, current, proposed any) bool {
		return allow(fromPeer(from), current.(*T), proposed.(*T))
	})
}

// typeOf returns the definition behind a type's handle.
func typeOf[T any](w entity.World, t *entity.Type[T]) *schema.Type {
	t.Len(w) // This panics if the type is of another schema.
	return store.Of(w).Schema.Type(t.Name())
}
