package replicatest

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/store"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

// maxProblems keeps the report on a large world readable.
const maxProblems = 10

// Diff compares a client's entities with the server's entities in that client's scope, and returns nil if
// they are equal. It compares only the fields that the client may see, at the precision that their tags
// declare. Positions may differ by one step of their tag. The error names the entity and the field for the
// first few differences.
//
// An entity that is moving always differs, because a client draws it in the past. No other goroutine may be
// using m or c.
func Diff(m *replica.Manager, c *replica.Client) error {
	p := peerOf(m, c)
	if p == nil {
		return errors.New("the client is not one of the server's peers")
	}
	if !c.Connected() || !c.Synced() || c.Room() != m.Name() || !p.Connected() {
		return errors.New("the client is disconnected, or has not yet received the entities in its scope")
	}
	truth, held := (*server.Room)(m).World(), store.Of(c)
	var problems []error
	for _, local := range held.Schema.Types() {
		for item := range held.All(local) {
			if !p.Sees(item.ID) || truth.Get(item.ID) == nil {
				problems = append(problems, fmt.Errorf("%s %v: the client holds it, but it is gone or out of scope", local.Name, item.ID))
			}
		}
		remote := truth.Store.Schema.Type(local.Name)
		if remote == nil {
			continue
		}
		binding, err := local.Binding.Bridge(remote.Binding.Layout)
		if err != nil {
			return err
		}
		for item := range truth.Store.All(remote) {
			if len(problems) >= maxProblems || !p.Sees(item.ID) {
				continue
			}
			for _, problem := range compare(p, truth.Get(item.ID), held.Get(item.ID), binding) {
				problems = append(problems, fmt.Errorf("%s %v: %s", local.Name, item.ID, problem))
			}
		}
	}
	return errors.Join(problems[:min(len(problems), maxProblems)]...)
}

func peerOf(m *replica.Manager, c *replica.Client) *replica.Peer {
	for p := range m.Peers() {
		if p.ID() == c.ID() {
			return p
		}
	}
	return nil
}

// compare describes how a client's copy, which binding reads, differs from the entity.
func compare(p *replica.Peer, e *world.Entity, copied *store.Item, binding *codec.Binding) (problems []string) {
	if copied == nil {
		return []string{"the client lacks it"}
	}
	player := (*server.Peer)(p).Player()
	access, owned := (*server.Peer)(p).Access(e), e.Owner == player
	if marker := access == codec.Marker; marker != copied.Marker {
		problems = append(problems, fmt.Sprintf("IsMarker is %v on the client and %v on the server", copied.Marker, marker))
	}
	if owned != copied.Mine {
		problems = append(problems, fmt.Sprintf("ownership is %v on the client and %v on the server", copied.Mine, owned))
	}

	layout, ptr := binding.Layout, codec.PtrOf(copied.Value)
	if position := layout.Position; position != nil && copied.Type.Binding.Layout.Position != nil {
		got, want := binding.Position(ptr), e.Kind.Binding.Position(e.Ptr)
		if e.Attached() && !p.Sees(e.Frame()) {
			want = e.WorldPosition()
		}
		steps, _ := motion.Steps(want, position.Step)
		for axis := range min(position.Dims, copied.Type.Binding.Layout.Position.Dims) {
			if !(math.Abs(got[axis]/position.Step-steps[axis]) <= 1) {
				problems = append(problems, differs(position.Name, got[:position.Dims], want[:position.Dims]))
				break
			}
		}
	}

	// The entity is captured afresh, to detect a dormant one that was changed and not woken.
	var present, got codec.State
	e.Kind.Binding.Capture(&present, e.Ptr, 1, nil, nil)
	binding.Capture(&got, ptr, 1, nil, nil)
	view := &codec.View{Access: access, Sees: p.Sees}
	now, first := received(&present, view, copied, binding), received(&e.State, view, copied, binding)
	for i, field := range layout.Fields {
		want := now
		if field.Once {
			want = first
		}
		if a, b := layout.Value(&got, i), layout.Value(want, i); !reflect.DeepEqual(a, b) {
			problems = append(problems, differs(field.Name, a, b))
		}
	}
	return problems
}

func differs(field string, client, server any) string {
	return fmt.Sprintf("%s is %.200s on the client and %.200s on the server", field, fmt.Sprint(client), fmt.Sprint(server))
}

// received returns what a struct of the client's would hold if it were sent the whole state.
func received(state *codec.State, view *codec.View, like *store.Item, binding *codec.Binding) *codec.State {
	var bits bitio.Writer
	var sent, held codec.State
	binding.Layout.Encode(&bits, state, 0, view)
	update := binding.Layout.Decode(bitio.NewReader(bits.Bytes()), nil)
	binding.Layout.Apply(&sent, &update, nil)
	ptr := codec.PtrOf(like.Type.New())
	binding.Store(ptr, &sent)
	binding.Capture(&held, ptr, 1, nil, nil)
	return &held
}
