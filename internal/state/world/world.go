// Package world is a server's entities, and the work that is done once per entity each tick,
// however many viewers there are.
package world

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/internal/workers"
	"github.com/reckon/reckon/netid"
)

// World is one room's entities. It is not safe for concurrent use, but between Capture and
// EndTick any number of feeds may read it.
type World struct {
	Store   *store.Store
	Index   *interest.Index
	IDs     *IDs
	Structs *Structs
	Kinds   []*Kind
	// TierReaches goes by kind, and then by tier.
	TierReaches [][schema.MaxTiers + 1]TierReach
	Tick        int64 // the latest captured
	TickRate    float64
	Workers     int // the most goroutines that Capture uses

	// Entities, Flags, Rows, Places and References go by entity number. Number 0 is no entity.
	Entities   []*Entity
	Flags      []Flags
	Rows       []Row // of level 0
	Places     []Place
	References []References
	// Fresh is the entities that were spawned for this tick, and FreshChildren those of them that have a parent.
	Fresh         interest.Newcomers
	FreshChildren []*Entity
	// Spawned is their number, and AnyDisplaced is set if some entity has the flag Displaced.
	Spawned      int
	AnyDisplaced bool
	Quiet        bool // no flag is raised this tick
	// ReframedAt is the latest tick on which an entity was attached or detached.
	ReframedAt int64

	// What the game uses, so that feeds can skip the rest.
	HasRefs, HasTiers, HasFamilies, HasAttachments, HasWritable, HasInputs, YUp bool

	// Report hears, once for each field, of a value that cannot travel as it is. Any worker may
	// call it.
	Report func(typeName, field string, problem error)

	// OnHiddenChild, if set, hears that a predicate hides a child whose parent is in view, on the game's goroutine.
	OnHiddenChild func(child *Entity)

	log                *motion.Log
	news               newsTable
	coarserCount       int        // the levels beyond 0 that are kept
	levelsMu           sync.Mutex // guards the coarser levels while feeds run
	offTurnMu          sync.Mutex // guards every Entity.offTurn while feeds run, and has one of them call the game at a time
	shards             [motion.Shards]shard
	pool               workers.Pool
	captureShard       func(worker, shard int)
	viewers            []atomic.Int32 // by entity number: how many have it on level 0
	awake              []*Entity
	fresh              []*Entity
	touched            []*Entity
	attached           []*Entity
	mentioned          []int32
	displaced          []int32
	gone               []int32
	free               []int32
	indexed            []*Kind   // those that have an index
	longestFieldPeriod int64     // of the fields that have a rate of their own
	phase              uint64    // see NextPhase
	glancing           int       // see Glance
	candidates         []*Entity // working memory for queries
	numbers            []int32   // likewise
	released           bool      // by Structs, whose lock guards it
}

// Kind is an entity type within one world.
type Kind struct {
	*schema.Type
	Layout *codec.Layout
	// Writable is the part that an owner writes, or nil.
	Writable *codec.Binding
	// Predicted is set if owners predict it, and so need its exact state.
	Predicted bool
	// Ticked is set if they do so with steps that run in every tick.
	Ticked bool
	// Tracked is set if it is sent keyframes.
	Tracked bool

	tuning        schema.Tuning
	roamed        float64 // the furthest, in steps, that an entity has been from its home, rounded down
	report        func(field string, problem error)
	index         *typeIndex // nil until it is queried
	period        int64      // see noteTuning
	tolerance     float64    // likewise, in steps
	badPosition   atomic.Bool
	callsGame     bool
	remembersPast bool         // its State can hold what the game has since wiped
	touched       bool         // by a step, at some time
	rated         *ratedFields // nil if no field has a rate of its own
}

// New returns an empty world.
func New(s *schema.Schema, ids *IDs, tickRate float64) *World {
	w := &World{
		Store: store.New(s), Index: interest.NewIndex(), IDs: ids, Structs: new(Structs), TickRate: tickRate,
		Entities: []*Entity{nil}, Flags: []Flags{Present}, Rows: []Row{0}, Places: []Place{{}}, References: []References{0}, viewers: make([]atomic.Int32, 1),
		log: motion.NewLog(tickRate),
	}
	w.Index.Add(0, netid.None, nil)
	w.initShards()
	w.HasInputs = len(s.Inputs()) > 0
	description := s.Describe()
	for _, t := range s.Types() {
		layout := t.Binding.Layout
		w.Kinds = append(w.Kinds, &Kind{
			Type: t, Layout: layout, Writable: t.Binding.Writable(),
			callsGame: t.Step != nil || layout.CallsGame(),
			rated:     newRatedFields(layout, tickRate),
			Tracked:   description.HasKeyframes(&description.Types[t.Index]),
			report:    func(field string, problem error) { w.Report(t.Name, field, problem) },
		})
		w.TierReaches = append(w.TierReaches, tierReaches(t.Tiers))
		w.HasRefs = w.HasRefs || layout.HasRefs()
		if rated := w.Kinds[t.Index].rated; rated != nil {
			w.longestFieldPeriod = max(w.longestFieldPeriod, rated.longest)
		}
		w.Kinds[t.Index].remembersPast = w.Kinds[t.Index].rated != nil || layout.HasCollections()
		w.HasWritable = w.HasWritable || w.Kinds[t.Index].Writable != nil
		w.HasTiers = w.HasTiers || len(t.Tiers) > 0
		w.YUp = w.YUp || layout.Position != nil && layout.Position.YUp
	}
	return w
}

// Interval returns the length of a tick.
func (w *World) Interval() time.Duration { return time.Duration(float64(time.Second) / w.TickRate) }

// Get returns the entity of an ID, or nil.
func (w *World) Get(id netid.ID) *Entity {
	n, _ := w.Index.Number(id)
	return w.Entities[n]
}

// Spawn adds an entity under a new ID. It panics if the struct is an entity already.
func (w *World) Spawn(t *schema.Type, value any) netid.ID {
	w.Structs.mustBeFree(t, value)
	return w.add(w.IDs.Next(), t, value).ID
}

func (w *World) add(id netid.ID, t *schema.Type, value any) *Entity {
	w.Store.Check(t.Schema, t.Name)
	e := &Entity{Item: store.Item{ID: id, Type: t, Value: value}, Kind: w.Kinds[t.Index], Ptr: codec.PtrOf(value)}
	if last := len(w.free) - 1; last >= 0 {
		e.Number, w.free = w.free[last], w.free[:last]
	} else {
		e.Number = int32(len(w.Entities))
		w.Entities, w.Flags, w.Places = append(w.Entities, nil), append(w.Flags, 0), append(w.Places, Place{})
		w.viewers = append(w.viewers, atomic.Int32{})
		w.Rows, w.References = append(w.Rows, 0), append(w.References, 0)
	}
	e.declared.row, e.declared.changes = w.news.newRow(), newChangeLog(w.Tick+1)
	w.Entities[e.Number], w.Flags[e.Number], w.Rows[e.Number] = e, Present, e.declared.row
	w.Places[e.Number], w.References[e.Number] = Place{Kind: uint16(t.Index)}, 0
	w.viewers[e.Number].Store(0)
	w.Store.Add(&e.Item)
	w.Structs.add(w, e)
	w.Index.Add(e.Number, id, t)
	w.fresh = append(w.fresh, e)
	if len(t.Tiers) > 0 {
		e.traits |= Tiered
	}
	e.regranted = true // it may come with a team
	w.retune(e)
	return e
}

// Remove takes out an entity and its descendants. Unless they are destroyed, clients are told
// only that they went out of scope.
func (w *World) Remove(e *Entity, destroyed bool) {
	w.unlink(e)
	for _, member := range e.Family(nil) {
		w.SetOwner(member, nil)
		w.unlistAttached(member)
		member.unindex()
		member.Gone, member.Destroyed = true, destroyed
		member.dropDetails()
		w.Store.Remove(&member.Item)
		w.Structs.remove(w, member)
		w.Index.Remove(member.Number)
		w.Flags[member.Number] = Present | Gone
		w.gone = append(w.gone, member.Number)
	}
}

// Mention has the feeds that hold an entity list it this tick. It comes between Capture and them.
// Unless the mention is urgent, a viewer under pressure may be told with its next packet.
func (w *World) Mention(e *Entity, urgent bool) {
	if urgent {
		e.UrgentAt = w.Tick
	}
	w.Flags[e.Number] |= Mentioned
	w.news.fillEntity(e, newsOther)
	w.mentioned, w.Quiet = append(w.mentioned, e.Number), false
}

// EndTick frees the numbers of the entities that went, which every feed has now let go of.
func (w *World) EndTick() {
	for _, n := range w.mentioned {
		w.Flags[n] &= lasting | Gone
		w.news.fillEntity(w.Entities[n], 0)
	}
	for _, n := range w.displaced {
		w.Flags[n] &= lasting | Gone
		w.news.fillEntity(w.Entities[n], 0)
	}
	for _, n := range w.gone {
		w.news.release(&w.Entities[n].declared)
		for _, level := range w.Entities[n].coarserLevels {
			w.news.release(level)
			w.coarserCount--
		}
		w.Entities[n] = nil
	}
	w.mentioned, w.displaced = w.mentioned[:0], w.displaced[:0]
	w.free, w.gone = append(w.free, w.gone...), w.gone[:0]
	clear(w.fresh)
	clear(w.FreshChildren)
	w.fresh, w.FreshChildren = w.fresh[:0], w.FreshChildren[:0]
}

// SetTeam names the audience of an entity's team fields.
func (w *World) SetTeam(e *Entity, team string) {
	if e.Team != team {
		e.Team, e.regranted = team, true
		w.wake(e)
	}
}

// SetZone puts an entity in a named zone, or with "" in none.
func (w *World) SetZone(e *Entity, zone string) {
	if e.Zone != zone {
		e.Zone = zone
		w.describe(e)
		w.displace(e)
	}
}

// Teleport marks the entity's next move as a jump.
func (w *World) Teleport(e *Entity) {
	e.JumpTick, e.TeleportTick = w.Tick+1, w.Tick+1
	w.wake(e)
	w.displace(e)
}

// displace has those who see an entity make sure of it this tick, rather than at their turn: what
// the game hides and then changes must not be sent.
func (w *World) displace(e *Entity) {
	if e.capturedAt != 0 {
		w.displaced = append(w.displaced, e.Number)
	}
}

// Wake has a dormant entity looked at until clients have all that changed.
func (w *World) Wake(id netid.ID) {
	if e := w.Get(id); e != nil {
		w.wake(e)
	}
}

func (w *World) wake(e *Entity) {
	e.wokenAt = w.Tick + 1
	w.Reindex(e)
	if !e.awake {
		e.awake = true
		w.awake = append(w.awake, e)
	}
}

func (w *World) describe(e *Entity) {
	w.Index.Describe(e.Number, e.Zone, e.Tuned.Always, e.Parent != nil)
}

var errPosition = errors.New("position is NaN, or more than 2^30 steps from the origin: it is sent as 0, or clamped")
