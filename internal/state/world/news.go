package world

import (
	"math/bits"
	"slices"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/motion"
)

// The news table says, for each level of each entity, what its viewers have to do in this tick. Most often
// that is nothing, or to send a keyframe or an update, which the table holds ready encoded. A viewer then
// reads neither the entity nor its own record of it.
//
// Those bits depend on what the viewer has acknowledged, so the table has a column for each lag that
// viewers lately had. It is filled in during the capture, while the entity is in the processor's cache.

const (
	// maxLag is the longest round trip, in ticks, that gets a column.
	maxLag = 32
	// lagMemory is the ticks after which a lag that no viewer has loses its column.
	lagMemory = 8
	// spareLife is the most ticks for which the memory of such a column is kept for another lag.
	spareLife = 128
)

// Row is a place in a column. Each level has two rows. The first is for the viewers that see only public
// fields and are in sync, and the second for all others.
type Row uint32

const (
	// NoRow stands in for the rows of a level that was made after the latest capture. It tells viewers to look
	// at the entity's Flags. Row 0 never has news.
	NoRow    Row = 2
	firstRow Row = 4
)

// Lags is a set of lags: the ticks between the present one and a viewer's acknowledged one.
type Lags uint32

type newsTable struct {
	columns []Column // one for each of lags, in order
	spare   []Column
	lags    Lags
	recent  [lagMemory]Lags
	rows    Row  // how many there are
	widened bool // a column is new in this tick
	free    []Row
	joined  []*Entity // those that have a level with no row
}

// Expect notes the lags of some viewers, for the ticks to come.
func (w *World) Expect(lags Lags) { w.news.recent[w.Tick%lagMemory] |= lags }

// News returns the column for an acknowledged tick, which is nil if nobody expected that lag. It adds
// the lag to lags.
func (w *World) News(acked int64, lags *Lags) Column {
	t, lag := &w.news, w.Tick-acked-1
	if lag >= maxLag {
		return nil
	}
	*lags |= 1 << lag
	if t.lags&(1<<lag) == 0 {
		return nil
	}
	return t.columns[bits.OnesCount32(uint32(t.lags&(1<<lag-1)))]
}

// newRow returns the first of two rows that are not in use.
func (t *newsTable) newRow() Row {
	if last := len(t.free) - 1; last >= 0 {
		row := t.free[last]
		t.free = t.free[:last]
		return row
	}
	t.rows = max(t.rows, firstRow) + 2
	return t.rows - 2
}

func (t *newsTable) release(level *Level) {
	if level.row != NoRow {
		t.fill(level.row, 0, 0)
		t.free = append(t.free, level.row)
	}
}

// begin makes the table ready for a tick.
func (t *newsTable) begin(tick int64) {
	for _, e := range t.joined {
		for _, level := range e.coarserLevels {
			if level.row == NoRow && !e.Gone {
				level.row = t.newRow()
			}
		}
	}
	clear(t.joined)
	t.joined = t.joined[:0]

	var lags Lags
	for _, recent := range t.recent {
		lags |= recent
	}
	t.recent[tick%lagMemory], t.lags, t.widened = 0, lags, len(t.columns) < bits.OnesCount32(uint32(lags))
	if tick%spareLife == 0 {
		clear(t.spare)
		t.spare = t.spare[:0]
	}
	// Any column will do for any lag: the keyframes that it holds are about to be replaced.
	for len(t.columns) > bits.OnesCount32(uint32(lags)) {
		last := len(t.columns) - 1
		t.spare = append(t.spare, t.columns[last][:0])
		t.columns = slices.Delete(t.columns, last, last+1)
	}
	for len(t.columns) < bits.OnesCount32(uint32(lags)) {
		var column Column
		if last := len(t.spare) - 1; last >= 0 {
			column = t.spare[last]
			t.spare = slices.Delete(t.spare, last, last+1)
		}
		t.columns = append(t.columns, column)
	}
	for i, column := range t.columns {
		rows := int(max(t.rows, firstRow))
		t.columns[i] = slices.Grow(column, rows-len(column))[:rows]
		clear(t.columns[i][len(column):])
		t.columns[i][NoRow], t.columns[i][NoRow+1] = newsOther, newsOther
	}
}

// fill sets a level's two rows in every column.
func (t *newsTable) fill(row Row, first, second bitio.Code) {
	for _, column := range t.columns {
		column[row], column[row+1] = first, second
	}
}

// fillEntity sets all of an entity's rows.
func (t *newsTable) fillEntity(e *Entity, news bitio.Code) {
	t.fill(e.declared.row, news, news)
	for _, level := range e.coarserLevels {
		if level.row != NoRow {
			t.fill(level.row, news, news)
		}
	}
}

// CompactKeyframe encodes the level's latest keyframe for one viewer, as the table does for many. It
// returns zero if the keyframe has no compact code.
func (l *Level) CompactKeyframe(acked int64) bitio.Code {
	base, _ := l.Track.Around(acked)
	return motion.CompactCode(l.Track.Latest(), base)
}

// Row returns the first of the level's two rows.
func (l *Level) Row() Row { return l.row }
