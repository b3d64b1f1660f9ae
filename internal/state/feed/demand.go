package feed

import (
	"math"

	"github.com/reckon/reckon/internal/state/world"
)

const (
	// packetOverhead is about the bytes that a transport adds to a state packet, and headerBytes
	// those of the packet's own header.
	packetOverhead, headerBytes = 16, 3
	// usualGapBits is about the length of a gap between slots, beside the bits that are written plainly.
	usualGapBits = 2
	// Until they have been measured, these are taken for the bits of a keyframe and of an update of fields.
	usualKeyBits, usualFieldBits = 20, 24
)

// demand is the bytes that a viewer needed over some ticks, had nothing been lost or had to wait.
// It leaves out what does not recur, which is the first view and changes of level, and what comes
// in bursts, which is repairs. A pressure that followed those would never settle.
type demand struct {
	scaled float64 // what the levels change, as it would be at a pressure of 0
	fixed  float64 // what they do not: enters, leaves and messages
	ticks  float64
	weight float64 // the ticks, each counted by the share of the view that had entered
}

// add takes more ticks into a running average over about so many.
func (d *demand) add(more demand, ticks float64) {
	kept := math.Exp(-max(more.weight, more.ticks/8) / ticks)
	*d = demand{d.scaled*kept + more.scaled, d.fixed*kept + more.fixed, d.ticks*kept + more.ticks, d.weight*kept + more.weight}
}

// meter measures the demand of each tick.
type meter struct {
	keyBits, fieldBits float64 // of a typical keyframe, and of a typical update of fields
	motionShare        float64 // of the updates' bits, that which is not for fields
	peak               float64 // the most bytes that a tick's updates have lately needed
	tick               tickCount
}

// tickCount is what one tick sent. All sizes are in bits.
type tickCount struct {
	entries, entryBits int // all but the compact keyframes
	fixed              int
	fields, updates    int // the size and the number of updates of fields
	motion             int // of the other keyframes that count as they are
	keys               int // and the number that count as typical ones

	// If not everything fits, the news is counted instead.
	short              bool
	keyNews, fieldNews int
}

// countEntry counts an entry that is about to be committed.
func (f *Feed) countEntry(e entry, gapBits int) {
	t, v, bits := &f.meter.tick, &f.entities[e.slot], int(e.length)+gapBits
	t.entries, t.entryBits = t.entries+1, t.entryBits+bits
	switch {
	case v.phase == unsent && v.first, e.contents == hasHold:
		return
	case v.phase == unsent, e.contents == hasLeave:
		t.fixed += bits
		return
	case e.contents&hasFields != 0:
		t.fields, t.updates = t.fields+bits-int(e.motion), t.updates+1
		bits = int(e.motion)
	}
	// The first keyframe after a restated anchor has to be whole too.
	synced := f.hot[e.slot].state&inSync != 0
	once := v.switched || e.restyled || !synced && v.sentAt == v.anchoredAt && e.contents&hasSureKey != 0
	switch {
	case e.motion == 0:
	case synced && !once, f.lossy == 0 && f.pressure.shortSince == 0 && !once:
		t.motion += bits
	case e.keyTick == f.world.Tick:
		t.keys++
	}
}

// countNews counts what there was to send on a tick on which not all of it fits.
func (f *Feed) countNews(due slotSet) {
	t := &f.meter.tick
	t.short = true
	for slot := range due.all {
		if h := f.hot[slot]; f.entities[slot].phase != unsent {
			news := f.news(h)
			t.keyNews += one(news&world.AnyKeyed != 0)
			t.fieldNews += one(news&world.AnyChanged != 0)
		}
	}
}

// measure returns the demand of the tick that has just been scheduled, which had so many picks.
func (f *Feed) measure(picks int) demand {
	m, t, packets := &f.meter, &f.meter.tick, f.out.packets
	var compactBits float64
	if keys := float64(picks - t.entries); keys > 0 {
		compactBits = max(float64(8*(len(f.out.bytes)-packets*headerBytes)-t.entryBits), keys)
		m.keyBits += (compactBits/keys - m.keyBits) * min(keys/200, .5)
	}
	if t.updates > 0 {
		m.fieldBits += (float64(t.fields)/float64(t.updates) - m.fieldBits) / 4
	}
	motion, fields := compactBits+float64(t.motion)+float64(t.keys)*m.keyBits, float64(t.fields)
	if t.short {
		motion, fields = float64(t.keyNews)*m.keyBits, float64(t.fieldNews)*m.fieldBits
	}
	if motion+fields > 0 {
		m.motionShare += (motion/(motion+fields) - m.motionShare) / 8
	}
	bytes := (motion + fields) / 8
	// On slow levels the peaks are far apart, and one must be remembered until the next.
	m.peak = max(bytes, m.peak*(1-1/max(f.world.TickRate, 4*float64(f.pressure.blockPace.Period()), 2)))

	d := demand{fixed: float64(t.fixed) / 8, ticks: 1, weight: 1}
	if f.unsent > 0 {
		d.weight = float64(f.visible-f.unsent) / float64(f.visible)
	}
	if f.levels.inUse {
		bytes /= f.levels.skew
	}
	// A packet that only has repairs, or entities that have yet to coarsen, passes too.
	if overhead := float64(packets * (packetOverhead + headerBytes)); f.pressure.packetPace.Due(f.world.Tick) {
		bytes += overhead * d.weight
	} else if motion+fields > 0 && f.levels.surplus == 0 {
		d.fixed += overhead
	}
	d.scaled = bytes / f.pressure.cost
	*t = tickCount{}
	return d
}

// estimate returns a second's demand from what the entities of the first view have lately been
// doing, so that they can enter on the levels where they will stay.
func (f *Feed) estimate() demand {
	var bits float64
	for slot, h := range f.hot {
		if h.entity != 0 {
			keys, updates := f.entities[slot].entity.Activity(h.level(), f.world.Tick)
			bits += keys*usualKeyBits + updates*usualFieldBits
		}
	}
	ticks := f.world.TickRate
	return demand{scaled: (bits/8 + min(bits, packetOverhead+headerBytes)) * ticks, ticks: ticks, weight: ticks}
}
