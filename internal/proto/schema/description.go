package schema

import (
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
)

// Description is what a server tells a joining client of its schema. The wire refers to types,
// inputs and messages by their index here, and the client finds its own by name.
type Description struct {
	Name string `msgpack:"name"`
	// Format is the version of the state packets that follow. It is 0 in recordings of protocol 1.
	Format   int             `msgpack:"format,omitempty"`
	Types    []TypeInfo      `msgpack:"types"`
	Inputs   []*codec.Layout `msgpack:"inputs"`
	Messages []string        `msgpack:"messages"`
	// Signatures has, for each message, the index in Shapes of an event's value, or those of a call's
	// request and reply. Recordings of protocol 1 have neither.
	Signatures [][]int        `msgpack:"signatures,omitempty"`
	Shapes     msgpack.Shapes `msgpack:"shapes,omitempty"`
	// Nullable lists the values of Signatures that are msgpack.Nullable, each as its two indexes there.
	Nullable [][2]int `msgpack:"nullable,omitempty"`
	// MaxRates has, for each of Messages, how many a client may send each second.
	MaxRates []float64 `msgpack:"maxRates,omitempty"`
}

// StateFormat is the Format of the state packets that this release sends. In format 0, a header
// does not say which ticks had no packet, an implied keyframe has no age, and a type with no position has no keyframes.
const StateFormat = 2

// HasKeyframes reports whether the entities of a type are sent keyframes. A type with smooth fields
// has them even without a position, since they tell the client its pace.
func (d *Description) HasKeyframes(t *TypeInfo) bool {
	return !t.Simulated && (t.Layout.Position != nil || t.Layout.HasSmooth() && d.Format > 0)
}

// TypeInfo describes one entity type.
type TypeInfo struct {
	Layout    *codec.Layout `msgpack:"layout"`
	Smoothing Smoothing     `msgpack:"smoothing,omitempty"`
	Rate      float64       `msgpack:"rate,omitempty"`
	Simulated bool          `msgpack:"simulated,omitempty"`
	Predicted bool          `msgpack:"predicted,omitempty"` // in the room that is joined
}

// Describe returns the schema's description.
func (s *Schema) Describe() *Description {
	d := &Description{
		Name: s.name, Format: StateFormat, Messages: s.messages, MaxRates: s.maxRates,
		Signatures: s.signatures, Shapes: s.shapes.Shapes, Nullable: s.nullable,
	}
	for _, t := range s.types {
		d.Types = append(d.Types, TypeInfo{Layout: t.Binding.Layout, Smoothing: t.Smoothing, Rate: t.Tuned().Rate, Simulated: t.Step != nil})
	}
	for _, input := range s.inputs {
		d.Inputs = append(d.Inputs, input.Layout)
	}
	return d
}

// Validate checks a description that came from a peer or a file.
func (d *Description) Validate() error {
	if max(len(d.Types), len(d.Inputs), len(d.Messages)) > maxDefinitions {
		return fmt.Errorf("schema has more than %d definitions of one kind", maxDefinitions)
	}
	if err := d.validateSignatures(); err != nil {
		return err
	}
	var layouts []*codec.Layout
	for _, t := range d.Types {
		if t.Smoothing > Snap || !(t.Rate >= 0) {
			return errors.New("schema has an unknown smoothing or an impossible rate")
		}
		layouts = append(layouts, t.Layout)
	}
	if err := validateLayouts(layouts); err != nil {
		return err
	}
	return validateLayouts(d.Inputs)
}

func validateLayouts(layouts []*codec.Layout) error {
	named := map[string]bool{}
	for _, layout := range layouts {
		if layout == nil || named[layout.Name] {
			return errors.New("schema has a missing or repeated layout")
		}
		named[layout.Name] = true
		if err := layout.Validate(); err != nil {
			return err
		}
	}
	return nil
}
