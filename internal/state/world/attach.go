package world

import (
	"fmt"
	"slices"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/netid"
)

// While an entity is attached, its position is an offset in its parent's frame, and that is what its
// levels model. The index has its position in the world, and so has the level Unattached, which is for
// the viewers that see it without its parent.

// attachmentMemory is the seconds for which changes of frame and of orientation are kept, for Rewind.
const attachmentMemory = 5

// attachment is kept for an entity that is or has been attached, or has had another attached to it.
type attachment struct {
	exact, before [3]float64 // its position in the world, in steps, on this tick and on the last
	frames        []frameChange
	turns         []turn
	turnedAt      int64 // the latest tick for which turns is up to date
	listedAt      int   // in World.attached
	changes       uint32
}

// frameChange says that from a tick on, an entity was attached to parent, or to None.
type frameChange struct {
	tick   int64
	parent netid.ID
}

// turn says that from a tick on, an entity had an orientation.
type turn struct {
	tick        int64
	orientation codec.Amount
}

// Attach is SetParent, and also makes child's position, as it stands, an offset in parent's frame.
func (w *World) Attach(child, parent *Entity) error {
	if child.attached && child.Parent == parent {
		return nil
	}
	if err := checkAttach(child, parent); err != nil {
		return err
	}
	w.unlink(child)
	w.link(child, parent)
	w.HasAttachments = true
	for _, e := range []*Entity{child, parent} {
		if e.attachment == nil {
			e.attachment = new(attachment)
		}
	}
	if !child.attached {
		child.attached, child.attachment.listedAt = true, len(w.attached)
		w.attached = append(w.attached, child)
	}
	w.changeFrame(child)
	return nil
}

func checkAttach(child, parent *Entity) error {
	for _, e := range []*Entity{child, parent} {
		if e.Kind.Layout.Position == nil {
			return fmt.Errorf("entity %v is a %q, which has no position: tag one, or use SetParent", e.ID, e.Type.Name)
		}
	}
	if c, p := child.Kind.Layout.Position.Dims, parent.Kind.Layout.Position.Dims; c != p {
		return fmt.Errorf("a %q, whose position has %d axes, cannot be attached to a %q, whose position has %d", child.Type.Name, c, parent.Type.Name, p)
	}
	if child.Parent != parent {
		if err := checkAncestry(child, parent); err != nil {
			return err
		}
	}
	if parent.Depth()+1+child.height() > motion.MaxDepth {
		return fmt.Errorf("entity %v cannot be attached to %v: attachments nest %d deep at most", child.ID, parent.ID, motion.MaxDepth)
	}
	return nil
}

// Detach frees an attached entity from its parent, and makes its position that in the world.
func (w *World) Detach(e *Entity) {
	if !e.attached {
		return
	}
	e.Kind.Binding.SetPosition(e.Ptr, e.WorldPosition())
	w.unlistAttached(e)
	w.unlink(e)
	w.changeFrame(e)
}

func (w *World) unlistAttached(e *Entity) {
	if e.attached {
		e.attached = false
		w.attached = without(w.attached, e, func(e *Entity) *int { return &e.attachment.listedAt })
	}
}

// changeFrame starts a new path, as a teleport does. Clients blend from the one to the other.
func (w *World) changeFrame(e *Entity) {
	a := e.attachment
	e.JumpTick, w.ReframedAt = w.Tick+1, w.Tick+1
	for len(a.frames) > 1 && w.forgets(a.frames[1].tick) {
		a.frames = slices.Delete(a.frames, 0, 1)
	}
	if last := len(a.frames) - 1; last >= 0 && a.frames[last].tick == e.JumpTick {
		a.frames = a.frames[:last]
	}
	a.frames = append(a.frames, frameChange{e.JumpTick, e.Frame()})
	a.changes++
	w.Index.SetAttached(e.Number, e.attached)
	w.describe(e)
	w.displace(e)
	w.wake(e)
}

func (w *World) forgets(tick int64) bool { return float64(w.Tick-tick) > attachmentMemory*w.TickRate }

// Attached reports whether the entity's position is an offset in its parent's frame.
func (e *Entity) Attached() bool { return e.attached }

// Frame returns the ID of the entity that e is attached to, or None.
func (e *Entity) Frame() netid.ID {
	if !e.attached {
		return netid.None
	}
	return e.Parent.ID
}

// FrameOn returns the entity from which the position is an offset on one of its levels, or None.
func (e *Entity) FrameOn(level int) netid.ID {
	if level == Unattached {
		return netid.None
	}
	return e.Frame()
}

// FrameAt returns what Frame was at a recent tick.
func (e *Entity) FrameAt(tick int64) netid.ID {
	if e.attachment != nil {
		for _, change := range slices.Backward(e.attachment.frames) {
			if change.tick <= tick {
				return change.parent
			}
		}
	}
	return netid.None
}

// FrameChanges counts how often the entity has been attached or detached.
func (e *Entity) FrameChanges() uint32 {
	if e.attachment == nil {
		return 0
	}
	return e.attachment.changes
}

// Depth returns how many attachments lie between the entity and the world.
func (e *Entity) Depth() (depth int) {
	for ; e.attached; e = e.Parent {
		depth++
	}
	return depth
}

// height returns the length of the longest chain that is attached to e.
func (e *Entity) height() (height int) {
	for _, child := range e.Children {
		if child.attached {
			height = max(height, 1+child.height())
		}
	}
	return height
}

// WithAttached visits e and then all that is attached to it, each parent before its children.
func (e *Entity) WithAttached(visit func(*Entity)) {
	visit(e)
	if e.attachment == nil {
		return
	}
	for _, child := range e.Children {
		if child.attached {
			child.WithAttached(visit)
		}
	}
}

// WorldPosition returns where the structs have the entity now, with the height last.
func (e *Entity) WorldPosition() [3]float64 {
	pos := e.Kind.Binding.Position(e.Ptr)
	if e.attached {
		return motion.Add(e.Parent.WorldPosition(), e.Parent.Kind.Layout.Turn(e.Parent.Orientation(), pos), 1)
	}
	return pos
}

// SetWorldPosition writes the position that gives the entity a WorldPosition.
func (e *Entity) SetWorldPosition(pos [3]float64) {
	if parent := e.Parent; e.attached {
		pos = parent.Kind.Layout.TurnBack(parent.Orientation(), motion.Add(pos, parent.WorldPosition(), -1))
	}
	e.Kind.Binding.SetPosition(e.Ptr, pos)
}

// Orientation returns that which the struct has now. It is zero if the type names none.
func (e *Entity) Orientation() codec.Amount {
	orientation, _ := e.Kind.Binding.Orientation(e.Ptr)
	return orientation
}

// SetOrientation undoes Orientation.
func (e *Entity) SetOrientation(orientation codec.Amount) {
	_, index := e.Kind.Layout.Orientation()
	e.Kind.Binding.Show(e.Ptr, index, orientation)
}

// OrientationAt returns the orientation at a recent tick. It is false unless something has lately been
// attached to the entity, since no other is remembered.
func (w *World) OrientationAt(e *Entity, tick int64) (codec.Amount, bool) {
	a := e.attachment
	if a == nil || len(a.turns) == 0 || w.Tick-a.turnedAt > int64(w.TickRate) {
		return codec.Amount{}, false
	}
	after, _ := slices.BinarySearchFunc(a.turns, tick+1, func(t turn, tick int64) int { return int(min(max(t.tick-tick, -1), 1)) })
	return a.turns[max(after-1, 0)].orientation, true
}

// ExactOn returns the entity's position this tick, in steps, in the frame of one of its levels.
func (e *Entity) ExactOn(level int) [3]float64 { return *e.exactOn(level) }

func (e *Entity) exactOn(level int) *[3]float64 {
	if level == Unattached && e.attached {
		return &e.attachment.exact
	}
	return &e.Exact
}

// locateAttached finds where in the world each attached entity is. That changes with its parent, even
// while it is dormant.
func (w *World) locateAttached() {
	for _, e := range w.attached {
		a, step, pos := e.attachment, e.Kind.Layout.Position.Step, e.WorldPosition()
		exact, ok := motion.Steps(pos, step)
		if !ok {
			pos = motion.Round(exact).Scale(step)
		}
		a.before, a.exact = a.exact, exact
		if e.JumpTick == w.Tick || e.followsTeleport(w.Tick) {
			a.before = exact
		}
		w.Index.Move(e.Number, pos)
		if e.Kept(Unattached) != nil {
			w.followUnattached(e)
		}
		if w.HasInputs {
			w.rememberOrientation(e.Parent)
		}
	}
}

// followsTeleport reports whether an entity that e is attached to, directly or not, teleports on a tick.
func (e *Entity) followsTeleport(tick int64) bool {
	for ; e.attached; e = e.Parent {
		if e.Parent.TeleportTick == tick {
			return true
		}
	}
	return false
}

// followUnattached keeps the level Unattached sampled while the entity's parent moves it.
func (w *World) followUnattached(e *Entity) {
	teleports := e.followsTeleport(w.Tick)
	if teleports {
		e.JumpTick, e.TeleportTick = w.Tick, w.Tick
	}
	if teleports || e.attachment.exact != e.attachment.before {
		w.wake(e)
	}
}

// startUnattached gives the level Unattached its first keyframe.
func (e *Entity) startUnattached(level *Level) {
	level.Track.Start(&e.declared.Track, e.attachment.exact, level.Style)
	level.Track.Latest().Vel = motion.Velocity(e.attachment.before, e.attachment.exact)
}

func (w *World) rememberOrientation(e *Entity) {
	a := e.attachment
	if a.turnedAt == w.Tick {
		return
	}
	a.turnedAt = w.Tick
	orientation, ok := e.Kind.Binding.Orientation(e.Ptr)
	if !ok || len(a.turns) > 0 && a.turns[len(a.turns)-1].orientation == orientation {
		return
	}
	if half := len(a.turns) / 2; half > 0 && w.forgets(a.turns[half].tick) {
		a.turns = slices.Delete(a.turns, 0, half)
	}
	a.turns = append(a.turns, turn{w.Tick, orientation})
}

// simulateUnattached samples the level Unattached of a simulated entity. A step function knows nothing of
// the parent's motion, so the viewers on that level are sent a pose whenever it is due and has moved.
func (c *shard) simulateUnattached(e *Entity, declared Flags) Flags {
	w, level := c.world, e.coarser[Unattached]
	place := motion.Round(e.ExactOn(Unattached))
	level.Track.Sample(c.page, &motion.Sample{Exact: new(place.Scale(1)), Style: motion.StyleOf(0, motion.EveryTick), JumpTick: e.JumpTick})
	level.dueAt, level.fieldsAt = w.Tick, w.Tick
	moved := declared&Due != 0 || !level.Track.Settled() || level.Track.Latest().Tick > w.Tick-level.pace.Period()
	if moved && level.pace.Due(w.Tick) || e.JumpTick == w.Tick {
		return Public | (Changed | Due).InLevel(Unattached)
	}
	return (declared & Changed).InLevel(Unattached)
}
