package feed

import (
	"math"

	"github.com/reckon/reckon/internal/state/world"
)

const (
	// farthestShare is the weight of the farthest entity that waits, where the nearest has 1.
	farthestShare = 1.0 / 8
	// ownedWeight puts a viewer's own entities ahead of others at the same distance.
	ownedWeight = 8
)

type ranked struct {
	score float32
	slot  int32
}

// rank returns waiting slots as a heap, by weight times the ticks waited.
func (f *Feed) rank(s *Scratch, slots []int32) []ranked {
	f.aim()
	heap, farthest := s.ranked[:0], math.SmallestNonzeroFloat32
	for _, slot := range slots {
		distance := min(math.Sqrt(f.squaredDistanceTo(f.hot[slot].entity)), math.MaxFloat32)
		heap, farthest = append(heap, ranked{float32(distance), slot}), max(farthest, distance)
	}
	for i := range heap {
		v, r := &f.entities[heap[i].slot], &heap[i]
		weight := f.priority(r.slot) / (1 + (1/farthestShare-1)*float64(r.score)/farthest)
		r.score = float32(weight * float64(f.now()-v.waitingSince+1))
	}
	for i := len(heap)/2 - 1; i >= 0; i-- {
		sink(heap, i)
	}
	s.ranked = heap
	return heap
}

// priority returns that of a slot's entity for the viewer.
func (f *Feed) priority(slot int32) float64 {
	n := f.hot[slot].entity
	if n != 0 && f.world.Flags[n]&world.Claimed == 0 {
		return float64(f.world.Places[n].Priority)
	}
	e := f.entities[slot].entity
	if e.Owner == f.player {
		return ownedWeight * e.TunedFor(f.player).Priority
	}
	return e.TunedFor(f.player).Priority
}

func pop(heap []ranked) []ranked {
	last := len(heap) - 1
	heap[0] = heap[last]
	sink(heap[:last], 0)
	return heap[:last]
}

func sink(heap []ranked, at int) {
	for child := 2*at + 1; child < len(heap); at, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].score > heap[child].score {
			child++
		}
		if heap[at].score >= heap[child].score {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
	}
}
