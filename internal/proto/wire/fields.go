package wire

import (
	"math"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/netid"
)

// FieldsHeader comes before an entity's fields, and is nearly always one zero bit.
type FieldsHeader struct {
	Present bool
	Owned   bool
	Marker  bool // the client has the entity only as a marker, which is neither Owned nor Posed
	// Posed is set if the rest is there: the state from which the client runs a step function.
	Posed    bool
	Place    motion.Point
	Parent   netid.ID // the entity from which Place is an offset, or None
	Input    uint64   // for an owner: its latest input that the state includes
	Teleport bool     // since the fields that the client last acknowledged
	// Exact is set if Numbers has all that Place and the fields do not give exactly.
	Exact   bool
	Numbers []codec.Number
	// Protocol1 is set in a recording of that protocol, which has neither Exact nor Marker.
	Protocol1 bool

	// The rest is for an owner whose steps spawn entities.
	LastSpawn uint64 // the frame, up to Input, in which they last did so, or 0 if that is long ago
	Origin    Origin // in the enter of an entity that they spawned
}

// Origin names one spawn by a player's steps. The zero value is none.
type Origin struct {
	Frame   uint64
	Ordinal uint64 // how many they had spawned before it in that tick
}

// Write writes the header.
func (x *FieldsHeader) Write(w *bitio.Writer) {
	w.Bool(x.Present)
	if !x.Present {
		return
	}
	w.Bool(x.Owned)
	w.Bool(x.Posed)
	if x.Posed {
		motion.FrameOf(x.Parent).Write(w)
		x.Place.Vector().Write(w)
		w.Uint(x.Input)
		if x.LastSpawn != 0 || x.Origin.Frame != 0 {
			x.writeSpawns(w)
		}
		w.Bool(x.Teleport)
		if !x.Protocol1 {
			x.writeNumbers(w)
		}
	}
	if x.mayBeMarker() {
		w.Bool(x.Marker)
	}
}

func (x *FieldsHeader) mayBeMarker() bool { return !x.Owned && !x.Posed && !x.Protocol1 }

// writeSpawns begins with the flags of a teleport that is not exact. There is no such pose, so those that
// tell of no spawn spend no bit on saying so.
func (x *FieldsHeader) writeSpawns(w *bitio.Writer) {
	w.Bool(true)
	w.Bool(false)
	w.Bool(x.LastSpawn != 0)
	if x.LastSpawn != 0 {
		w.Gamma(x.Input - min(x.LastSpawn, x.Input)) // A pose that is sent only for its origin has no input.
	}
	w.Bool(x.Origin.Frame != 0)
	if x.Origin.Frame != 0 {
		w.Uint(x.Origin.Frame)
		w.Gamma(x.Origin.Ordinal)
	}
}

// readSpawns reads the rest of what writeSpawns wrote, and the pose's true flags.
func (x *FieldsHeader) readSpawns(r *bitio.Reader) {
	if r.Bool() {
		x.LastSpawn = x.Input - min(r.Gamma(), x.Input)
	}
	if r.Bool() {
		x.Origin = Origin{r.Uint(), r.Gamma()}
		if x.Origin.Frame == 0 {
			r.Fail(ErrState)
		}
	}
	x.Teleport, x.Exact = r.Bool(), r.Bool()
	if x.Teleport && !x.Exact {
		r.Fail(ErrState)
	}
}

func (x *FieldsHeader) writeNumbers(w *bitio.Writer) {
	w.Bool(x.Exact)
	if !x.Exact {
		return
	}
	w.Gamma(uint64(len(x.Numbers)))
	next := 0
	for _, n := range x.Numbers {
		single := float64(float32(n.Value)) == n.Value
		w.Gamma(uint64(n.Index - next))
		w.Bool(single)
		if single {
			w.Bits(uint64(math.Float32bits(float32(n.Value))), 32)
		} else {
			w.Bits(math.Float64bits(n.Value), 64)
		}
		next = n.Index + 1
	}
}

func readNumbers(r *bitio.Reader) (numbers []codec.Number) {
	next := 0
	for count := r.Gamma(); count > 0 && r.Err() == nil; count-- {
		n := codec.Number{Index: next + int(min(r.Gamma(), codec.MaxNumberIndex+1))}
		if r.Bool() {
			n.Value = float64(math.Float32frombits(uint32(r.Bits(32))))
		} else {
			n.Value = math.Float64frombits(r.Bits(64))
		}
		if n.Index > codec.MaxNumberIndex || math.IsNaN(n.Value) || math.IsInf(n.Value, 0) {
			r.Fail(ErrState)
		}
		numbers, next = append(numbers, n), n.Index+1
	}
	return numbers
}

// ReadFieldsHeader reads what FieldsHeader.Write wrote.
func ReadFieldsHeader(r *bitio.Reader, protocol1 bool) (x FieldsHeader) {
	x.Protocol1 = protocol1
	x.Present = r.Bool()
	if !x.Present {
		return x
	}
	x.Owned = r.Bool()
	x.Posed = r.Bool()
	if x.Posed {
		place, frame := motion.ReadFramed(r)
		x.Place, x.Parent, x.Input, x.Teleport = place.Point(), frame.Parent, r.Uint(), r.Bool()
		x.Exact = !protocol1 && r.Bool()
	}
	if x.Teleport && !x.Exact && !protocol1 {
		x.readSpawns(r)
	}
	if x.Exact {
		x.Numbers = readNumbers(r)
	}
	x.Marker = x.mayBeMarker() && r.Bool()
	return x
}
