package feed

import (
	"math"
	"slices"

	"github.com/reckon/reckon/internal/proto/motion"
)

// waitsRemembered is how many of a slot's waits can bear on the moment that is drawn.
const waitsRemembered = 4

// overdue is one time for which a slot's keyframes had to wait for bytes. The client drew the
// entity at its last sample meanwhile, and Rewind must do the same.
type overdue struct {
	before  motion.Key // the keyframe that the client had
	frame   frame      // and its frame
	checked int64      // the last tick on which that held
	after   motion.Key // the keyframe that ended the wait
	endedAt int64      // when that was sent, or 0
}

// noteOverdue follows a tick on which not all of the due slots were served.
func (f *Feed) noteOverdue(due slotSet) {
	if !f.world.HasInputs {
		return // Without inputs there is nothing to rewind to.
	}
	for slot := range due.all {
		v := &f.entities[slot]
		if v.overdue || v.placed || v.needs&needsMotion == 0 || v.phase != live {
			continue
		}
		if f.overdue == nil {
			f.overdue = map[int32][]overdue{}
		}
		before, _ := f.keysAt(slot, f.world.Tick-1)
		f.endRun(slot)
		waits := f.overdue[slot]
		if len(waits) == waitsRemembered {
			waits = slices.Delete(waits, 0, 1)
		}
		v.overdue, f.overdue[slot] = true, append(waits, overdue{before: before, frame: f.frameOf(slot, &before), checked: f.world.Tick - 1})
	}
}

// endOverdue notes that a slot's keyframe, which had to wait, is being sent.
func (f *Feed) endOverdue(slot int32) {
	waits := f.overdue[slot]
	o := &waits[len(waits)-1]
	o.endedAt = f.world.Tick
	f.resumeRun(slot)
	o.after, _ = f.keysAt(slot, f.world.Tick)
	f.entities[slot].overdue = false
}

// waitAt returns the last of a slot's waits that had begun at a tick, or nil.
func waitAt(waits []overdue, tick int64) *overdue {
	for i := range slices.Backward(waits) {
		if waits[i].checked < tick {
			return &waits[i]
		}
	}
	return nil
}

// lastsAt reports whether a client that had the packets up to a tick still lacked the keyframe.
func (o *overdue) lastsAt(tick int64) bool { return o != nil && (o.endedAt == 0 || tick < o.endedAt) }

// lastSample returns the tick at which the client stopped the entity.
func (o *overdue) lastSample() float64 { return float64(o.before.LastSample(o.checked)) }

// sinceTeleport leaves out the waits that a teleport has ended or followed, which nothing makes up for.
func sinceTeleport(waits []overdue, jumpTick, newest int64) []overdue {
	for len(waits) > 0 && waits[0].before.JumpTick < jumpTick && !waits[0].lastsAt(newest) {
		waits = waits[1:]
	}
	return waits
}

// heldBack returns the tick at which the client drew an entity that it would otherwise have drawn at
// the given one. newest is the latest tick that had reached it.
func heldBack(waits []overdue, tick, newest float64, t *motion.Timeline, extrapolated bool) float64 {
	earliest := tick
	for i := range waits {
		wait := &waits[i]
		stop := wait.lastSample()
		if extrapolated {
			stop += float64(wait.before.Style.Pace.Period()) + motion.MaxSilence*t.TickRate + t.Lead
		}
		switch {
		case !wait.before.Moving():
		case wait.lastsAt(int64(newest)):
			earliest = min(earliest, stop)
		default:
			// The entity makes up for the wait at a steady pace, and by a share of what is left.
			since, span := newest-float64(wait.endedAt), motion.CatchUpTime*t.TickRate
			steady := (motion.MaxTimeScale - 1) * span
			earliest = min(earliest, tick+steady-(tick-since-stop+steady)*math.Exp(-since/span))
		}
	}
	return earliest
}

// acrossWait returns an entity's place at a tick for which the client, with the packets up to newest,
// had missed keyframes. It returns false for any other tick.
func acrossWait(waits []overdue, tick float64, newest int64) (framed, bool) {
	for i := range waits {
		switch wait := &waits[i]; {
		case tick < float64(wait.before.Tick) || newest <= wait.checked:
		case wait.lastsAt(newest):
			return framed{motion.Between(&wait.before, nil, 0, tick), wait.frame}, true
		case tick < float64(wait.after.Tick):
			return framed{motion.Between(&wait.before, &wait.after, wait.checked, tick), wait.frame}, true
		}
	}
	return framed{}, false
}
