package wire_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/wire"
)

func TestExtendedHeadersRoundTripWithinTheirBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
		h := wire.Header{
			Tick: rapid.Int64Range(1, wire.MaxTick).Draw(t, "tick"), GapShift: rapid.UintRange(0, 20).Draw(t, "shift"),
			Part: rapid.IntRange(0, wire.MaxParts-1).Draw(t, "part"),
			More: flag("more"), Holds: flag("holds"), Partial: flag("partial"), Resent: flag("resent"),
		}
		h.Acked = h.Tick - rapid.Int64Range(1, min(h.Tick, 1<<32)).Draw(t, "lag")
		if h.Part == 0 {
			h.Skipped = rapid.Int64Range(0, wire.MaxSkipped).Draw(t, "skipped")
			h.Withheld = h.Skipped > 0 && flag("withheld")
		}
		var w bitio.Writer
		h.Write(&w, flag("short"))
		require.LessOrEqual(t, w.Len()+wire.MaxGapBits, wire.MaxHeaderBits)
		r := bitio.NewReader(w.Bytes())
		require.Equal(t, h, wire.ReadHeader(r, h.Tick-1))
		require.NoError(t, r.Err())
	})
}

func TestHeadersThatCountTooFarAreRefused(t *testing.T) {
	for _, h := range []wire.Header{{Tick: 900, Part: wire.MaxParts}, {Tick: 900, Skipped: wire.MaxSkipped + 1}} {
		var w bitio.Writer
		h.Write(&w, false)
		r := bitio.NewReader(w.Bytes())
		wire.ReadHeader(r, 0)
		require.ErrorIs(t, r.Err(), wire.ErrState, "%+v", h)
	}
}

func TestEveryKindOfEntryRoundTripsWithAndWithoutHolds(t *testing.T) {
	for kind := wire.Fields; kind <= wire.Hold; kind++ {
		for _, holds := range []bool{true, false} {
			var w bitio.Writer
			switch {
			case holds:
				w.Bits(kind.Code(true).Bits())
			case kind == wire.Hold:
				continue
			default:
				kind.Write(&w)
			}
			w.Bits(0b101, 3)
			r := bitio.NewReader(w.Bytes())
			require.Zero(t, r.Bits(2), "no compact keyframe starts so")
			require.Equal(t, kind, wire.ReadEntry(r, holds))
			require.EqualValues(t, 0b101, r.Bits(3), "the body follows at once")
		}
	}
}

// FuzzHeader demands that a header that is accepted is within its limits, and means the same when it
// is written again.
func FuzzHeader(f *testing.F) {
	for _, h := range []wire.Header{
		{Tick: 9, Acked: 7}, {Tick: 300, Acked: 2, Skipped: 40, Withheld: true, Holds: true},
		{Tick: 70, Acked: 60, Part: 3, More: true, Partial: true}, {Tick: 70, Acked: 60, Resent: true},
	} {
		var w bitio.Writer
		h.Write(&w, false)
		f.Add(w.Bytes(), uint32(h.Tick))
	}
	f.Fuzz(func(t *testing.T, data []byte, before uint32) {
		r := bitio.NewReader(data)
		h := wire.ReadHeader(r, int64(before))
		if r.Err() != nil {
			return
		}
		require.True(t, 0 <= h.Acked && h.Acked < h.Tick && h.Tick <= wire.MaxTick, "%+v", h)
		require.True(t, h.Part >= 0 && h.Part < wire.MaxParts && h.Skipped >= 0 && h.Skipped <= wire.MaxSkipped, "%+v", h)
		r.Bits(2)
		require.True(t, wire.ReadEntry(r, h.Holds) != wire.Hold || h.Holds)

		h.Withheld = h.Withheld && h.Skipped > 0 // it speaks only of ticks that were skipped
		var w bitio.Writer
		h.Write(&w, false)
		require.Equal(t, h, wire.ReadHeader(bitio.NewReader(w.Bytes()), 0))
	})
}

func TestALastSpawnPastTheInputDoesNotWrapAround(t *testing.T) {
	header := wire.FieldsHeader{Present: true, Owned: true, Posed: true, LastSpawn: 7, Origin: wire.Origin{Frame: 7}}
	var w bitio.Writer
	header.Write(&w)
	require.Less(t, w.Len(), 53, "a gamma this long is more than JavaScript reads")
	header.LastSpawn = 0
	require.Equal(t, header, wire.ReadFieldsHeader(bitio.NewReader(w.Bytes()), false))
}

func FuzzFieldsHeader(f *testing.F) {
	var w bitio.Writer
	(&wire.FieldsHeader{Present: true, Posed: true, Exact: true, Numbers: []codec.Number{{Index: 1, Value: 0.1}, {Index: 7, Value: 2}}}).Write(&w)
	f.Add(w.Bytes())
	w = bitio.Writer{}
	(&wire.FieldsHeader{Present: true, Posed: true, Input: 9, LastSpawn: 7, Origin: wire.Origin{Frame: 7, Ordinal: 1}}).Write(&w)
	f.Add(w.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bitio.NewReader(data)
		header := wire.ReadFieldsHeader(r, false)
		if r.Err() != nil {
			return
		}
		var again bitio.Writer
		header.Write(&again)
		require.Equal(t, header, wire.ReadFieldsHeader(bitio.NewReader(again.Bytes()), false))
	})
}
