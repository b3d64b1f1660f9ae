package entity

import (
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/netid"
)

// Exit is the reason why a client no longer has an entity. See [Type.OnExit].
type Exit uint8

// The reasons for an exit.
const (
	OutOfScope = Exit(store.OutOfScope) // the client may no longer see it; it may still exist, and enter again
	Destroyed  = Exit(store.Destroyed)  // the server despawned it, or refused to spawn it
	Matched    = Exit(store.Matched)    // it was a temporary stand-in, and the server's entity has taken its place
)

// String returns the reason in words.
func (e Exit) String() string {
	switch e {
	case Destroyed:
		return "destroyed"
	case Matched:
		return "matched"
	default:
		return "out of scope"
	}
}

// OnEnter adds a function that the client's Update calls when an entity of this type enters, which means that
// it appears on that client. The pointer stays the same until the entity exits, so the client can keep its
// own data, such as a sprite, in untagged fields.
func (t *Type[T]) OnEnter(c Client, f func(id netid.ID, value *T)) {
	callbacks := store.Of(c).Callbacks(t.def)
	callbacks.Enter = append(callbacks.Enter, func(id netid.ID, value any) { f(id, value.(*T)) })
}

// OnChange adds a function that the client's Update calls when a field other than the position has changed.
// It is also called when the client becomes the entity's owner, or stops being it. old holds the previous
// values of the tagged fields, and is valid only until f returns.
func (t *Type[T]) OnChange(c Client, f func(id netid.ID, old, value *T)) {
	callbacks := store.Of(c).Callbacks(t.def)
	callbacks.Change = append(callbacks.Change, func(id netid.ID, old, value any) { f(id, old.(*T), value.(*T)) })
}

// OnExit adds a function that the client's Update calls when an entity of this type exits, which means that
// the client no longer has it. last holds its fields as they were last sent.
func (t *Type[T]) OnExit(c Client, f func(id netid.ID, last *T, why Exit)) {
	callbacks := store.Of(c).Callbacks(t.def)
	callbacks.Exit = append(callbacks.Exit, func(id netid.ID, value any, why store.Exit) { f(id, value.(*T), Exit(why)) })
}
