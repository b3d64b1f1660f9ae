package voice

import (
	"hash/maphash"
	"slices"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

// member is a peer whose client has voice. Each is both a speaker and a listener.
type member struct {
	position [3]float64
	placed   bool          // it has an entity with a position
	borrowed bool          // its entity is another peer's
	teamBits uint64        // has a bit for each of its teams, so that most who share none are told apart at once
	entity   *world.Entity // nil if it has none
	peer     *server.Peer
	number   uint64 // names it to listeners, and is never used again in the room

	// What its client has said in an epoch holds for that epoch alone. After a resume it is therefore sent
	// nothing until it has said again whom it mutes.
	epoch uint64
	deaf  bool
	mutes []uuid.UUID // in ascending order
	told  status

	speech
	listening
}

// status is what the server tells a client about its own speech.
type status struct {
	muted               bool
	bitrate, lowBitrate int
}

// present reports whether the member's client is there, and has joined the voice of this epoch.
func (m *member) present() bool { return m.peer.Connected() && m.epoch == m.peer.Session().Epoch }

func (m *member) player() uuid.UUID { return m.peer.Session().ID }

func (m *member) hasMuted(speaker *member) bool {
	_, found := slices.BinarySearchFunc(m.mutes, speaker.player(), voicewire.ComparePlayers)
	return found
}

// seesWhole reports whether the member's client has been sent another's entity, and not as a mere marker.
// A borrowed entity does not count, or a spectator could speak as the player whom it follows.
func (m *member) seesWhole(other *member) bool {
	return other.entity != nil && !other.borrowed && m.peer.SeesWhole(other.entity.ID)
}

func (m *member) sharesTeam(other *member) bool {
	if m.teamBits&other.teamBits == 0 {
		return false
	}
	theirs := other.peer.Player().Teams
	return slices.ContainsFunc(m.peer.Player().Teams, func(team string) bool { return slices.Contains(theirs, team) })
}

func (m *member) squaredDistance(other *member) float64 {
	x, y, z := m.position[0]-other.position[0], m.position[1]-other.position[1], m.position[2]-other.position[2]
	return x*x + y*y + z*z
}

var teamSeed = maphash.MakeSeed()

// locate finds the member's teams and its entity, and where that is now.
func (r *relay) locate(m *member) {
	player := m.peer.Player()
	m.teamBits = 0
	for _, team := range player.Teams {
		m.teamBits |= 1 << (maphash.String(teamSeed, team) % 64)
	}
	switch e := m.entity; {
	case r.config.Entity != nil:
		m.entity = r.room.World().Get(r.config.Entity((*replica.Peer)(m.peer)))
	case e == nil || e.Gone || e.Owner != player || !hasPosition(e):
		m.entity = oldest(player.Owned)
	}
	m.borrowed = m.entity != nil && m.entity.Owner != nil && m.entity.Owner != player
	m.placed = m.entity != nil && hasPosition(m.entity)
	if m.placed {
		m.position = m.entity.WorldPosition()
	}
}

func hasPosition(e *world.Entity) bool { return e.Kind.Layout.Position != nil }

// oldest returns the entity with the lowest ID, among those with a position if there are any.
func oldest(entities []*world.Entity) (best *world.Entity) {
	for _, e := range entities {
		if best == nil || hasPosition(e) && !hasPosition(best) || hasPosition(e) == hasPosition(best) && e.ID < best.ID {
			best = e
		}
	}
	return best
}
