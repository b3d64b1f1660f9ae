package world

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/store"
)

// Entity is the server's record of one entity. What every capture reads comes first.
type Entity struct {
	Kind     *Kind
	Ptr      codec.Ptr
	Exact    [3]float64 // its position this tick, in steps
	JumpTick int64      // of its latest teleport or change of frame
	Number   int32
	inUse    uint32 // a bit for each level beyond 0 that is kept
	traits   Flags

	Gone, awake, regranted, attached, dormant bool
	home                                      motion.Point // where it was spawned, or last teleported to
	capturedAt, changedAt                     int64
	coarser                                   *[Levels]*Level
	State                                     codec.State
	declared                                  Level // level 0

	store.Item
	wokenAt    int64
	Tuned      schema.Tuned
	shadow     *shadow
	details    *details
	Pose       Pose
	Tuning     schema.Tuning
	Owner      *Player
	UrgentAt   int64  // the latest tick on which it had an urgent mention
	Transfers  uint32 // how often Owner has changed
	Zone, Team string
	Parent     *Entity
	Children   []*Entity
	Destroyed  bool // it is Gone for good, rather than to another room
	// TeleportTick is that of its latest teleport.
	TeleportTick int64
	attachment   *attachment

	ownedAt, siblingAt int
	indexedAt          int32 // its number in its kind's index, plus one
	allReadAt          int64 // when its rated fields were last captured whether due or not
	offTurn            *offTurn
}

// Place is what a viewer needs to choose an entity's level and to find its children, in little enough memory to stay in cache.
type Place struct {
	Priority float32
	Kind     uint16
	// Importance is by how many quarters of a step the entity's priority holds its level back.
	Importance  int8
	HasChildren bool
}

// Player is a client as the world knows it.
type Player struct {
	Owned []*Entity
	Teams []string
	// Input numbers the latest input applied, and InputTick is the latest tick in which one could
	// have changed a predicted entity.
	Input     uint64
	InputTick int64
	// Frame numbers the input that the latest tick stands for, in a room that has tick steps.
	Frame     uint64
	spawned   wire.Origin // the latest spawn by those
	spawnedAt int64
	// Rescope and Regrant ask the player's feed to look again at what it sees, and at which fields.
	Rescope, Regrant bool
	// Retouched tells it that the player has begun or ceased to touch something.
	Retouched bool
	// SeesAll is set for a recorder, which gets every field and owns nothing.
	SeesAll bool

	detailed map[*Entity]bool // the entities that have a Detail for it
}

// Access returns the classes of e's fields that the player may see.
func (p *Player) Access(e *Entity) codec.Access {
	if p.SeesAll {
		return codec.All
	}
	access := codec.Public
	if e.Owner == p {
		access |= codec.Owner
	}
	if e.Team != "" && slices.Contains(p.Teams, e.Team) {
		access |= codec.Team
	}
	if e.TouchedBy(p) {
		access |= Touching
	}
	if d := e.Detail(p); d != nil {
		access |= d.Groups
	}
	return access
}

// Family appends e and its descendants, each parent before its children.
func (e *Entity) Family(into []*Entity) []*Entity {
	at := len(into)
	for into = append(into, e); at < len(into); at++ {
		into = append(into, into[at].Children...)
	}
	return into
}

// Posed reports whether a viewer with the given access is sent e's Pose.
func (e *Entity) Posed(access codec.Access) bool {
	return e.shadow != nil || access&Touching != 0 || e.predictedBy(access)
}

func (e *Entity) predictedBy(access codec.Access) bool {
	return e.Kind.Predicted && access&codec.Owner != 0
}

// ChangedSince reports whether a viewer with the given access has anything to learn of e's fields.
func (e *Entity) ChangedSince(tick int64, access codec.Access) bool {
	if e.shadow != nil { // Clients work its public fields out.
		return e.Pose.Tick > tick || e.Kind.Layout.ChangedSince(&e.State, tick, access&codec.Restricted)
	}
	return e.predictedBy(access) && e.Pose.Tick > tick || access&Touching != 0 && e.Pose.stepped.changedAt > tick ||
		e.Kind.Layout.ChangedSince(&e.State, tick, access)
}

// CanBeMarker reports whether clients can place the entity without its fields.
func (e *Entity) CanBeMarker() bool { return e.Kind.Step == nil }
