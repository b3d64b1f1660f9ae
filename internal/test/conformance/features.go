package conformance

import (
	"fmt"
	"math"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
)

// features is what a recording holds, by the names that a case's shows has.
type features map[string]bool

func (f features) add(name string, present bool) { f[name] = f[name] || present }

func featuresOf(s *script, r *result) features {
	f := features{}
	var epochs int
	var newest uint64
	for i := range s.Frames {
		for _, a := range s.Frames[i].Arrivals {
			if a.Kind == "state" {
				h := wire.ReadHeader(bitio.NewReader(a.Data), 1<<20)
				f.add("holds", h.Holds)
				f.add("resent", h.Resent)
				f.add("reordering", a.Seq < newest)
				newest = a.Seq
			} else if m, err := wire.Parse(a.Data); a.Kind == "message" && err == nil {
				f.add(kindNames[m.Kind], true)
				f.add("compressed", m.Compressed)
				if m.Kind == wire.KindWelcome {
					epochs++
					f.add(fmt.Sprint("epoch ", epochs), true)
				}
			}
		}
		f.addOutcome(&r.Frames[i])
	}
	return f
}

func (f features) addOutcome(o *outcome) {
	f.add("correction", o.Corrections > 0)
	for _, m := range o.Sent {
		f.add(kindNames[wire.Kind(m.Data[0])], true)
	}
	for _, c := range o.Callbacks {
		f.add(c.Kind, true)
		f.add(c.Kind+" "+c.Name, true)
		f.add(c.Kind+" "+c.Why, true)
		f.add("stand-in "+c.Why, c.ID < 0)
	}
	for _, e := range o.Entities {
		f.add("marker", e.Marker)
		if fields := e.Value.([]any); e.World != nil {
			x := fields[len(fields)-1].([]any)[0].(float64)
			f.add("attachment", math.Abs(x-e.World[0]) > 1)
		}
	}
}
