package world

import (
	"fmt"
	"maps"
	"reflect"
	"sync"

	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/netid"
)

// Structs knows which of the game's structs are entities, in all the worlds that share it. It is safe
// for concurrent use, and the zero value is ready.
type Structs struct {
	mu    sync.Mutex
	users map[any]structUser // by the pointer to the struct
}

type structUser struct {
	world *World
	id    netid.ID
}

// mustBeFree panics if a struct is an entity already. Structs of no size may all have one address.
func (s *Structs) mustBeFree(t *schema.Type, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if user, taken := s.users[value]; taken && reflect.TypeOf(value).Elem().Size() > 0 {
		panic(fmt.Sprintf("reckon: Spawn was given a %q that is already entity %v: spawn a copy, so that each entity has its own", t.Name, user.id))
	}
}

func (s *Structs) add(w *World, e *Entity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users == nil {
		s.users = map[any]structUser{}
	}
	if !w.released {
		s.users[e.Value] = structUser{w, e.ID}
	}
}

func (s *Structs) remove(w *World, e *Entity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.users[e.Value].world == w {
		delete(s.users, e.Value)
	}
}

// Release forgets the structs of a world that has closed. It is safe while that world still ticks.
func (s *Structs) Release(w *World) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.released = true
	maps.DeleteFunc(s.users, func(_ any, user structUser) bool { return user.world == w })
}
