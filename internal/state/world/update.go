package world

import (
	"math"
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/netid"
)

// An update is an entry that is more than a compact keyframe, and yet the same for all viewers that are in sync
// and see only public fields: a change of those, a keyframe with no compact code, or both.

// maxUpdateBits is the longest update that the news table holds.
const maxUpdateBits = 1024

// changeLog has the recent ticks on which a level told of a change of public fields. The tick on which
// the level was made counts as one.
type changeLog struct {
	latest  int64
	earlier int64  // the latest that recent has no room for, or 0
	late    int64  // the latest that may have told of a change from an earlier tick
	recent  uint64 // bit n is set for the tick latest-n
}

func newChangeLog(tick int64) changeLog { return changeLog{latest: tick, recent: 1} }

func (c *changeLog) add(tick int64) {
	const size = 64
	if dropped := c.lastBy(tick - size); dropped != 0 {
		c.earlier = dropped
	}
	c.latest, c.recent = tick, c.recent<<(tick-c.latest)|1
}

// lastBy returns the latest change up to a tick, or 0 if that is not known.
func (c *changeLog) lastBy(tick int64) int64 {
	if tick >= c.latest {
		return c.latest
	}
	if before := c.recent >> (c.latest - tick); before != 0 {
		return tick - int64(bits.TrailingZeros64(before))
	}
	if c.earlier <= tick {
		return c.earlier
	}
	return 0
}

// LastChange returns the latest tick, up to a given one, on which the level's viewers were due a change of
// public fields. It returns 0 if that is not known.
func (l *Level) LastChange(tick int64) int64 { return l.changes.lastBy(tick) }

// update says what an update holds, and what its viewers have.
type update struct {
	fields, keyed bool
	base          *motion.Key
	acked, since  int64
}

// LongUpdate is an update that does not fit in a cell.
type LongUpdate struct {
	Bits          *bitio.Writer
	Start, Length int32
	Motion        int32 // how many of the bits are a keyframe
}

// LongUpdate returns the update whose place a cell holds.
func (w *World) LongUpdate(cell bitio.Code) *LongUpdate {
	place, _ := cell.Bits()
	return &w.shards[place%motion.Shards].long[place/motion.Shards]
}

// FieldBits returns how many bits of a cell's body are for fields.
func (w *World) FieldBits(cell bitio.Code) int {
	switch {
	case cell&newsFields == 0:
		return 0
	case IsLong(cell):
		long := w.LongUpdate(cell)
		return int(long.Length - long.Motion)
	}
	return cell.Len() - int(cell/newsMotionScale%(bitio.MaxCodeBits+1))
}

// encodeUpdate returns the cell for an update. That is only newsOther if the viewers have to encode it themselves.
func (c *shard) encodeUpdate(e *Entity, index int, u update) bitio.Code {
	w, level, to := c.world, e.Level(index), &c.updates
	start, cell := to.Len(), newsUpdate
	if u.fields {
		// A viewer may have come since the change that a late update begins with. It must not learn what was
		// removed from a collection before then, nor the old value of a field with a rate of its own.
		if u.since == 0 || level.changes.late > u.since && e.Kind.remembersPast {
			return newsOther
		}
		cell |= newsFields
		wire.Fields.Write(to)
		to.Bool(u.keyed)
	}
	var motionBits int
	if u.keyed {
		delta := w.delta(e, index, u.base, u.acked)
		if delta.Style != (motion.Style{}) {
			return newsOther // Viewers count that apart, since it does not recur.
		}
		motionBits = wire.WriteKeyframe(to, &delta, w.Tick, u.acked, !u.fields)
	}
	if u.fields {
		new(wire.FieldsHeader).Write(to)
		c.view = codec.View{Access: codec.Public, Sees: seesAll}
		if e.Kind.Layout.Encode(to, &e.State, u.since, &c.view); c.view.Personal {
			return newsOther
		}
	}

	switch length := to.Len() - start; {
	case length <= bitio.MaxCodeBits:
		return cell | newsReady | bitio.NewCode(to.Read(start, length), uint(length)) | newsMotionScale*bitio.Code(motionBits)
	case length <= maxUpdateBits && start < math.MaxInt32-length:
		c.long = append(c.long, LongUpdate{to, int32(start), int32(length), int32(motionBits)})
		return cell | newsOther | newsLong | bitio.NewCode(uint64(len(c.long)-1)*motion.Shards+uint64(c.index), 0)
	}
	return newsOther
}

func seesAll(netid.ID) bool { return true }

// delta returns a level's latest keyframe, for a viewer that has been sent the one before and has base in force at
// the tick acked.
func (w *World) delta(e *Entity, index int, base *motion.Key, acked int64) motion.Delta {
	key := e.Level(index).Track.Latest()
	if motion.Follows(key, base) {
		return motion.Delta{Tick: key.Tick, Base: acked, Implied: true, Pos: motion.Residual(key, base)}
	}
	delta := motion.Whole(key, base, acked, acked)
	if w.HasAttachments {
		delta.SetFrame(e.FrameOn(index), e.TeleportTick, acked)
	}
	return delta
}
