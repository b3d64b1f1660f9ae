package world

import (
	"math/bits"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/motion"
)

// This file writes an entity's news into the table, as part of its capture.

// post writes the news of one level, given the flags that it has raised as if it were level 0.
func (c *shard) post(e *Entity, index int, flags Flags) {
	w, level := c.world, e.Level(index)
	var news bitio.Code
	if flags&Due != 0 {
		news = newsMoving
	}
	other, fields := news|newsOther, flags&Changed != 0 && level.changes.latest == w.Tick
	repeatable := flags&Swerved != 0 && level.RepeatAt == w.Tick
	switch {
	case flags&Regranted != 0, fields && (repeatable || !e.Kind.Tracked):
		w.news.fill(level.row, other, other)
	case fields, flags&Keyed != 0:
		c.postBodies(e, index, news, fields, flags&Keyed != 0)
	default:
		if repeatable {
			news |= newsRepeatable
		}
		if flags&Changed == 0 {
			other = news
		}
		w.news.fill(level.row, news, other)
	}
}

// postBodies encodes a level's new keyframe, its change of public fields, or both, for each column. It leaves
// that to the viewers if they are too few to repay it.
func (c *shard) postBodies(e *Entity, index int, news bitio.Code, fields, keyed bool) {
	w, level := c.world, e.Level(index)
	if viewers := w.viewersOf(e, index); viewers == 0 || fields && 2*viewers < len(w.news.columns) {
		w.news.fill(level.row, news|newsOther, news|newsOther)
		return
	}
	var (
		cell  bitio.Code
		base  *motion.Key
		since int64
	)
	lags := w.news.lags
	for _, column := range w.news.columns {
		acked := w.Tick - 1 - int64(bits.TrailingZeros32(uint32(lags)))
		lags &= lags - 1
		// Most lags have the same base as the one before. A delta names its base by the acknowledged tick.
		if cell == 0 || since > acked || keyed && (base == nil || base.Tick > acked) {
			cell = 0
			if keyed {
				base, _ = level.Track.Around(acked)
			}
			if fields {
				since = level.changes.lastBy(acked)
			} else if code := motion.CompactCode(level.Track.Latest(), base); code != 0 {
				cell = code | newsReady
			}
			if cell == 0 {
				cell = c.encodeUpdate(e, index, update{fields, keyed, base, acked, since})
			}
		}
		column[level.row], column[level.row+1] = news|cell, news|newsOther
	}
}
