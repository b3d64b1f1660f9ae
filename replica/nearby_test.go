package replica_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

func within(m *replica.Manager, kind breed, centre entity.Vec2, radius float64) (ids []netid.ID) {
	for id := range kind.Within(m, entity.Vec3{X: centre.X, Y: centre.Y}, radius) {
		ids = append(ids, id)
	}
	return ids
}

func TestWithinYieldsTheNearestFirst(t *testing.T) {
	r := newRanch(t)
	far, near := Horses.Spawn(r.m, &Beast{Pos: at(5, 0)}), Horses.Spawn(r.m, &Beast{Pos: at(0, 1)})
	Horses.Spawn(r.m, &Beast{Pos: at(4, 4)})
	Horses.Spawn(r.m, &Beast{Pos: at(math.NaN(), 0)})
	Sailors.Spawn(r.m, new(Beast))
	require.Equal(t, []netid.ID{near, far}, within(r.m, Horses, at(0, 0), 5))
	require.Equal(t, []netid.ID{far}, within(r.m, Horses, at(5, 0), 0))
	require.Len(t, within(r.m, Horses, at(0, 0), math.Inf(1)), 3)
	require.Empty(t, within(r.m, Horses, at(0, 0), -1))
	require.Empty(t, within(r.m, Horses, at(0, 0), math.NaN()))
	require.Empty(t, within(r.m, Horses, at(math.NaN(), 0), 5))
	require.PanicsWithValue(t, `reckon: Within needs a position, and type "note" has no field tagged position`, func() { Notes.Within(r.m, entity.Vec3{}, 1) })

	var visited []netid.ID
	for id := range Horses.Within(r.m, entity.Vec3{Z: 100}, 5) {
		visited = append(visited, id)
		r.m.Despawn(far)
		Horses.Spawn(r.m, new(Beast))
		require.Len(t, within(r.m, Horses, at(0, 0), 5), 2)
	}
	require.Equal(t, []netid.ID{near}, visited)

	high := Planes.Spawn(r.m, &Plane{Pos: entity.Vec3{Y: 100}})
	Planes.Spawn(r.m, &Plane{Pos: entity.Vec3{Z: 100}})
	visited = nil
	for id := range Planes.Within(r.m, entity.Vec3{Y: 99}, 2) {
		visited = append(visited, id)
	}
	require.Equal(t, []netid.ID{high}, visited)
}

func TestWithinSeesWhatTheGameHasJustSet(t *testing.T) {
	r := newRanch(t)
	horse, raft := new(Beast), new(Beast)
	id, raftID := Horses.Spawn(r.m, horse), Sailors.Spawn(r.m, raft)
	found := func(x float64) { t.Helper(); require.Equal(t, []netid.ID{id}, within(r.m, Horses, at(x, 0), 1)) }
	found(0)
	r.tick()
	horse.Pos.X = 100
	found(100) // the first query since Send
	horse.Pos.X = 100.9
	found(101.8) // a short move
	require.Empty(t, within(r.m, Horses, at(99.5, 0), 1))
	horse.Pos.X = 200
	r.m.Teleport(id)
	found(200)
	for _, h := range Horses.All(r.m) {
		h.Pos.X = 300
	}
	found(300)

	horse.Pos.X = 5
	r.attach(id, raftID)
	found(5)
	raft.Pos.X = 400
	r.m.Teleport(raftID)
	found(405)
	for _, s := range Sailors.All(r.m) {
		s.Pos.X = 500
	}
	found(505)

	require.NoError(t, r.m.Do(func() { raft.Pos.X = 600; found(605) }))
	r.step = func() { raft.Pos.X = 700; found(705) }
	r.tick()
}

// picture is where a client drew some entities, as it made an input.
type picture map[netid.ID]entity.Vec2

// shoot has a player note what it draws with each input, and hands the server's handler that.
func (r *rig) shoot(p *player, ids []netid.ID, handle func(*replica.Peer, picture)) {
	pictures := []picture{nil}
	Walk.Sample(p.Client, func() Stick {
		drawn := picture{}
		for _, id := range ids {
			if pos, ok := p.WorldPosition(id); ok {
				drawn[id] = at(pos.X, pos.Y)
			}
		}
		pictures = append(pictures, drawn)
		return Stick{Serial: len(pictures) - 1}
	})
	Walk.Handle(r.m, func(peer *replica.Peer, in Stick) { handle(peer, pictures[in.Serial]) })
}

func TestRewindPutsARiderWhereItWasDrawn(t *testing.T) {
	for horseMode, horses := range Beasts {
		for riderMode, riders := range Beasts {
			t.Run(riderMode+" on "+horseMode, func(t *testing.T) {
				r := newRanch(t)
				horseID, horse := r.horse(horses)
				rider := &Beast{Pos: at(4, 0)}
				riderID := r.attach(riders.Spawn(r.m, rider), horseID)
				p := r.visit(farLink)
				r.run(time.Second)
				var most float64
				r.shoot(p, []netid.ID{riderID}, func(peer *replica.Peer, drawn picture) {
					horseWas, riderWas := *horse, *rider
					peer.Rewind(func() {
						most = max(most, placeOf(t, r.m, riderID).Dist(drawn[riderID]))
						require.Contains(t, within(r.m, riders, drawn[riderID], 1), riderID)
					})
					require.Equal(t, []Beast{horseWas, riderWas}, []Beast{*horse, *rider})
					require.Contains(t, within(r.m, riders, placeOf(t, r.m, riderID), .01), riderID)
				})
				r.run(2 * time.Second)
				require.Less(t, most, .1, "riding")
				require.NoError(t, r.m.Detach(riderID))
				r.run(500 * ms)
				rider.Pos = seat
				r.attach(riderID, horseID)
				r.run(time.Second)
				require.Less(t, most, .6, "getting off and on")
			})
		}
	}
}

func TestWhatRewindAttachesOrDetachesStands(t *testing.T) {
	r := newRanch(t)
	horseID, horse := r.horse(Horses)
	rider, arrow := &Beast{Pos: seat}, new(Beast)
	riderID, arrowID := r.attach(Horses.Spawn(r.m, rider), horseID), Horses.Spawn(r.m, arrow)
	p := r.visit(farLink)
	r.shoot(p, nil, func(*replica.Peer, picture) {})
	r.run(time.Second)
	r.peer(p).Rewind(func() {
		require.NoError(t, r.m.Detach(riderID))
		arrow.Pos = at(0, 1)
		r.attach(arrowID, horseID)
	})
	require.InDelta(t, 0, rider.Pos.Dist(horse.carry(seat)), 1e-9)
	require.Equal(t, at(0, 1), arrow.Pos)
}

func TestRewindNearFindsWhatRewindDoes(t *testing.T) {
	r := newRanch(t)
	rng := rand.New(rand.NewPCG(1, 2))
	somewhere := func() entity.Vec2 { return at(300*rng.Float64(), 300*rng.Float64()) }
	kinds := []breed{Horses, Beasts["extrapolate"], Beasts["snap"], Beasts["slow"]}
	var ids []netid.ID
	var herd []*Beast
	riding := map[int]bool{}
	for i := range 200 {
		herd = append(herd, &Beast{Pos: somewhere(), Yaw: float64(i)})
		ids = append(ids, kinds[i%4].Spawn(r.m, herd[i]))
	}
	r.step = func() {
		for i, b := range herd {
			if !riding[i] {
				gallop(b, r.dt)
			}
		}
		switch i := rng.IntN(len(herd)); rng.IntN(8) {
		case 0:
			if !riding[i] {
				herd[i].Pos = somewhere()
				r.m.Teleport(ids[i])
			}
		case 1:
			if r.m.Attach(ids[i], ids[rng.IntN(len(ids)/2)]) == nil {
				herd[i].Pos, riding[i] = at(8, 0), true
			}
		case 2:
			require.NoError(t, r.m.Detach(ids[i]))
			riding[i] = false
		default:
			herd[len(herd)/2+i/2].Yaw += 3 // It carries nothing, so it only turns back.
		}
	}
	p := r.visit(farLink)
	hits, moved, shots := 0, 0, 0
	r.shoot(p, ids, func(peer *replica.Peer, drawn picture) {
		for range 3 {
			aim := drawn[ids[rng.IntN(len(ids))]].Add(at(2.9, 0))
			find := func(into *[]netid.ID) func() {
				return func() {
					for _, kind := range kinds {
						*into = append(*into, within(r.m, kind, aim, 3)...)
					}
					slices.Sort(*into)
				}
			}
			var all, near []netid.ID
			peer.Rewind(find(&all))
			moved += countMoved(herd, func(count func()) {
				peer.RewindNear(entity.Vec3{X: aim.X, Y: aim.Y}, 3, func() {
					find(&near)()
					count()
				})
			})
			require.Equal(t, all, near)
			hits, shots = hits+len(near), shots+1
		}
	})
	r.run(2 * time.Second)
	hits, moved, shots = 0, 0, 0
	r.run(8 * time.Second)
	require.Greater(t, hits, shots/2)
	require.Less(t, moved/shots, len(herd)/2)
}
