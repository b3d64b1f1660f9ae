package world

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/netid"
)

func TestReadSumsUpABlockOfCells(t *testing.T) {
	const longest = 1<<bitio.MaxCodeBits - 1
	update := newsUpdate | newsFields | newsMotionScale*bitio.MaxCodeBits
	column := Column{
		0, newsMoving, newsOther, newsRepeatable | newsMoving, newsReady | bitio.NewCode(5, 3),
		newsReady | newsMoving | update | bitio.NewCode(longest, bitio.MaxCodeBits),
		newsOther | newsLong | update | bitio.NewCode(longest, 0),
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		var rows Block
		var ready, others, repeatable uint32
		count, least, bits, moving := min(random.IntN(2*BlockRows), BlockRows), random.IntN(len(column)), 0, false
		kinds := 1 + random.IntN(len(column)-least)
		for i := range count {
			rows[i] = Row(least + random.IntN(kinds))
			cell := column[rows[i]]
			bits, moving = bits+cell.Len(), moving || cell&newsMoving != 0
			switch cell & newsRepeatable {
			case newsReady:
				ready |= 1 << i
			case newsOther:
				others |= 1 << i
			case newsRepeatable:
				repeatable |= 1 << i
			}
		}
		var cells [BlockRows]bitio.Code
		news := column.Read(&rows, count, &cells)
		require.Equal(t, []any{ready, others, repeatable, bits, moving}, []any{news.Ready(), news.Others(), news.Repeatable(), news.Bits(), news.Moving()})
		for i := range count {
			require.Equal(t, column[rows[i]], cells[i])
		}
	}
}

func TestAChangeLogKnowsTheLastChangeByAnyRecentTick(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	log, ticks := newChangeLog(1), []int64{1}
	for range 2000 {
		now := log.latest + 1 + random.Int64N(1<<random.IntN(8))
		log.add(now)
		ticks = append(ticks, now)
		for by := max(now-200, 1); by <= now+1; by++ {
			after, _ := slices.BinarySearch(ticks, by+1)
			if got := log.lastBy(by); got != ticks[after-1] && (got != 0 || by >= now-64) {
				t.Fatalf("at tick %d the last change by %d is %d, not %d", now, by, ticks[after-1], got)
			}
		}
	}
}

func TestReferencesMayIncludeEachOfTheirIDs(t *testing.T) {
	var set HashSet
	var r References
	ids := []netid.ID{1, 1<<16 - 2, 1 << 40, 77, 78}
	for count, id := range ids {
		r = r.with(id)
		require.Equal(t, count >= 4, r.MayInclude(&set))
		for _, held := range ids[:count+1] {
			set.Add(held)
			require.True(t, r.MayInclude(&set))
			set.Remove(held)
		}
	}
	require.Equal(t, manyReferences, r.with(5))
}

func TestTheColumnsOfLagsThatNoViewerHasAreLetGo(t *testing.T) {
	var table newsTable
	for tick := int64(1); tick <= spareLife; tick++ {
		table.begin(tick)
		table.recent[tick%lagMemory] = 1
		if tick == 1 {
			table.recent[1] = 0xffff
		}
		if tick == 2 {
			require.Len(t, table.columns, 16)
		}
	}
	require.Len(t, table.columns, 1)
	for _, column := range slices.Concat(table.spare[:cap(table.spare)], table.columns[1:cap(table.columns)]) {
		require.Nil(t, column)
	}
}
