package feed

import (
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
)

// maxBulkBytes is how much may be unconfirmed before further bulks wait.
const maxBulkBytes = 256 << 10

// bulk is an entity's fields that were too large for a packet, and went as a reliable message. No
// other fields of that entity go until it is confirmed, so its state stays whole.
type bulk struct {
	slot  int32
	tick  int64
	bytes int
}

func (f *Feed) sendBulk(s *Scratch, slot int32, b body) {
	e := entry{&b, slot}
	v, tick := &f.entities[slot], f.world.Tick
	v.large = true
	if f.bulkBytes >= maxBulkBytes && !f.player.SeesAll || f.bulkBytes >= MaxRecordedBytes {
		f.bulkWaitedAt = tick
		return
	}
	if e.contents&hasEnter == 0 && e.motion > 0 {
		fields := f.write(s, slot, needsFields) // keyframes go on in packets
		b = s.shared.bodies[fields]
	}
	var w bitio.Writer
	wire.Header{Tick: tick, Acked: f.acked}.Write(&w, false)
	w.Bits(wire.Gap(int(slot), 0))
	w.Copy(&s.shared.bits, e.start, int(e.length))
	packet := w.Bytes()
	f.out.bulks = append(f.out.bulks, packet)
	f.bulks.push(bulk{slot, tick, len(packet)})
	f.bulkBytes += len(packet)

	if f.counts(s) {
		f.count(s, e, 0)
	}
	e.contents, e.met = e.contents&^(anyKey|hasPlace), needsFields
	f.commit(e)
	if e.motion > 0 {
		f.need(slot, needsMotion) // an enter's keyframe will be old by the time it arrives
	}
	v.bulk, v.large = true, true
}

// ConfirmBulk notes that the oldest bulk has arrived, and reports false if none was sent.
func (f *Feed) ConfirmBulk() bool {
	if len(f.bulks.items()) == 0 {
		return false
	}
	b := f.bulks.items()[0]
	f.bulks.drop(1)
	f.bulkBytes -= b.bytes
	v := &f.entities[b.slot]
	v.bulk, v.large = false, false
	switch v.phase {
	case left:
		f.release(b.slot)
	case entering, live:
		f.fieldsArrived(v, f.stamp(b.tick))
	}
	return true
}
