package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// tolerance allows for the last bits of times, and of functions such as exp. A position's step is 0.01.
const tolerance = 1e-6

// compare returns the first way in which a runner's result differs from the Go client's, or nil.
func compare(s *script, want, got *result) error {
	if got.Name != want.Name || len(got.Frames) != len(want.Frames) {
		return fmt.Errorf("the result is of %q and has %d frames, but the script is %q and has %d", got.Name, len(got.Frames), want.Name, len(want.Frames))
	}
	var traffic trafficCheck
	for i := range want.Frames {
		w, g := &want.Frames[i], &got.Frames[i]
		err := cmp.Or(compareCallbacks(w.Callbacks, g.Callbacks), compareStatus(w, g), compareEntities(w.Entities, g.Entities))
		if err == nil {
			err = traffic.addFrame(&s.Frames[i], w, g)
		}
		if err != nil {
			return fmt.Errorf("in frame %d, at %d µs and tick %.2f: %w", i, s.Frames[i].At, w.Tick, err)
		}
	}
	return traffic.finish()
}

// differs describes a difference. Its values are shown as JSON.
func differs(what string, want, got any) error {
	show := func(v any) string {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		must(encoder.Encode(v))
		return strings.TrimSpace(text.String())
	}
	return fmt.Errorf("%s\n    got: %s\n  in Go: %s", what, show(got), show(want))
}

func nearly(a, b float64) bool { return math.Abs(a-b) <= tolerance }

// alike compares two values of a result.
func alike(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && nearly(a, b)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, alike)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, alike)
	}
	return a == b
}

func compareStatus(want, got *outcome) error {
	if want.Connected == got.Connected && want.Synced == got.Synced && nearly(want.Tick, got.Tick) && nearly(want.PredictedTick, got.PredictedTick) &&
		want.Corrections == got.Corrections && want.Unconfirmed == got.Unconfirmed {
		return nil
	}
	status := func(o outcome) outcome {
		o.Entities, o.Callbacks, o.Sent = nil, nil, nil
		return o
	}
	return differs("the client's status differs", status(*want), status(*got))
}

// compareLists returns the first difference between two lists, in which nil stands for an item that is missing.
func compareLists[T any](what string, want, got []T, same func(a, b *T) bool) error {
	for i := range max(len(want), len(got)) {
		var w, g *T
		if i < len(want) {
			w = &want[i]
		}
		if i < len(got) {
			g = &got[i]
		}
		if w == nil || g == nil || !same(w, g) {
			return differs(what, w, g)
		}
	}
	return nil
}

func compareEntities(want, got []shownEntity) error {
	sorted := func(entities []shownEntity) []shownEntity {
		return slices.SortedFunc(slices.Values(entities), func(a, b shownEntity) int { return cmp.Compare(a.ID, b.ID) })
	}
	return compareLists("an entity differs", sorted(want), sorted(got), func(a, b *shownEntity) bool {
		return a.ID == b.ID && a.Type == b.Type && a.Owned == b.Owned && a.Marker == b.Marker &&
			alike(a.Value, b.Value) && slices.EqualFunc(a.World, b.World, nearly)
	})
}

func compareCallbacks(want, got []callback) error {
	return compareLists("a callback differs", inComparedOrder(want), inComparedOrder(got), func(a, b *callback) bool {
		return a.Kind == b.Kind && a.ID == b.ID && a.Name == b.Name && a.Tick == b.Tick && a.Why == b.Why &&
			alike(a.Old, b.Old) && alike(a.Value, b.Value)
	})
}

// inComparedOrder sorts a frame's callbacks, and keeps only the order that counts: among those of one
// entity, between those and a room's, and among those of one kind that have no entity.
func inComparedOrder(callbacks []callback) []callback {
	var ordered, others []callback
	start := 0
	sortEpoch := func() {
		slices.SortStableFunc(ordered[start:], func(a, b callback) int { return cmp.Compare(a.ID, b.ID) })
	}
	for _, c := range callbacks {
		switch {
		case c.Kind == "room":
			sortEpoch()
			ordered = append(ordered, c)
			start = len(ordered)
		case c.ID != 0:
			ordered = append(ordered, c)
		default:
			others = append(others, c)
		}
	}
	sortEpoch()
	slices.SortStableFunc(others, func(a, b callback) int { return cmp.Compare(a.Kind, b.Kind) })
	return append(ordered, others...)
}
