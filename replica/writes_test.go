package replica_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
)

func TestAnOwnersWritesAreRelayedUnderLoss(t *testing.T) {
	r := newRig(t)
	cursor := &Cursor{Color: 3}
	id := Cursors.Spawn(r.m, cursor)
	owner, other := r.join(badLink), r.join(badLink)
	r.peer(owner).Own(id)
	r.run(3 * time.Second)
	mine := Cursors.Get(owner, id)
	require.Equal(t, 3, mine.Color)
	for i := range 60 {
		mine.Pos.X, mine.Color, cursor.Score = float64(i), i, i
		r.tick()
		require.Equal(t, float64(i), mine.Pos.X, "the echo does not pull it back")
	}
	mine.Color = 200
	r.lose(owner.up)
	r.converge(owner, other)
	require.Equal(t, &Cursor{Pos: at(59, 0), Color: 200, Score: 59}, Cursors.Get(other, id))

	mine.Score, Cursors.Get(other, id).Color = 1000, 1
	r.run(2 * time.Second)
	require.Equal(t, &Cursor{Pos: at(59, 0), Color: 200, Score: 59}, cursor, "only the owner writes, and only client fields")
}

func TestARefusedOrOverruledWriteIsPutBack(t *testing.T) {
	r := newRig(t)
	cursor := &Cursor{Score: 9}
	id := Cursors.Spawn(r.m, cursor)
	p := r.join(farLink)
	r.peer(p).Own(id)
	replica.CheckWrites(r.m, Cursors, func(from replica.From, current, proposed *Cursor) bool {
		require.Equal(t, replica.From{Peer: r.peer(p), Entity: id, Tick: r.m.Tick()}, from)
		require.Equal(t, 9, proposed.Score)
		return proposed.Pos.Dist(current.Pos) < 2
	})
	r.run(time.Second)
	mine := Cursors.Get(p, id)
	for _, c := range [][2]float64{{1, 1}, {50, 1}, {2, 2}} {
		mine.Pos.X = c[0]
		r.run(time.Second)
		require.Equal(t, c[1], cursor.Pos.X)
		require.Equal(t, c[1], mine.Pos.X)
	}
	mine.Color = 1
	r.tick()
	cursor.Color = 2
	r.run(time.Second)
	require.Equal(t, []int{2, 2}, []int{cursor.Color, mine.Color})
}

func TestALateWriteFromAFormerOwnerIsDropped(t *testing.T) {
	r := newRig(t)
	cursor := &Cursor{}
	id := Cursors.Spawn(r.m, cursor)
	a, b := r.join(cleanLink), r.join(cleanLink)
	r.peer(a).Own(id)
	r.run(time.Second)
	Cursors.Get(a, id).Color, a.up.holding = 5, true
	r.ticks(3)
	r.peer(b).Own(id)
	r.tick()
	r.peer(a).Own(id)
	a.up.release()
	r.converge(a, b)
	require.Zero(t, cursor.Color)
	Cursors.Get(a, id).Color = 6
	r.converge(a, b)
	require.Equal(t, 6, cursor.Color)
}
