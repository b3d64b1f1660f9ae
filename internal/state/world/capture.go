package world

import (
	"slices"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
)

// entitiesPerWorker is the fewest that repay waking another goroutine.
const entitiesPerWorker = 1000

// shard captures one stretch of the awake entities. The stretches do not depend on the number of
// workers, so neither does anything that is sent.
type shard struct {
	world    *World
	page     *motion.Page
	current  *Entity
	hurried  bool // no field of current may wait for its turn
	fieldDue func(hz float64) bool

	// This tick's updates.
	index   int
	updates bitio.Writer
	long    []LongUpdate
	view    codec.View

	// What it leaves to the game's goroutine.
	calling                 []*Entity // those whose capture calls the game
	roaming                 []*Entity // those further from home than their kind has been
	unfiled                 []int32
	moved, flagged, thinned bool
	_                       [64]byte // keeps two shards off one cache line
}

// Capture begins a tick. It reads every entity that is awake, runs dead reckoning, and raises the
// flags that tell feeds what to send.
func (w *World) Capture() {
	w.Tick++
	w.log.Begin(w.Tick)
	w.news.begin(w.Tick)
	w.locateAttached()
	w.pool.Run(min(w.Workers, len(w.awake)/entitiesPerWorker), len(w.shards), w.captureShard)

	w.Quiet = len(w.gone) == 0 && len(w.displaced) == 0
	thinned := false
	for i := range w.shards {
		c := &w.shards[i]
		for _, e := range c.calling {
			c.take(e)
		}
		for _, e := range c.roaming {
			e.Kind.roamed = max(e.Kind.roamed, e.roaming())
		}
		for _, n := range c.unfiled {
			w.Index.Refile(n)
		}
		if c.moved {
			w.Index.Version++
		}
		w.Quiet, thinned = w.Quiet && !c.flagged, thinned || c.thinned
		clear(c.calling)
		clear(c.roaming)
		c.roaming = c.roaming[:0]
		c.calling, c.unfiled, c.moved, c.flagged, c.thinned = c.calling[:0], c.unfiled[:0], false, false, false
	}
	w.dropIdleLevels()
	w.refileIndexes()
	w.listFresh()
	w.NextPhase()
	w.AnyDisplaced = len(w.displaced) > 0
	w.flagDisplaced()
	for _, n := range w.gone {
		w.news.fillEntity(w.Entities[n], newsOther)
	}
	if thinned {
		w.awake = slices.DeleteFunc(w.awake, func(e *Entity) bool { return e.Gone || !e.awake })
	}
}

// flagDisplaced flags the entities that were displaced, and their descendants. A parent may stay in view by
// another part of a rule, which hides some of its children.
func (w *World) flagDisplaced() {
	for i := 0; i < len(w.displaced); i++ {
		e := w.Entities[w.displaced[i]]
		if w.Flags[e.Number]&Displaced != 0 {
			continue
		}
		w.Flags[e.Number] |= Displaced
		w.news.fillEntity(e, newsOther)
		for _, child := range e.Children {
			w.displaced = append(w.displaced, child.Number)
		}
	}
}

func (w *World) listFresh() {
	w.Fresh.Reset()
	w.Spawned = len(w.fresh)
	for _, e := range w.fresh {
		if e.Gone {
			continue
		}
		w.Fresh.Add(w.Index, e.Number)
		if e.Parent != nil {
			w.FreshChildren = append(w.FreshChildren, e)
		}
	}
	w.Fresh.Sort()
}

func (w *World) initShards() {
	for i := range w.shards {
		c := &w.shards[i]
		c.world, c.index = w, i
		c.fieldDue = func(hz float64) bool {
			return c.hurried || motion.PaceOf(hz, w.TickRate).Last(w.Tick) > c.current.capturedAt
		}
	}
	w.captureShard = func(_, i int) {
		c := &w.shards[i]
		c.page, c.long = w.log.Page(i), c.long[:0]
		c.updates.Reset()
		entities := w.awake[len(w.awake)*i/len(w.shards) : len(w.awake)*(i+1)/len(w.shards)]
		for at, e := range entities {
			w.prefetchToCapture(entities[at:])
			switch {
			case e.Gone:
				c.thinned = true
			case e.Kind.callsGame:
				c.calling = append(c.calling, e)
			default:
				c.take(e)
			}
		}
	}
}

func (c *shard) take(e *Entity) {
	w, flags := c.world, c.capture(e)
	// The rows of an entity that only keeps moving, or keeps still, need no change.
	slot := &w.Flags[e.Number]
	if flags&^AnyDue != 0 || flags != *slot&^lasting || w.news.widened {
		c.post(e, 0, flags)
		for index := range e.coarserLevels {
			c.post(e, index, flags.ofLevel(index))
		}
	}
	*slot = flags | Present | e.traits
	if flags != 0 {
		c.flagged = true
	} else if e.dormant && e.settled() {
		e.awake, c.thinned = false, true
	}
}

func (c *shard) capture(e *Entity) (flags Flags) {
	w, kind := c.world, e.Kind
	if e.regranted {
		e.regranted, flags = false, Regranted
		e.traits &^= Claimed
		if e.Owner != nil || e.Team != "" || e.Pose.stepped != nil || e.details != nil {
			e.traits |= Claimed
		}
	}
	if e.Kind.Step != nil {
		return flags | c.simulate(e)
	}
	c.locate(e)
	urgent := e.capturedAt == 0 || e.JumpTick == w.Tick
	if urgent {
		e.home = motion.Round(e.Exact)
	} else if (w.Tick+int64(e.Number))%roamingTicks == 0 && e.roamsFurther() {
		c.roaming = append(c.roaming, e)
	}
	// A rate spaces out the sending, not the reading: an enter or a change of owner can come on any
	// tick, and must not carry a value that the game has already wiped. A dormant entity is not read again.
	if kind.rated != nil || kind.Predicted || kind.touched || !kind.Binding.Unchanged(&e.State, e.Ptr) {
		c.hurried = e.dormant || flags&Regranted != 0
		flags |= c.captureFields(e)
	}
	e.capturedAt = w.Tick
	urgent = urgent || e.Kind.Smoothing == schema.Extrapolate && e.declared.lacksVelocity(w.Tick)
	if onPace := e.declared.due(w.Tick); onPace || urgent {
		flags |= c.sample(e, &e.declared, 0, onPace)
	}
	if e.inUse != 0 {
		flags |= c.sampleCoarser(e, urgent)
	}
	return flags
}

func (c *shard) sampleCoarser(e *Entity, urgent bool) (flags Flags) {
	w := c.world
	for index, level := range e.coarserLevels {
		onPace := level.due(w.Tick)
		if !onPace && !urgent {
			continue
		}
		if level.roamed != e.Kind.roamed {
			w.retuneLevel(e, index)
			onPace = level.due(w.Tick)
		}
		flags |= c.sample(e, level, index, onPace)
	}
	return flags
}

// sample compares one level's model with the entity, and returns what its viewers must hear of.
func (c *shard) sample(e *Entity, level *Level, index int, onPace bool) (flags Flags) {
	w := c.world
	news, public := Flags(0), false
	if e.changedAt > level.fieldsAt || level.FieldsPace != motion.EveryTick {
		news, public = c.sampleFields(e, level, index)
	} else {
		level.fieldsAt = w.Tick
	}
	level.dueAt = w.Tick
	if !e.Kind.Tracked {
		return news.InLevel(index)
	}
	track := &level.Track
	// Clients blend smooth fields by the pace, so one that changes them counts as a move.
	active := public && e.Kind.Layout.HasSmooth()
	if level.Style.Pace != level.pace {
		level.approachPace(active)
	}
	if track.Sample(c.page, &motion.Sample{Exact: e.exactOn(index), Tolerance: level.Tolerance, Style: level.Style, JumpTick: e.JumpTick, Active: active}) {
		news |= Keyed
		level.swerving = max(level.swerving, 1) - 1
		if track.Swerved(level.Tolerance) {
			level.swerving = swerveMemory
		}
	} else if level.swerving > 0 {
		level.swerving, level.RepeatAt, flags = 0, w.Tick, Swerved
	}
	if onPace && (news&Keyed != 0 || track.Latest().Moving()) {
		news |= Due
	}
	return flags | news.InLevel(index)
}

// sampleFields samples a level's fields if they are due. It returns Changed if any has, and whether one that is public has.
func (c *shard) sampleFields(e *Entity, level *Level, index int) (news Flags, public bool) {
	tick, sampledAt := c.world.Tick, level.fieldsAt
	changed := e.changedAt > sampledAt
	due := level.FieldsPace == motion.EveryTick || level.FieldsPace.Last(tick) > sampledAt || e.JumpTick == tick ||
		changed && index <= LastSmoothStep && e.Kind.Layout.SmoothChangedSince(&e.State, sampledAt) // which keeps step with the position
	if !due {
		return 0, false
	}
	level.fieldsAt = tick
	if !changed {
		return 0, false
	}
	if !e.State.ChangedSince(sampledAt, codec.Public) {
		return Changed, false
	}
	level.changes.add(tick)
	if sampledAt < tick-1 {
		level.changes.late = tick
	}
	return Changed, true
}

// locate reads the position. Scope needs it on every tick, whatever the entity's rate.
func (c *shard) locate(e *Entity) {
	position := e.Kind.Layout.Position
	if position == nil {
		return
	}
	x, y, z := e.Kind.Binding.Coordinates(e.Ptr)
	e.Exact[0], e.Exact[1], e.Exact[2] = x/position.Step, y/position.Step, z/position.Step
	if !motion.InRange(e.Exact[0], e.Exact[1], e.Exact[2]) {
		e.Exact, _ = motion.Steps([3]float64{x, y, z}, position.Step)
		clamped := motion.Round(e.Exact).Scale(position.Step)
		x, y, z = clamped[0], clamped[1], clamped[2]
		if !e.Kind.badPosition.Swap(true) {
			e.Kind.report(position.Name, errPosition)
		}
	}
	if e.attached {
		return // See locateAttached.
	}
	moved, filed := c.world.Index.Nudge(e.Number, x, y, z)
	c.moved = c.moved || moved
	if !filed {
		c.unfiled = append(c.unfiled, e.Number)
	}
}

func (c *shard) captureFields(e *Entity) (flags Flags) {
	w := c.world
	c.current = e
	changed := e.Kind.Binding.Capture(&e.State, e.Ptr, w.Tick, c.fieldDue, e.Kind.report)
	if e.Kind.rated != nil {
		changed |= c.followRated(e)
	}
	if changed != 0 {
		e.changedAt = w.Tick
		if changed&codec.Public != 0 {
			flags = Public
		}
		if e.Kind.Layout.HasRefs() {
			w.References[e.Number] = referencesOf(e)
		}
	}
	if e.Kind.Predicted || e.Kind.touched {
		w.capturePose(e)
	}
	return flags
}

// settled reports whether clients have been offered all that changed since e was woken.
func (e *Entity) settled() bool {
	settled := e.declared.settledSince(e.wokenAt)
	for _, level := range e.coarserLevels {
		settled = settled && level.settledSince(e.wokenAt)
	}
	return settled
}
