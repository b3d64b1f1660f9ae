package world

import (
	"math/bits"
	"slices"

	"github.com/reckon/reckon/internal/motion"
	"github.com/reckon/reckon/internal/schema"
)

const (
	// maxLag is the longest round trip, in ticks, for which viewers share keyframes' bits.
	maxLag = 32
	// lagMemory is the ticks after which a lag that no viewer has is no longer encoded for.
	lagMemory = 8
)

// Short is a keyframe in its short code: the bits, above their number. It is zero if the keyframe
// has no such code.
type Short uint64

const shortLengthBits = 8

// Bits returns the code and its length.
func (s Short) Bits() (code uint64, n uint) {
	return uint64(s >> shortLengthBits), uint(s & (1<<shortLengthBits - 1))
}

// Lags is a set of lags: the ticks between the present one and a viewer's acknowledged one.
type Lags uint32

// shorts holds this tick's keyframes, encoded once for each lag that viewers lately had, while the
// entity is still in the processor's cache from its capture.
type shorts struct {
	rows   [schema.MaxTiers][maxLag][]Short // by entity number; stale unless the entity is Keyed
	recent [lagMemory]Lags
	lags   Lags
}

// Expect notes the lags of some viewers, for the ticks to come.
func (w *World) Expect(lags Lags) { w.shorts.recent[w.Tick%lagMemory] |= lags }

// Shorts returns this tick's keyframes by entity number, as a viewer gets them that has all up to
// the acknowledged tick. It returns nil if nobody expected that lag, which it adds to lags.
func (w *World) Shorts(tier int, acked int64, lags *Lags) []Short {
	lag := w.Tick - acked - 1
	if lag >= maxLag {
		return nil
	}
	if *lags |= 1 << lag; w.shorts.lags&(1<<lag) == 0 {
		return nil
	}
	return w.shorts.rows[tier][lag]
}

func (s *shorts) begin(w *World) {
	s.lags = 0
	for _, lags := range s.recent {
		s.lags |= lags
	}
	s.recent[w.Tick%lagMemory] = 0
	tiers := 1
	if w.HasTiers {
		tiers = schema.MaxTiers
	}
	for rest := s.lags; rest != 0; rest &= rest - 1 {
		for tier := range tiers {
			row := &s.rows[tier][bits.TrailingZeros32(uint32(rest))]
			*row = slices.Grow((*row)[:0], len(w.Entities))[:len(w.Entities)]
		}
	}
}

func (s *shorts) encode(e *Entity, tier int, tick int64) {
	var base *motion.Key
	var short Short
	track := &e.Tiers[tier].Track
	for rest := s.lags; rest != 0; rest &= rest - 1 {
		lag := bits.TrailingZeros32(uint32(rest))
		if acked := tick - 1 - int64(lag); base == nil || base.Tick > acked {
			base, _ = track.Around(acked)
			short = encodeShort(track.Latest(), base)
		}
		s.rows[tier][lag][e.Number] = short
	}
}

// Short encodes the tier's latest keyframe for one viewer, as Shorts does for many.
func (t *Tier) Short(acked int64) Short {
	base, _ := t.Track.Around(acked)
	return encodeShort(t.Track.Latest(), base)
}

func encodeShort(key, base *motion.Key) Short {
	if !motion.Follows(key, base) {
		return 0
	}
	code, n := motion.Residual(key, base).Short()
	return Short(code<<shortLengthBits | uint64(n))
}
