package mirror

import (
	"reflect"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
)

const (
	// weighEvery is how much a mirror takes in before it weighs all that it holds again. That spares
	// every change of a field or a path the bookkeeping.
	weighEvery = codec.MaxWeight / 16
)

var (
	ghostWeight  = int64(reflect.TypeFor[Ghost]().Size())
	keyWeight    = int64(reflect.TypeFor[motion.PathKey]().Size())
	smoothWeight = int64(reflect.TypeFor[smoothField]().Size())
	sampleWeight = int64(reflect.TypeFor[fieldSample]().Size())
)

// overweight reports whether the entities have grown past codec.MaxWeight.
func (m *Mirror) overweight() bool {
	if m.unweighed < weighEvery {
		return false
	}
	m.unweighed = 0
	var weight int64
	for _, g := range m.ghosts {
		weight += g.weight()
	}
	for _, g := range m.slots.ghosts() {
		if !g.listed {
			weight += g.weight()
		}
	}
	return weight > codec.MaxWeight
}

func (g *Ghost) weight() int64 {
	weight := ghostWeight + keyWeight*int64(g.Path.Cap())
	if g.stage != gone {
		weight += g.Kind.Layout.Weight(&g.State)
	}
	for i := range g.smooth {
		weight += smoothWeight + sampleWeight*int64(cap(g.smooth[i].samples))
	}
	for i := range g.updates {
		weight += g.updates[i].fields.Weight()
	}
	return weight
}
