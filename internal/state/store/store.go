// Package store holds one end's entities, by ID and by type. A server and a client each embed a
// handle to theirs, which is how package entity accepts either.
package store

import (
	"fmt"
	"iter"
	"slices"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

// Item is one entity as the game sees it.
type Item struct {
	ID     netid.ID
	Type   *schema.Type
	Value  any  // a pointer to the game's struct
	Mine   bool // on a client: it owns the entity
	Marker bool // on a client: it has the entity only as a marker
	at     int  // in its shelf
}

// Callbacks are a client's callbacks for one type.
type Callbacks struct {
	Enter  []func(id netid.ID, value any)
	Change []func(id netid.ID, old, value any)
	Exit   []func(id netid.ID, value any, why Exit)
}

// Exit is why an entity left a client.
type Exit uint8

// The reasons for an exit.
const (
	OutOfScope Exit = iota
	Destroyed
	Matched
)

// shelf is the entities of one type, oldest first. A removal leaves a hole, so that a loop in
// progress keeps its place.
type shelf struct {
	items     []*Item
	holes     int
	first     int    // all before it are holes
	loops     int    // in progress
	finished  uint64 // loops that have reached the end
	callbacks Callbacks

	stepped, eachTick bool // it has a predicted step, and of which sort
}

// Store is a set of entities. It is not safe for concurrent use.
type Store struct {
	Schema   *schema.Schema
	byID     map[netid.ID]*Item
	shelves  []shelf
	finished uint64 // the sum of the shelves'
}

// New returns an empty store for the types of s.
func New(s *schema.Schema) *Store {
	s.Use()
	return &Store{Schema: s, byID: map[netid.ID]*Item{}, shelves: make([]shelf, len(s.Types()))}
}

// Check panics unless a definition belongs to the store's schema.
func (s *Store) Check(owner *schema.Schema, name string) {
	if owner != s.Schema {
		panic(fmt.Sprintf("reckon: %q was defined in schema %q, not in the one that this server or client was made with", name, owner.Name()))
	}
}

func (s *Store) shelf(t *schema.Type) *shelf {
	s.Check(t.Schema, t.Name)
	return &s.shelves[t.Index]
}

// Get returns the entity of an ID, or nil.
func (s *Store) Get(id netid.ID) *Item { return s.byID[id] }

// Len returns the number of entities.
func (s *Store) Len() int { return len(s.byID) }

// Count returns the number of entities of one type.
func (s *Store) Count(t *schema.Type) int {
	sh := s.shelf(t)
	return len(sh.items) - sh.holes
}

// Callbacks returns a type's callbacks, to call or to add to.
func (s *Store) Callbacks(t *schema.Type) *Callbacks { return &s.shelf(t).callbacks }

// ClaimSteps notes which sort of predicted step a type has, and reports false if it has the other.
func (s *Store) ClaimSteps(t *schema.Type, eachTick bool) bool {
	sh := s.shelf(t)
	if !sh.stepped {
		sh.stepped, sh.eachTick = true, eachTick
	}
	return sh.eachTick == eachTick
}

// Add stores an entity whose ID is not yet there.
func (s *Store) Add(item *Item) {
	sh := s.shelf(item.Type)
	item.at = len(sh.items)
	sh.items = append(sh.items, item)
	s.byID[item.ID] = item
}

// Remove takes out a stored entity.
func (s *Store) Remove(item *Item) {
	sh := s.shelf(item.Type)
	sh.items[item.at] = nil
	sh.holes++
	for sh.first < len(sh.items) && sh.items[sh.first] == nil {
		sh.first++
	}
	delete(s.byID, item.ID)
	sh.compact()
}

// All yields the entities of a type that were there when it began and still are.
func (s *Store) All(t *schema.Type) iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		sh := s.shelf(t)
		sh.loops++
		defer sh.endLoop()
		for i, end := sh.first, len(sh.items); i < end; i++ {
			if item := sh.items[i]; item != nil && !yield(item) {
				return
			}
		}
		sh.finished++
		s.finished++
	}
}

// Loops counts the loops over All that have reached their end: of one type, and of any.
func (s *Store) Loops(t *schema.Type) (ofType, ofAny uint64) { return s.shelf(t).finished, s.finished }

func (sh *shelf) endLoop() {
	sh.loops--
	sh.compact()
}

func (sh *shelf) compact() {
	if sh.loops > 0 || sh.holes*2 <= len(sh.items) {
		return
	}
	sh.items = slices.DeleteFunc(sh.items, func(item *Item) bool { return item == nil })
	for i, item := range sh.items {
		item.at = i
	}
	sh.holes, sh.first = 0, 0
}
