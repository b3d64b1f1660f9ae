package feed

import (
	"math"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
)

const (
	// blendsRemembered is after how many times motion.BlendTime a correction is taken to be over.
	blendsRemembered = 6
	// halfFrame is about how many seconds before a keyframe's arrival the frame that blends it in begins.
	halfFrame = 0.008
)

// framed is a place in steps, with the frame that it is in.
type framed struct {
	place [3]float64
	frame
}

// drawnAt returns where the client drew a slot's entity at a moment of its timeline, and at which tick of
// its path. newest is the latest tick that had then reached the client. The result is exact while nothing
// was lost or late.
func (f *Feed) drawnAt(slot int32, t *motion.Timeline, newest float64) (drawn framed, tick float64) {
	switch kind := f.entities[slot].entity.Kind; {
	case kind.Smoothing == schema.Snap:
		if wait := waitAt(f.overdue[slot], t.Snapped); wait.lastsAt(t.Snapped) {
			return framed{motion.Between(&wait.before, nil, 0, wait.lastSample()), wait.frame}, wait.lastSample()
		}
		key, _ := f.keysAt(slot, t.Snapped)
		return framed{key.At(key.LastSample(t.Snapped)).Scale(1), f.frameOf(slot, &key)}, float64(t.Snapped)
	case kind.Smoothing == schema.Extrapolate && kind.Tracked:
		return f.extrapolated(slot, t, newest), t.Drawn + t.Lead
	case kind.Smoothing == schema.Extrapolate:
		return f.placeAt(slot, t.Drawn+t.Lead), t.Drawn + t.Lead
	case kind.Tracked:
		return f.interpolated(slot, t, newest)
	}
	return f.placeAt(slot, t.Drawn), t.Drawn
}

// placeAt returns where the keyframes that the client has been sent have an entity at a tick.
func (f *Feed) placeAt(slot int32, tick float64) framed {
	tick = min(max(tick, float64(f.tick(f.entities[slot].since))), float64(f.world.Tick))
	key, next := f.keysAt(slot, int64(tick))
	return framed{motion.Between(&key, next, f.world.Tick, tick), f.frameOf(slot, &key)}
}

// interpolated returns where the client drew an interpolated entity: behind by its own delay, and by
// what it had yet to make up of any wait.
func (f *Feed) interpolated(slot int32, t *motion.Timeline, newest float64) (framed, float64) {
	waits := f.overdue[slot]
	delay, pace := f.delay(slot)
	received := t.Received
	if wait := waitAt(waits, received); wait.lastsAt(received) {
		received = wait.checked
	}
	own := t.OwnTick(delay.AsOf(received, pace))
	key, _ := f.keysAt(slot, int64(own))
	tick := heldBack(sinceTeleport(waits, key.JumpTick, int64(newest)), own, newest, t, false)
	if shown, _ := f.keysAt(slot, t.TeleportTick()); shown.JumpTick <= t.TeleportTick() {
		tick = max(tick, float64(shown.JumpTick))
	}
	if place, ok := acrossWait(waits, tick, int64(newest)); ok {
		return place, tick
	}
	// An entity at rest stays there until the client has the keyframe with which it sets off.
	if last, next := f.keysAt(slot, received); next != nil && !last.Moving() && tick > float64(last.Tick) {
		return f.placeAt(slot, float64(last.Tick)), tick
	}
	return f.placeAt(slot, tick), tick
}

// extrapolated returns where the client drew an extrapolated entity: ahead of the keyframes that had
// reached it, plus what was left of the correction that each had brought.
func (f *Feed) extrapolated(slot int32, t *motion.Timeline, newest float64) framed {
	waits, blend := f.overdue[slot], motion.BlendTime*t.TickRate
	// drawnTick returns the tick that was drawn so many ticks ago.
	drawnTick := func(age float64) float64 { return heldBack(waits, t.Drawn+t.Lead-age, newest-age, t, true) }
	drawn, cameAt, jumpTick := f.knownPlace(slot, drawnTick(0), int64(newest))
	for age := newest - float64(cameAt); age < blendsRemembered*blend; age = newest - float64(cameAt) {
		from, beforeAt, beforeJump := f.knownPlace(slot, drawnTick(age), cameAt-1)
		if beforeAt >= cameAt || beforeJump != jumpTick {
			break
		}
		to, _, _ := f.knownPlace(slot, drawnTick(age), cameAt)
		if from.frame != drawn.frame || to.frame != drawn.frame {
			break
		}
		left := math.Exp(-(age + halfFrame*t.TickRate) / blend)
		for i := range drawn.place {
			drawn.place[i] += (from.place[i] - to.place[i]) * left
		}
		cameAt = beforeAt
	}
	return drawn
}

// knownPlace returns where a client with the packets up to newest had an entity at a tick. It also
// returns when its latest keyframe had come, and the tick of that keyframe's teleport.
func (f *Feed) knownPlace(slot int32, tick float64, newest int64) (place framed, cameAt, jumpTick int64) {
	waits := f.overdue[slot]
	key, _ := f.keysAt(slot, newest)
	frame := f.frameOf(slot, &key)
	if wait := waitAt(waits, newest); wait.lastsAt(newest) {
		key, frame = wait.before, wait.frame
		_, cameAt, _ = f.knownPlace(slot, tick, wait.checked)
	} else if wait != nil {
		cameAt = wait.endedAt
	}
	place, ok := acrossWait(waits, tick, newest)
	switch {
	case ok:
	case tick < float64(key.Tick):
		place = f.placeAt(slot, tick)
	default:
		place = framed{motion.Between(&key, nil, 0, tick), frame}
	}
	return place, max(cameAt, key.Tick), key.JumpTick
}

// announceHandOver sends a fields header for an extrapolated entity whose owner writes it, and may have
// changed. The entity stands still until the new owner's writes come. The client then knows to wait,
// rather than take back what it has drawn ahead.
func (f *Feed) announceHandOver(slot int32) {
	if v := &f.entities[slot]; v.phase == live && v.entity.Kind.Writable != nil && v.entity.Kind.Smoothing == schema.Extrapolate {
		f.refresh(slot)
	}
}
