// Package mirror is a client's copy of the entities in its scope. Apply files what a packet says
// under the tick that it is about; Advance applies it when that tick is drawn.
package mirror

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Mirror is what a client holds during one epoch. It is not safe for concurrent use.
type Mirror struct {
	Kinds []*Kind // by the server's index
	Clock Clock
	// Newest is the latest tick that the server has sent.
	Newest int64
	// Corrections counts the times that the server moved a predicted or simulated entity.
	Corrections uint64
	// Inputs is the client's recent inputs, for prediction.
	Inputs Inputs
	// TickInputs is nil if no tick step can be set. StandInID then need not be set either.
	TickInputs TickInputs
	StandInID  func() netid.ID
	// Observe, if set, is told of every entity that enters, changes or exits, known type or not.
	Observe func(what Happening, g *Ghost, changedFields []int)

	store        *store.Store
	origin       netid.ID
	format       int // of the state packets
	strings      codec.Strings
	arrivals     arrivals
	timed        int64 // the latest tick that the clock has sampled
	gapAt        int64 // the latest tick that came with a packet missing before it
	intact       bool  // the packet being applied follows no gap, and repairs none
	inBulk       bool  // that one came as a message
	slots        slots
	orphans      int                 // in all slots
	ghosts       []*Ghost            // in order of arrival
	byID         map[netid.ID]*Ghost // the latest visit of each entity
	showing      map[netid.ID]*Ghost
	frame        frame
	fastest      motion.Pace // among the entities that move, or 0
	queued       int         // bytes of fields that have not been applied
	unweighed    int64       // the weight taken in since all was last weighed
	steps        stepBudget
	hasPositions bool  // some type of the client's own has a position
	ignoresAll   bool  // every kind is ignored, so only the headers of state packets are read
	preloaded    int64 // see preload
	scene        scene

	departed                 departures
	entered, changed, exited []*Ghost
	attached, awaiting       []*Ghost // drawn in this frame, and kept from entering in it
}

// frame is what all entities share of one Advance.
type frame struct {
	elapsed   float64 // ticks
	fade      float64 // what is left of a correction afterwards
	catchUp   float64 // and of the time by which an entity is late
	roundTrip float64 // seconds
	reordered bool    // a packet has come that is not of a new tick
}

// Happening is what Observe is told of.
type Happening uint8

// What can happen to an entity.
const (
	Entered Happening = iota
	Changed
	Exited
)

// Kind is one of the server's types.
type Kind struct {
	schema.TypeInfo
	// Local is the client's type of that name, or nil, and Binding joins the two.
	Local   *schema.Type
	Binding *codec.Binding
	// Writable is the part of Binding that an owner writes, or nil.
	Writable   *codec.Binding
	unwritable *codec.Binding
	ignored    bool // its entries are only read past
	tracked    bool
	weight     int64 // of an entity whose fields are all zero
	pace       motion.Pace
	smooth     []smoothKind // unless it snaps
	fieldDelay int64        // the most ticks by which one of those is drawn behind its entity, whose keyframes it still needs
}

// Ghost is the client's copy of one entity, from one enter to one leave.
type Ghost struct {
	store.Item
	Kind  *Kind
	Ptr   codec.Ptr
	State codec.State // the fields as applied, which the game cannot disturb
	Path  motion.Path
	// Position is where it is drawn, with the height last.
	Position [3]float64
	// Written is set while the game, not the server, writes its client fields.
	Written bool
	Why     store.Exit

	enteredAt, leftAt int64
	appliedAt         int64
	updates           []update // by tick, not yet applied
	stage             stage
	listed            bool  // in Mirror.ghosts
	spawned           bool  // by the server's steps, as the scene has been told
	changedFields     []int // changed during this Advance
	old               any   // the struct before that
	drawing
	attachment *attachment
	carried    bool // it is written, but attached to an entity that is out of sight
	sim        *sim
	pose       *update        // the latest update without its fields, if it had a pose that the scene can use
	exact      []codec.Number // of the latest pose, if the entity is simulated and has no Go type here
	smooth     []smoothField
}

type stage uint8

const (
	waiting stage = iota
	shown
	gone
)

type update struct {
	tick   int64
	size   int
	header wire.FieldsHeader
	fields codec.Update
}

// New returns an empty mirror of the room that a welcome describes, or an error that names what
// cannot be bridged.
func New(held *store.Store, welcome *wire.Welcome, at time.Time, minDelay time.Duration) (*Mirror, error) {
	m := &Mirror{store: held, origin: welcome.Origin, Newest: welcome.Tick, byID: map[netid.ID]*Ghost{}, showing: map[netid.ID]*Ghost{}}
	m.scene.m = m
	m.format, m.arrivals.unchained = welcome.Schema.Format, welcome.Schema.Format == 0
	m.hasPositions = slices.ContainsFunc(held.Schema.Types(), func(t *schema.Type) bool { return t.Binding.Layout.Position != nil })
	for _, info := range welcome.Schema.Types {
		kind := &Kind{
			TypeInfo: info, Local: held.Schema.Type(info.Layout.Name),
			tracked: welcome.Schema.HasKeyframes(&info), pace: motion.PaceOf(info.Rate, welcome.TickRate),
		}
		kind.weight = ghostWeight + info.Layout.Weight(new(codec.State))
		// An event can be about an entity of any type, and a client whose schema has no name is a
		// tool that looks at everything.
		kind.ignored = kind.Local == nil && len(held.Schema.Messages()) == 0 && held.Schema.Name() != ""
		// An entity with a position can be attached to any other that has one.
		kind.ignored = kind.ignored && (info.Layout.Position == nil || !m.hasPositions)
		if err := kind.bridge(); err != nil {
			return nil, err
		}
		if kind.Local != nil && kind.Smoothing != schema.Snap && !kind.Simulated {
			for _, i := range info.Layout.SmoothFields() {
				field := &info.Layout.Fields[i]
				kind.smooth = append(kind.smooth, smoothKind{i, &field.Type, motion.PaceOf(field.Rate, welcome.TickRate)})
				kind.fieldDelay = max(kind.fieldDelay, motion.PaceOf(field.Rate, welcome.TickRate).Period()-1)
			}
			kind.weight += smoothWeight * int64(len(kind.smooth))
		}
		m.Kinds = append(m.Kinds, kind)
	}
	m.ignoresAll = len(m.Kinds) > 0 && !slices.ContainsFunc(m.Kinds, func(k *Kind) bool { return !k.ignored })
	m.Clock = newClock(welcome.TickRate, minDelay, m.recordedDelay(welcome.TickRate), welcome.Tick, at)
	return m, nil
}

// recordedDelay returns the ticks of delay that a recording of format 0 needs to play as it was seen.
// Its client drew everything behind by the longest period of a type, up to a tenth of a second.
func (m *Mirror) recordedDelay(tickRate float64) float64 {
	period := 1.0
	for _, kind := range m.Kinds {
		if m.format == 0 && kind.tracked && kind.Smoothing == schema.Interpolate {
			period = max(period, min(float64(kind.pace.Period()), math.Ceil(tickRate/10-.1)))
		}
	}
	return period - 1
}

func (k *Kind) bridge() (err error) {
	if k.Local == nil {
		return nil
	}
	if k.Simulated && k.Local.Step == nil {
		return fmt.Errorf("type %q is simulated on the server: define it with entity.Simulate on the client too", k.Local.Name)
	}
	if k.Binding, err = k.Local.Binding.Bridge(k.Layout); err != nil {
		return err
	}
	k.Smoothing, k.Writable, k.unwritable = k.Local.Smoothing, k.Binding.Writable(), k.Binding.Unwritable()
	return nil
}

// Get returns the entity of an ID if it is shown, or nil.
func (m *Mirror) Get(id netid.ID) *Ghost { return m.showing[id] }

// Each visits the entities that are shown.
func (m *Mirror) Each(visit func(*Ghost)) {
	for _, g := range m.ghosts {
		if g.stage == shown {
			visit(g)
		}
	}
}

// Reached reports whether what the server said of an entity at a tick should be delivered now: the
// entity has entered, and is drawn at that tick or later or has exited since. With None, it asks
// about the tick alone.
func (m *Mirror) Reached(id netid.ID, tick int64) bool {
	if id == netid.None {
		return float64(tick) <= m.Clock.Drawn
	}
	if g := m.showing[id]; g != nil && (g.leftAt == 0 || tick <= g.leftAt) {
		return float64(tick) <= m.horizon(g)
	}
	return m.departed.saw(id, tick)
}
