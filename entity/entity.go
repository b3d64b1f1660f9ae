// Package entity declares the objects that a game sends to its clients, and finds them on the server or on a
// client.
//
// An entity is a plain struct. The fields that have a net tag are sent, and the others stay on the server.
// docs/tags.md lists the options that a tag can have.
//
//	type Ship struct {
//		Pos  entity.Vec3 `net:"position,step=0.01,tolerance=0.05"`
//		HP   uint8       `net:"max=100"`
//		Ammo int         `net:"owner"`
//		path []Waypoint  // never leaves the server
//	}
//
// Make a [Schema], and add each struct to it with [Define], in a package that the server and the client both
// import:
//
//	var (
//		schema = entity.NewSchema("space")
//		Ships  = entity.Define[Ship](schema, "ship")
//	)
//
// Then give the schema to package replica. The server creates entities with [Type.Spawn], and changes them by
// assigning to their fields. Both ends read them with [Type.Get] and [Type.All]. docs/glossary.md defines the
// terms that these comments use.
package entity

import (
	"fmt"
	"iter"
	"reflect"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Schema lists everything that a game sends: its entity types, inputs, events and calls. The server and the
// client match these by name, so their order does not matter. Declare them all before you make a server or a
// client with the schema.
type Schema schema.Schema

// NewSchema returns an empty schema. A client can join only a server whose schema has the same name, except
// that a client whose schema has an empty name can join any server. NewSchema panics if the name is longer
// than 128 bytes.
func NewSchema(name string) *Schema { return (*Schema)(schema.New(name)) }

// The two ends of a connection. Package replica has the types that implement these.
type (
	// World is a server or a client: a *replica.Manager, a *replica.Client, or a type that embeds one of
	// them.
	World interface{ store.Holder }
	// Server is a *replica.Manager.
	Server interface{ store.ServerHolder }
	// Client is a *replica.Client.
	Client interface{ store.ClientHolder }
)

// Type is the handle through which you reach the entities of one type. It holds no entities itself, so the
// same handle works with any number of servers and clients.
type Type[T any] struct {
	handle
	def *schema.Type
}

type handle = schema.Handle

// AnyType is a *[Type], whatever its struct. It lets scope.Types take the handles of different types.
type AnyType interface {
	Name() string
	schema.Holder
}

// Define adds the struct T to a schema as an entity type, and returns its handle. Like regexp.MustCompile, it
// panics on a mistake. The message names the type and the field, and says how to fix it.
func Define[T any](s *Schema, name string, options ...Option) *Type[T] {
	binding, err := codec.Compile(name, reflect.TypeFor[T]())
	if err != nil {
		panic(fmt.Sprintf("reckon: %v", err))
	}
	def := &schema.Type{Name: name, Binding: binding, New: func() any { return new(T) }}
	for _, option := range options {
		if err := option.define(def); err != nil {
			panic(fmt.Sprintf("reckon: type %q: %v", name, err))
		}
	}
	if err := conflict(def, (*schema.Schema)(s).Types()); err != nil {
		panic(fmt.Sprintf("reckon: type %q: %v", name, err))
	}
	(*schema.Schema)(s).AddType(def)
	return &Type[T]{schema.HandleOf(def), def}
}

// Name returns the name given to Define.
func (t *Type[T]) Name() string { return t.def.Name }

// Spawn adds an entity to the world, and returns its new ID. Keep the pointer and change the struct as you
// like, because the server looks for changes at the end of each tick.
//
// It is safe to call inside a callback, or inside a loop over the entities. It panics if the struct is
// already an entity, in this room or in another room of the same server.
func (t *Type[T]) Spawn(s Server, value *T) netid.ID {
	if value == nil {
		panic(fmt.Sprintf("reckon: Spawn was given a nil pointer for type %q", t.def.Name))
	}
	return store.AuthorityOf(s).Spawn(t.def, value)
}

// Set copies value over an entity, and has the change sent even if the entity is [Dormant]. It suits a game
// that keeps its data in storage of its own. It returns false if there is no entity of this type with that
// ID.
func (t *Type[T]) Set(s Server, id netid.ID, value T) bool {
	held := t.Get(s, id)
	if held != nil {
		*held = value
		store.AuthorityOf(s).Wake(id)
	}
	return held != nil
}

// Tune changes settings for all the entities of this type in one world. A setting that Manager.Tune has given
// to a single entity takes precedence.
func (t *Type[T]) Tune(s Server, settings ...Setting) {
	store.AuthorityOf(s).TuneType(t.def, func(tuning *schema.Tuning) {
		for _, setting := range settings {
			schema.Setting(setting).Apply(tuning)
		}
	})
}

// Tuning returns the settings that this type has in one world, whether they were declared or set by Tune or in
// the inspector.
func (t *Type[T]) Tuning(s Server) Tuning {
	tuned := store.AuthorityOf(s).TunedType(t.def)
	return Tuning{Rate: tuned.Rate, Tolerance: tuned.Tolerance, Priority: tuned.Priority}
}

// Get returns the entity with the given ID, or nil if there is none of this type.
func (t *Type[T]) Get(w World, id netid.ID) *T {
	held := store.Of(w)
	held.Check(t.def.Schema, t.def.Name)
	if item := held.Get(id); item != nil && item.Type == t.def {
		return item.Value.(*T)
	}
	return nil
}

// All yields the entities of this type, oldest first. The loop may spawn and despawn. It does not visit the
// entities that are spawned meanwhile, or those that are despawned before their turn.
func (t *Type[T]) All(w World) iter.Seq2[netid.ID, *T] {
	return func(yield func(netid.ID, *T) bool) {
		for item := range store.Of(w).All(t.def) {
			if !yield(item.ID, item.Value.(*T)) {
				return
			}
		}
	}
}

// Within yields the entities of this type that are within radius of centre, nearest first. It uses their
// positions in the world, so it also works for attached entities. As with [Type.All], the loop may spawn and
// despawn. It panics if the type has no position.
//
// In a 2D game, make the centre with [Vec2.Vec3]. Its Z is ignored.
//
// Within tests the positions that the structs hold when the loop begins, so inside Peer.Rewind it finds the
// rewound positions. It uses an index to choose which entities to test. The index is refreshed, by reading
// every entity of the type, at these times:
//
//   - at the first query during Manager.Receive, which is where handlers run
//   - at the first query after Receive, which is where the step function runs
//   - at the first query after a loop over All
//
// In between, it allows for an entity having moved by up to radius, or by twice as far as entities of its
// type usually move in a tick. If you move one further than that, call Manager.Teleport or Manager.Wake for
// it.
func (t *Type[T]) Within(s Server, centre Vec3, radius float64) iter.Seq2[netid.ID, *T] {
	store.Of(s).Check(t.def.Schema, t.def.Name)
	if t.def.Binding.Layout.Position == nil {
		panic(fmt.Sprintf("reckon: Within needs a position, and type %q has no field tagged position", t.def.Name))
	}
	return func(yield func(netid.ID, *T) bool) {
		for item := range store.AuthorityOf(s).Within(t.def, [3]float64{centre.X, centre.Y, centre.Z}, radius) {
			if !yield(item.ID, item.Value.(*T)) {
				return
			}
		}
	}
}

// Len returns the number of entities of this type.
func (t *Type[T]) Len(w World) int { return store.Of(w).Count(t.def) }

// First returns the oldest entity of this type, or netid.None and nil if there is none. It suits a type that
// has only one entity, such as a scoreboard.
func (t *Type[T]) First(w World) (netid.ID, *T) {
	for id, value := range t.All(w) {
		return id, value
	}
	return netid.None, nil
}

// Mine returns the oldest entity of this type that the client owns, or netid.None and nil if it owns none.
func (t *Type[T]) Mine(c Client) (netid.ID, *T) {
	for item := range store.Of(c).All(t.def) {
		if item.Mine {
			return item.ID, item.Value.(*T)
		}
	}
	return netid.None, nil
}
