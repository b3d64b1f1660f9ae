package replica

import (
	"iter"
	"net"

	"github.com/google/uuid"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport"
)

// Peer is one client, as a [Manager] sees it. When the client moves to another room, it gets a new Peer
// there, with the same ID, Identity and Data.
//
// A Peer has one exported field, in which the game can keep whatever it likes about the player:
//
//	Data any
type Peer server.Peer

func (p *Peer) peer() *server.Peer { return (*server.Peer)(p) }

// ID returns the ID of the player's session. It stays the same when the player resumes or moves to another
// room. It is not a secret.
func (p *Peer) ID() uuid.UUID { return p.peer().Session().ID }

// Identity returns who the player is, according to the listener's transport.Admission.Check. It is empty if
// the listener has no such check.
func (p *Peer) Identity() string { return p.peer().Session().Identity }

// Addr returns the client's address.
func (p *Peer) Addr() net.Addr { return p.peer().Conn().RemoteAddr() }

// Stats returns the statistics of the peer's connection.
func (p *Peer) Stats() transport.Stats { return p.peer().Conn().Stats() }

// Connected reports whether the peer has a connection. It is false after the peer has left, and while the
// server waits for it to resume within Config.Grace.
func (p *Peer) Connected() bool { return p.peer().Connected() }

// Own makes the peer the owner of an entity, in place of any earlier owner. An owner always sees the entity,
// is sent its fields that are tagged owner, and moves it with predicted inputs.
//
// When the peer moves to another room, the entity goes with it. When the peer leaves the game, the entity is
// despawned.
func (p *Peer) Own(id netid.ID) { p.peer().Own(id) }

// Owned yields the IDs of the entities that the peer owns. The loop may despawn or disown them.
func (p *Peer) Owned() iter.Seq[netid.ID] { return p.peer().Owned() }

// See sets the rule that decides which entities the peer is sent. Until then, the rule is scope.Everything.
func (p *Peer) See(rule scope.Rule) { p.peer().See(interest.Rule(rule)) }

// Sees reports whether an entity was in the peer's scope at the end of the last tick, either in full or as a
// marker.
func (p *Peer) Sees(id netid.ID) bool { return p.peer().Sees(id) }

// Tune changes how one entity is sent to this peer alone, such as the target in a sniper's sights. The
// settings override those of [Manager.Tune], and entity.Reset undoes them. A Rate or a Tolerance holds at
// every distance.
//
// When the peer is short of bandwidth, the entity loses precision like any other, so give it a Priority too.
// For an entity that the peer owns, or one of a simulated type, only the Priority has any effect. Tune panics
// if it is given AlwaysVisible or Dormant.
func (p *Peer) Tune(id netid.ID, settings ...entity.Setting) { p.peer().Tune(id, applying(settings)) }

// Show sets which groups of an entity's fields the peer is sent, such as the contents of a chest that it has
// opened. The tag option group=NAME puts a field in a group. The fields of the other groups read as zero on
// the client, so Show with no groups hides them all again.
//
// A group that this entity's type lacks is ignored. Show panics if no type in the schema has the group.
func (p *Peer) Show(id netid.ID, groups ...string) { p.peer().Show(id, groups) }

// SetTeams sets the teams that the peer is in, in place of any earlier ones. See [Manager.SetTeam].
func (p *Peer) SetTeams(teams ...string) { p.peer().SetTeams(teams) }

// SetBudget limits the bytes a second that the peer is sent, including the transport's headers. If the
// changes do not fit, entities are sent less precisely and less often, starting with those that are distant
// or of low priority. Zero removes the limit. Any other budget below 1,000 counts as 1,000.
func (p *Peer) SetBudget(bytesPerSecond int) { p.peer().SetBudget(bytesPerSecond) }

// Pressure returns how short of bandwidth the peer is, because of its budget or its link. At 0, every entity
// is sent as the game declared it. Each further 1 saves about a fifth of the bytes, and makes tolerances
// about 1.5 times as large. From about 10, distant entities are sent at the coarsest levels. docs/tuning.md
// lists the levels.
func (p *Peer) Pressure() float64 { return p.peer().Pressure() }

// Unconfirmed returns the number of reliable events that were sent to the player, and that its client has not
// confirmed yet. They are always the most recent ones. A confirmation takes a round trip plus up to a second.
//
// In OnLeave, these are the events that may never arrive, unless the peer is only moving to another room.
func (p *Peer) Unconfirmed() int { return p.peer().Unconfirmed() }

// Kick ends the peer's session. Its client gets the events that were sent earlier, and then the reason. The
// peer leaves at the start of the next tick.
func (p *Peer) Kick(reason string) { p.peer().Kick(reason) }

// InputTick returns the tick that the client was drawing when it sampled the input that the server applied
// last. See [Client.Tick].
func (p *Peer) InputTick() float64 { return p.peer().InputTick() }

// Rewind is lag compensation: it lets a shot hit what the player aimed at. It puts the entities that the peer
// sees back where its client drew them when it sampled its latest input, and calls f. The peer's own entities
// stay where they are.
//
// When f returns, the positions are restored. Any other change that f makes, such as damage, remains. To move
// an entity for good, as for a respawn, f must set its position and call [Manager.Teleport].
//
// An attached entity is put back so that [Manager.WorldPosition] returns where it was drawn, and its parent's
// orientation is put back too. An entity that f attaches keeps its offset. One that f detaches ends up at its
// present position in the world, unless f teleports it.
//
// Rewind allows for each entity's smoothing and rate, and for any precision that was given up to save
// bandwidth. The result is only an estimate just after a packet was lost, while a correction to an
// extrapolated entity is blended in, and while an entity catches up after a shortage of bandwidth.
//
// A cheat cannot reach far into the past. The limit is the sum of the round trip that the server has
// measured, four times its jitter, 250 ms, the time that inputs are held for tick steps, and whatever
// ClientConfig.Delay adds. It is never more than a second.
func (p *Peer) Rewind(f func()) { p.peer().Rewind(f) }

// RewindNear is a cheaper [Peer.Rewind], for a shot that reaches no further than radius from centre. It puts
// back the entities that the peer drew within that distance, and those that are there now. Others may or may
// not be put back. Inside f, find the entities with entity.Type.Within.
//
// It is no cheaper than Rewind for about a second after its first use in a room, or while the peer is or has
// just been short of bandwidth. See [Peer.Pressure].
func (p *Peer) RewindNear(centre entity.Vec3, radius float64, f func()) {
	p.peer().RewindNear([3]float64{centre.X, centre.Y, centre.Z}, radius, f)
}

// Move sends the peer to another room at the end of this tick, on the same connection. The entities that it
// owns go with it, along with their children, and keep their IDs and all of their state.
//
// In this room, OnLeave is called with [ErrMoved]. After that, this room must not touch the structs that have
// moved, or the peer's Data. In the other room, OnJoin is called. There the peer has no teams and sees
// everything, until OnJoin sets those again.
//
// If done is not nil, it is called with the outcome on this room's goroutine, even if the room closes
// meanwhile. After an error, nothing has moved. After a success, a function that done passes to the other
// room's Do finds the peer and its entities there.
//
// In a cluster, the room may be on any server, and is opened if necessary. The peer plays on here until that
// room is ready, which takes a tick or more. Its client changes servers by itself.
func (p *Peer) Move(room string, done func(error)) { p.peer().Move(room, done) }
