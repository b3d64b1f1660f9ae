package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
)

// hold is a packet that puts slot 0 on hold.
func hold(tick, acked int64) []byte {
	var w bitio.Writer
	wire.Header{Tick: tick, Acked: acked, Holds: true}.Write(&w, false)
	w.Bits(wire.Gap(0, 0))
	w.Bits(wire.Hold.Code(true).Bits())
	return w.Bytes()
}

// impliedMove has a keyframe of keyTick, which is based on one of tick 1 at rest, and whose velocity
// follows from the keyframe before it.
func impliedMove(tick, acked, keyTick, x int64) []byte {
	w := open(tick, acked, wire.Motion)
	delta := motion.Delta{Tick: keyTick, Base: 1, Implied: true, Pos: motion.Vector{x}}
	delta.Write(w, tick, acked)
	return w.Bytes()
}

func newSnappingMirror(t *testing.T) *Mirror {
	m := newMirror(t)
	m.Kinds[ships].Smoothing = schema.Snap
	return m
}

func TestAHoldCountsInAnyOrderWithItsEntitysEnter(t *testing.T) {
	packets := [][]byte{enter(1, 0, ships, 7), impliedMove(2, 0, 2, 10), hold(3, 0)}
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		m := newSnappingMirror(t)
		m.take(t, packets[order[0]], packets[order[1]], packets[order[2]], onlyTick(4, 0))
		m.drawAt(4)
		require.EqualValues(t, 10, m.Get(7).Value.(*ship).Pos.X, "in the order %v", order)
	}
}

func TestAnEntityThatSnapsTrustsNoImpliedVelocityWhenAHoldReplacesTheRepair(t *testing.T) {
	m := newSnappingMirror(t)
	// The packet of tick 2 is lost, with the keyframe that this one follows.
	m.take(t, enter(1, 0, ships, 7), impliedMove(5, 1, 3, 20), hold(6, 5))
	m.drawAt(6)
	require.EqualValues(t, 20, m.Get(7).Value.(*ship).Pos.X)
}
