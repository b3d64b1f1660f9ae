// Package schema records what a game declares, and describes it to the other end.
package schema

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/msgpack"
)

// Limits on one schema, which also bound what a client accepts from a server.
const (
	maxDefinitions = 4096 // of each kind
	maxName        = 128
	// MaxTiers counts the distance tiers of one type, the nearest included.
	MaxTiers = 4
)

// Schema is a game's declarations. It has no exported field, so that a public type can be defined
// as it.
type Schema struct {
	name     string
	mu       sync.Mutex
	inUse    bool
	types    []*Type
	inputs   []*codec.Binding
	messages []string
	maxRates []float64 // by message
	// signatures has, for each message, the indexes in shapes of the values that it carries.
	signatures [][]int
	shapes     msgpack.Describer
	nullable   [][2]int // as in a Description
}

// Smoothing is how a client draws a type between updates.
type Smoothing uint8

// The kinds of Smoothing.
const (
	Interpolate Smoothing = iota
	Extrapolate
	Snap
)

// Type is a declared entity type.
type Type struct {
	Schema    *Schema
	Name      string
	Index     int
	Binding   *codec.Binding
	New       func() any // returns a pointer to a zero struct
	Tuning    Tuning
	Tiers     []Tier // beyond the nearest, by rising distance
	Smoothing Smoothing
	Step      func(value any, dt time.Duration) // if both ends simulate the type
}

// Tier loosens an entity's tuning for viewers further away than Beyond.
type Tier struct{ Beyond, Rate, Tolerance float64 }

// New returns an empty schema, or panics.
func New(name string) *Schema {
	if len(name) > maxName {
		panic(fmt.Sprintf("reckon: schema %q: give it a name of at most %d bytes", name, maxName))
	}
	return &Schema{name: name}
}

// Name returns the game's name.
func (s *Schema) Name() string { return s.name }

// Use marks the schema as in use, after which nothing more can be declared. It is then read-only, and
// safe to share.
func (s *Schema) Use() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inUse = true
}

// Types returns the entity types, by index.
func (s *Schema) Types() []*Type { return s.types }

// Inputs returns the inputs, by index.
func (s *Schema) Inputs() []*codec.Binding { return s.inputs }

// Messages returns the names of the events and calls, by index.
func (s *Schema) Messages() []string { return s.messages }

// Type returns the entity type of a name, or nil.
func (s *Schema) Type(name string) *Type {
	if i := slices.IndexFunc(s.types, func(t *Type) bool { return t.Name == name }); i >= 0 {
		return s.types[i]
	}
	return nil
}

// Input returns the index of the input of a name, or -1.
func (s *Schema) Input(name string) int {
	return slices.IndexFunc(s.inputs, func(b *codec.Binding) bool { return b.Layout.Name == name })
}

// AddType declares an entity type, or panics.
func (s *Schema) AddType(t *Type) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admit("type", t.Name, len(s.types), s.Type(t.Name) != nil)
	t.Schema, t.Index = s, len(s.types)
	s.types = append(s.types, t)
}

// AddInput declares an input and returns its index, or panics.
func (s *Schema) AddInput(b *codec.Binding) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admit("input", b.Layout.Name, len(s.inputs), s.Input(b.Layout.Name) >= 0)
	s.inputs = append(s.inputs, b)
	return len(s.inputs) - 1
}

// AddMessage declares an event with its value, or a call with its request and its reply. It returns the
// index, or panics. msgpack.CheckType must have accepted the types.
func (s *Schema) AddMessage(name string, maxRate float64, values ...reflect.Type) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admit("event or call", name, len(s.messages), slices.Contains(s.messages, name))
	var signature []int
	for i, t := range values {
		signature = append(signature, s.shapes.Add(t))
		if msgpack.Nullable(t) {
			s.nullable = append(s.nullable, [2]int{len(s.messages), i})
		}
	}
	s.messages, s.signatures = append(s.messages, name), append(s.signatures, signature)
	s.maxRates = append(s.maxRates, maxRate)
	return len(s.messages) - 1
}

func (s *Schema) admit(kind, name string, count int, taken bool) {
	var problem string
	switch {
	case s.inUse:
		problem = "the schema is already in use; define everything before making a server or a client"
	case taken:
		problem = "the name is taken; choose another"
	case name == "" || len(name) > maxName:
		problem = fmt.Sprintf("give it a name of 1 to %d bytes", maxName)
	case count >= maxDefinitions:
		problem = fmt.Sprintf("a schema holds at most %d of these", maxDefinitions)
	default:
		return
	}
	panic(fmt.Sprintf("reckon: %s %q of schema %q: %s", kind, name, s.name, problem))
}
