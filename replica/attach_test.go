package replica_test

import (
	"bytes"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// leap is the most that a rider may move in a frame: three times what its horse does.
const leap = 3.0 * gallopSpeed / 60

func TestARiderStaysInItsSeatAndGetsOnAndOffWithoutALeap(t *testing.T) {
	for horseMode, horses := range Beasts {
		for riderMode, riders := range Beasts {
			t.Run(riderMode+" on "+horseMode, func(t *testing.T) {
				r := newRanch(t)
				horseID, horse := r.horse(horses)
				rider := new(Beast)
				riderID := riders.Spawn(r.m, rider)
				p := r.visit(roughLink)
				offSeat := func() float64 { return placeOf(t, p, riderID).Dist(horses.Get(p, horseID).carry(seat)) }
				// A horse that snaps, or is corrected, makes leaps of its own.
				riderStride, horseStride := r.stride(p, riderID), r.stride(p, horseID)
				ownStride := func() float64 { return riderStride() - horseStride() }
				for range 4 {
					// The rider waits where the horse is about to be.
					rider.Pos = horse.carry(at(9.6, 2.4))
					r.m.Teleport(riderID)
					r.worst(p, time.Second, ownStride)

					rider.Pos = seat
					r.attach(riderID, horseID)
					require.Less(t, r.worst(p, time.Second, ownStride), leap, "getting on")
					require.Less(t, r.worst(p, 2*time.Second, func() float64 { ownStride(); return offSeat() }), .001)

					require.NoError(t, r.m.Detach(riderID))
					require.InDelta(t, 0, rider.Pos.Dist(horse.carry(seat)), 1e-9)
					require.Less(t, r.worst(p, time.Second, ownStride), leap, "getting off")
					require.InDelta(t, 0, placeOf(t, p, riderID).Dist(rider.Pos), .01)
				}
				r.converge(p)
			})
		}
	}
}

func TestAStillRiderCostsNoBytes(t *testing.T) {
	t.Parallel()
	cost := func(riders int) int {
		r := newSerialRig(t, ranch, replica.Config{}, linkTimeout)
		horseID, _ := r.horse(Horses)
		for range riders {
			r.attach(Horses.Spawn(r.m, &Beast{Pos: seat}), horseID)
		}
		p := r.visit(cleanLink)
		r.run(time.Second)
		before := r.peer(p).Stats().BytesSent
		r.run(10 * time.Second)
		return int(r.peer(p).Stats().BytesSent - before)
	}
	// The slots of the riders lengthen only the gap before the horse's.
	require.InDelta(t, cost(0), cost(3), 100)
}

func TestRidersKeepTheirSeatsUnderPressure(t *testing.T) {
	r := newRanch(t)
	mounts := map[netid.ID]netid.ID{}
	var herd []*Beast
	for i := range 150 {
		herd = append(herd, &Beast{Pos: at(float64(i), 0), Yaw: float64(i)})
		rider := Horses.Spawn(r.m, &Beast{Pos: seat})
		mounts[rider] = Horses.Spawn(r.m, herd[i])
		r.attach(rider, mounts[rider])
	}
	r.step = func() {
		for _, horse := range herd {
			gallop(horse, r.dt)
		}
	}
	r.m.OnJoin(func(p *replica.Peer) { p.SetBudget(3000) })
	p := r.dial(roughLink, ranch, replica.ClientConfig{})
	require.Less(t, r.worst(p, 10*time.Second, func() (most float64) {
		for rider, horse := range mounts {
			if Horses.Get(p, rider) != nil {
				require.NotNil(t, Horses.Get(p, horse), "a rider entered before its horse")
				most = max(most, placeOf(t, p, rider).Dist(Horses.Get(p, horse).carry(seat)))
			}
		}
		return most
	}), .001)
	require.Greater(t, r.peer(p).Pressure(), 3.0)
	require.Equal(t, 300, Horses.Len(p))
}

func TestAttachmentsNest(t *testing.T) {
	r := newRanch(t)
	raftID, raft := r.horse(Beasts["extrapolate"])
	// The child comes first, and of a type that enters sooner than its parent's.
	hatID := Beasts["snap"].Spawn(r.m, &Beast{Pos: at(0, 1)})
	sailorID := r.attach(Horses.Spawn(r.m, &Beast{Pos: seat, Yaw: math.Pi / 2}), raftID)
	r.attach(hatID, sailorID)
	p := r.dial(roughLink, ranch, replica.ClientConfig{})
	hatOn := func(raft *Beast) entity.Vec2 { return raft.carry(seat).Add(at(-1, 0)) }
	require.Less(t, r.worst(p, 3*time.Second, func() float64 {
		if Beasts["snap"].Get(p, hatID) == nil {
			return 0
		}
		return placeOf(t, p, hatID).Dist(hatOn(Beasts["extrapolate"].Get(p, raftID)))
	}), .001)
	require.InDelta(t, 0, placeOf(t, r.m, hatID).Dist(hatOn(raft)), 1e-9)
	r.converge(p)
	r.m.Despawn(raftID)
	require.Nil(t, Beasts["snap"].Get(r.m, hatID))
	r.converge(p)
}

func TestAQuaternionTurnsAnOffsetInTheGamesOwnAxes(t *testing.T) {
	r := newRanch(t)
	half := math.Sqrt(.5)
	p := r.visit(cleanLink)
	for turn, want := range map[entity.Quat]entity.Vec3{
		{}:                 {X: 11, Y: 22, Z: 33},
		{X: half, W: half}: {X: 11, Y: 17, Z: 32},
		{Y: half, W: half}: {X: 13, Y: 22, Z: 29},
		{Z: 3, W: 3}:       {X: 8, Y: 21, Z: 33},
	} {
		pilot := Planes.Spawn(r.m, &Plane{Pos: entity.Vec3{X: 1, Y: 2, Z: 3}})
		r.attach(pilot, Planes.Spawn(r.m, &Plane{Pos: entity.Vec3{X: 10, Y: 20, Z: 30}, Turn: turn}))
		r.run(time.Second)
		onServer, _ := r.m.WorldPosition(pilot)
		drawn, _ := p.WorldPosition(pilot)
		require.InDelta(t, 0, onServer.Dist(want), 1e-9, turn)
		require.InDelta(t, 0, drawn.Dist(want), .001, turn)
	}
}

// sail has a player predict a sailor, whom its stick walks to and fro.
func (r *rig) sail(p *player) (netid.ID, *Beast) {
	sailor, frames := new(Beast), 0
	id := Sailors.Spawn(r.m, sailor)
	r.peer(p).Own(id)
	replica.Predict(r.m, Sailors, Walk, walk)
	replica.Predict(p, Sailors, Walk, walk)
	Walk.Sample(p.Client, func() Stick {
		frames++
		return Stick{X: float64(frames/30%2*2 - 1)}
	})
	r.run(time.Second)
	return id, sailor
}

func TestAPredictedSailorWalksAMovingRaftWithoutCorrections(t *testing.T) {
	r := newRanch(t)
	p := r.visit(roughLink)
	sailorID, sailor := r.sail(p)
	raftID, _ := r.horse(Horses)
	r.ticks(2)
	before := p.Stats().Corrections
	sailor.Pos = seat
	r.attach(sailorID, raftID)
	require.Less(t, r.worst(p, time.Second, r.stride(p, sailorID)), leap)
	require.Less(t, r.worst(p, 10*time.Second, func() float64 {
		return placeOf(t, p, sailorID).Dist(Horses.Get(p, raftID).carry(Sailors.Get(p, sailorID).Pos))
	}), .001)
	require.NoError(t, r.m.Detach(sailorID))
	require.Less(t, r.worst(p, time.Second, r.stride(p, sailorID)), leap)
	require.Less(t, placeOf(t, p, sailorID).Dist(sailor.Pos), .5)
	require.Equal(t, before, p.Stats().Corrections)
}

func TestARiderStaysOnAPredictedHorse(t *testing.T) {
	r := newRanch(t)
	p := r.visit(roughLink)
	horseID, _ := r.sail(p)
	riderID := r.attach(Horses.Spawn(r.m, &Beast{Pos: seat}), horseID)
	r.run(time.Second)
	require.Less(t, r.worst(p, 5*time.Second, func() float64 {
		return placeOf(t, p, riderID).Dist(Sailors.Get(p, horseID).carry(seat))
	}), .001)
}

func TestASimulatedArrowSticksInAHorse(t *testing.T) {
	r := newRanch(t)
	horseID, _ := r.horse(Horses)
	arrow := new(Hero)
	arrowID := Spears.Spawn(r.m, arrow)
	p := r.visit(roughLink)
	arrow.Pos = seat
	r.attach(arrowID, horseID)
	r.run(time.Second)
	require.Less(t, r.worst(p, 2*time.Second, func() float64 {
		return placeOf(t, p, arrowID).Dist(Horses.Get(p, horseID).carry(seat))
	}), .001)
	require.NoError(t, r.m.Detach(arrowID))
	require.Less(t, r.worst(p, time.Second, r.stride(p, arrowID)), leap)
	r.converge(p)
}

func TestAnOwnerWritesItsOffset(t *testing.T) {
	r := newRanch(t)
	p := r.visit(roughLink)
	walker := new(Walker)
	walkerID := Walkers.Spawn(r.m, walker)
	r.peer(p).Own(walkerID)
	r.run(time.Second)
	raftID, raft := r.horse(Horses)
	stroll := func() {
		stride := r.stride(p, walkerID)
		require.Less(t, r.worst(p, 2*time.Second, func() float64 {
			Walkers.Get(p, walkerID).Pos.Y += .01
			return stride()
		}), leap)
		r.run(time.Second)
	}
	// The offset is the position that the walker has already, so only the frame changes.
	r.attach(walkerID, raftID)
	stroll()
	require.InDelta(t, 0, walker.Pos.Dist(Walkers.Get(p, walkerID).Pos), .01)
	require.InDelta(t, 1, walker.Pos.Y, .2)
	require.InDelta(t, 0, placeOf(t, p, walkerID).Dist(Horses.Get(p, raftID).carry(walker.Pos)), .01)

	ashore := raft.carry(walker.Pos)
	require.NoError(t, r.m.Detach(walkerID))
	stroll()
	require.InDelta(t, 0, walker.Pos.Dist(ashore.Add(at(0, 1))), .2)
	r.converge(p)
}

func TestAStepTouchesAndSpawnsInItsOwnFrame(t *testing.T) {
	r := newRanch(t)
	raftID, _ := r.horse(Horses)
	sailor, crate, ashore := new(Beast), &Beast{Pos: at(1, 0)}, &Beast{Pos: at(1, 0)}
	sailorID, crateID := r.attach(Sailors.Spawn(r.m, sailor), raftID), r.attach(Beasts["slow"].Spawn(r.m, crate), raftID)
	Beasts["slow"].Spawn(r.m, ashore)
	push := func(b *Beast, in Stick, s replica.Step) {
		walk(b, in, s.DT)
		for _, c := range replica.Touch(s, Beasts["slow"].(*entity.Type[Beast]), .5) {
			c.Pos.X = b.Pos.X + .5
		}
		if in.Fire {
			replica.Spawn(s, Spears, &Hero{Pos: b.Pos})
		}
	}
	p := r.visit(farLink)
	r.peer(p).Own(sailorID)
	replica.PredictTicks(r.m, Sailors, Walk, push)
	replica.PredictTicks(p, Sailors, Walk, push)
	frames := 0
	Walk.Sample(p.Client, func() Stick {
		frames++
		return Stick{X: float64(min(frames/30, 1)), Fire: frames == 90}
	})
	spears := map[netid.ID]bool{}
	require.Less(t, r.worst(p, 5*time.Second, func() (most float64) {
		raft := Horses.Get(p, raftID)
		for id, spear := range Spears.All(p) {
			spears[id], most = true, max(most, placeOf(t, p, id).Dist(raft.carry(spear.Pos)))
		}
		return max(most, placeOf(t, p, crateID).Dist(raft.carry(Beasts["slow"].Get(p, crateID).Pos)))
	}), .001)
	require.Len(t, spears, 2, "a stand-in, and then the server's")
	require.InDelta(t, sailor.Pos.X+.5, crate.Pos.X, .05)
	require.Equal(t, at(1, 0), ashore.Pos)
}

func TestAnOrientationMustBeUsable(t *testing.T) {
	t.Parallel()
	flat, solid := reflect.TypeFor[entity.Vec2](), reflect.TypeFor[entity.Vec3]()
	number, quat := reflect.TypeFor[float64](), reflect.TypeFor[entity.Quat]()
	field := func(name string, t reflect.Type, tag string) reflect.StructField {
		return reflect.StructField{Name: name, Type: t, Tag: reflect.StructTag(`net:"` + tag + `"`)}
	}
	for want, fields := range map[string][]reflect.StructField{
		"use an angle or a quaternion": {field("Pos", flat, "position"), field("Yaw", number, "orientation")},
		"needs a position":             {field("Yaw", number, "angle,orientation")},
		"2 axes; use an angle":         {field("Pos", flat, "position"), field("Turn", quat, "orientation")},
		"remove owner, team and group": {field("Pos", flat, "position"), field("Yaw", number, "angle,orientation,owner")},
		"already the orientation":      {field("Pos", solid, "position"), field("Yaw", number, "angle,orientation"), field("Turn", quat, "orientation")},
		"inside a slice":               {field("Pos", flat, "position"), field("Parts", reflect.SliceOf(reflect.StructOf([]reflect.StructField{field("Yaw", number, "angle,orientation")})), "")},
	} {
		_, err := codec.Compile("body", reflect.StructOf(fields))
		require.ErrorContains(t, err, want)
	}
}

func TestATeleportIsNotBlended(t *testing.T) {
	r := newRanch(t)
	horse, rider := &Beast{Pos: at(500, 0)}, new(Beast)
	horseID, riderID := Horses.Spawn(r.m, horse), Horses.Spawn(r.m, rider)
	p := r.visit(cleanLink)
	leaps := func() float64 { return r.worst(p, time.Second, r.stride(p, riderID)) }
	r.attach(riderID, horseID)
	r.m.Teleport(riderID)
	require.InDelta(t, 500, leaps(), .01)
	horse.Pos.X = 800
	r.m.Teleport(horseID)
	require.InDelta(t, 300, leaps(), .01)
}

func TestTwoEntitiesCanSwapRoles(t *testing.T) {
	r := newRanch(t)
	a, b := &Beast{Pos: at(100, 0)}, &Beast{Pos: at(1, 0)}
	aID := Beasts["extrapolate"].Spawn(r.m, a)
	bID := r.attach(Horses.Spawn(r.m, b), aID)
	p := r.visit(roughLink)
	require.NoError(t, r.m.Detach(bID))
	a.Pos = at(-1, 0)
	r.attach(aID, bID)
	require.Less(t, r.worst(p, time.Second, func() float64 {
		return placeOf(t, p, aID).Dist(at(100, 0)) + placeOf(t, p, bID).Dist(at(101, 0))
	}), .001)
	r.converge(p)
}

func TestAttachmentsAreSaved(t *testing.T) {
	r := newRanch(t)
	// The child is saved first.
	riderID := Horses.Spawn(r.m, &Beast{Pos: seat})
	var plain, attached bytes.Buffer
	require.NoError(t, r.m.Save(&plain))
	horseID := Sailors.Spawn(r.m, &Beast{Pos: at(10, 0), Yaw: 1})
	r.attach(riderID, horseID)
	require.NoError(t, r.m.Save(&attached))
	require.Equal(t, "RECKONW\x01", plain.String()[:8], "a release from before attachments can read it")
	require.Equal(t, "RECKONW\x02", attached.String()[:8])

	ids := must(r.m.Import(&attached))
	require.Equal(t, seat, Horses.Get(r.m, ids[riderID]).Pos)
	horse := Sailors.Get(r.m, ids[horseID])
	horse.Pos.X = 50
	require.InDelta(t, 0, placeOf(t, r.m, ids[riderID]).Dist(horse.carry(seat)), 1e-9)
	require.InDelta(t, 0, placeOf(t, r.visit(cleanLink), ids[riderID]).Dist(horse.carry(seat)), .01)
}

func TestAttachmentsMoveBetweenRooms(t *testing.T) {
	r := newRanch(t)
	other, horse := r.open("other"), &Beast{Pos: at(10, 0), Yaw: 1}
	horseID := Horses.Spawn(r.m, horse)
	riderID := r.attach(Sailors.Spawn(r.m, &Beast{Pos: seat}), horseID)
	hatID := r.attach(Horses.Spawn(r.m, &Beast{Pos: at(0, 1)}), riderID)
	p := r.visit(cleanLink)
	r.peer(p).Own(riderID)

	r.peer(p).Move("nowhere", func(error) {})
	r.run(time.Second)
	require.Equal(t, seat, Sailors.Get(r.m, riderID).Pos, "a move that fails changes nothing")

	r.peer(p).Move("other", nil)
	r.run(time.Second)
	require.NotNil(t, Horses.Get(r.m, horseID))
	require.InDelta(t, 0, Sailors.Get(other, riderID).Pos.Dist(horse.carry(seat)), 1e-9, "its horse stayed behind")
	require.Equal(t, at(0, 1), Horses.Get(other, hatID).Pos)
	require.InDelta(t, 0, placeOf(t, p, hatID).Dist(horse.carry(seat).Add(at(0, 1))), .01)
}

func TestAPassengerStaysWhenTheDriverLeavesOrMoves(t *testing.T) {
	t.Parallel()
	for _, moves := range []bool{false, true} {
		r := newSerialRig(t, ranch, replica.Config{}, linkTimeout)
		other, cart := r.open("other"), &Beast{Pos: at(10, 0), Yaw: 1}
		driver, passenger := r.visit(cleanLink), r.visit(cleanLink)
		cartID := Horses.Spawn(r.m, cart)
		benchID := r.attach(Horses.Spawn(r.m, new(Beast)), cartID)
		riderID := r.attach(Sailors.Spawn(r.m, &Beast{Pos: seat}), benchID)
		hatID := r.attach(Horses.Spawn(r.m, &Beast{Pos: at(0, 1)}), riderID)
		parrotID := r.attach(Horses.Spawn(r.m, new(Beast)), hatID)
		r.peer(driver).Own(cartID)
		r.peer(driver).Own(parrotID)
		r.peer(passenger).Own(riderID)
		r.converge(driver, passenger)
		riderAt, hatAt := placeOf(t, r.m, riderID), placeOf(t, r.m, hatID)

		if moves {
			r.peer(driver).Move("nowhere", func(error) {})
			r.run(time.Second)
			require.Equal(t, seat, Sailors.Get(r.m, riderID).Pos, "a move that fails changes nothing")
			r.peer(driver).Move("other", nil)
		} else {
			require.NoError(t, driver.Close())
		}
		r.until(func() bool { return Horses.Get(r.m, cartID) == nil })
		r.converge(passenger)
		require.True(t, passenger.Owns(riderID))
		require.Equal(t, riderAt, Sailors.Get(r.m, riderID).Pos)
		require.Equal(t, hatAt, placeOf(t, r.m, hatID))
		require.Equal(t, 1, Horses.Len(r.m), "the bench and the driver's parrot have gone")
		if moves {
			require.Equal(t, []int{3, 0}, []int{Horses.Len(other), Sailors.Len(other)})
			require.NotNil(t, other.Owner(parrotID))
		}
	}
}

func TestARiderThatIsSavedAloneLoadsWhereItWas(t *testing.T) {
	r := newRanch(t)
	horse := &Beast{Pos: at(10, 0), Yaw: 1}
	riderID := r.attach(Sailors.Spawn(r.m, &Beast{Pos: seat}), Horses.Spawn(r.m, horse))
	var saved bytes.Buffer
	require.NoError(t, r.m.SaveEntity(&saved, riderID))
	other := r.open("other")
	ids := must(other.Import(&saved))
	require.InDelta(t, 0, Sailors.Get(other, ids[riderID]).Pos.Dist(horse.carry(seat)), 1e-9)
}

func TestSetParentDetachesFromAnotherParent(t *testing.T) {
	r := newRanch(t)
	rider := &Beast{Pos: seat}
	horseID := Horses.Spawn(r.m, &Beast{Pos: at(10, 0)})
	riderID := r.attach(Horses.Spawn(r.m, rider), horseID)
	require.NoError(t, r.m.SetParent(riderID, horseID))
	require.Equal(t, seat, rider.Pos)
	require.NoError(t, r.m.SetParent(riderID, netid.None))
	require.Equal(t, at(11.5, .5), rider.Pos)
	require.NoError(t, r.m.Detach(riderID))
	require.Equal(t, at(11.5, .5), rider.Pos)
}

func TestAttachRefusesMisuse(t *testing.T) {
	r := newRanch(t)
	chain := []netid.ID{Horses.Spawn(r.m, new(Beast))}
	for i := range 16 {
		chain = append(chain, r.attach(Horses.Spawn(r.m, &Beast{Pos: at(1, 0)}), chain[i]))
	}
	free, note, plane := Horses.Spawn(r.m, new(Beast)), Notes.Spawn(r.m, new(Gauge)), Planes.Spawn(r.m, new(Plane))
	require.ErrorContains(t, r.m.Attach(free, free), "its own ancestor")
	require.ErrorContains(t, r.m.Attach(chain[0], chain[3]), "its own ancestor")
	require.ErrorContains(t, r.m.Attach(free, chain[16]), "16 deep at most")
	require.ErrorContains(t, r.m.Attach(chain[0], free), "16 deep at most")
	require.ErrorContains(t, r.m.Attach(note, free), `"note", which has no position`)
	require.ErrorContains(t, r.m.Attach(free, note), `"note", which has no position`)
	require.ErrorContains(t, r.m.Attach(free, plane), `has 2 axes, cannot be attached to a "plane"`)
	require.ErrorIs(t, r.m.Attach(free, netid.None), replica.ErrNoEntity)
	require.ErrorIs(t, r.m.Attach(12345, free), replica.ErrNoEntity)
	require.ErrorIs(t, r.m.Detach(12345), replica.ErrNoEntity)

	p := r.visit(cleanLink)
	require.Equal(t, at(16, 0), placeOf(t, r.m, chain[16]))
	require.Equal(t, at(16, 0), placeOf(t, p, chain[16]))
	for _, id := range []netid.ID{note, 12345} {
		_, onServer := r.m.WorldPosition(id)
		_, onClient := p.WorldPosition(id)
		require.False(t, onServer || onClient)
	}
}
