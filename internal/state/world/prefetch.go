package world

import (
	"math/bits"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/workers/prefetch"
)

var (
	// sampledSize is how much of a Level is used to sample it, and capturedSize how much of an Entity.
	sampledSize  = prefetch.SizeBefore[Level]("Track") + prefetch.SizeBefore[motion.Track]("Delay")
	capturedSize = prefetch.SizeBefore[Entity]("declared") + sampledSize
	encodedSize  = prefetch.SizeBefore[Entity]("Tuning")
)

// Prefetch prefetches what is read to encode the entity.
func (e *Entity) Prefetch() { prefetch.Bytes(e, encodedSize) }

// prefetchToCapture prefetches the entities that follow the first, each one link of its pointers further.
func (w *World) prefetchToCapture(entities []*Entity) {
	const entityAhead, tableAhead, levelsAhead = 16, 10, 4
	if len(entities) <= entityAhead {
		return
	}
	prefetch.Bytes(entities[entityAhead], capturedSize)
	if w.coarserCount == 0 {
		return
	}
	if e := entities[tableAhead]; e.inUse != 0 {
		prefetch.Slice(e.coarser[bits.TrailingZeros32(e.inUse):bits.Len32(e.inUse)])
	}
	for _, level := range entities[levelsAhead].coarserLevels {
		prefetch.Bytes(level, sampledSize)
	}
}
