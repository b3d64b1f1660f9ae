package entity

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/reckon/reckon/internal/proto/schema"
)

// Option is an optional argument of [Define]. It is a [Setting], a [Smoothing], or the result of [Tier] or
// [Simulate].
type Option interface{ define(*schema.Type) error }

type option func(*schema.Type) error

func (o option) define(t *schema.Type) error { return o(t) }

// Setting is an [Option] that can also be changed while the game runs. Use [Type.Tune] to change it for a
// type, and Manager.Tune for one entity.
type Setting schema.Setting

func (s Setting) define(t *schema.Type) error { //nolint:unparam // Option needs the error
	schema.Setting(s).Apply(&t.Tuning)
	return nil
}

// Tuning holds the values that [Rate], [Tolerance] and [Priority] have for a type or an entity. A client may
// be sent the entity less precisely than this, because of a [Tier] or a shortage of bandwidth.
type Tuning struct {
	Rate      float64 // zero is every tick
	Tolerance float64
	Priority  float64
}

func setting(change func(*schema.Tuning)) Setting { return Setting(schema.NewSetting(change)) }

// Rate sets the most updates a second that an entity is sent. The default, zero, allows one in every tick. It
// panics if hz is negative.
func Rate(hz float64) Setting {
	mustBeAtLeast("Rate", hz, 0)
	return setting(func(t *schema.Tuning) { t.Rate = &hz })
}

// Tolerance sets how far a client's estimate of a position may be from the truth before the server sends a
// new position. It overrides the tolerance in the position's tag. With zero, a position is as exact as the
// tag's step. It panics if distance is negative.
func Tolerance(distance float64) Setting {
	mustBeAtLeast("Tolerance", distance, 0)
	return setting(func(t *schema.Tuning) { t.Tolerance = &distance })
}

// MaxTolerance limits the precision that an entity loses when a client is short of bandwidth. The server then
// raises the entity's [Tolerance] for that client, but not beyond this distance. After that it only lowers
// the rate. With zero, the tolerance is never raised.
//
// The default is an eighth of the furthest that any entity of the type has roamed, so that pieces on a small
// board are not drawn off it. It panics if distance is negative.
func MaxTolerance(distance float64) Setting {
	mustBeAtLeast("MaxTolerance", distance, 0)
	return setting(func(t *schema.Tuning) { t.MaxTolerance = &distance })
}

// Priority says how much an entity matters when a client is short of bandwidth. The default is 1. An entity
// of priority 2 is sent about twice as precisely as its neighbours, and if updates have to wait, it waits
// half as long. It panics if weight is below 0.001, because every entity must get its turn.
func Priority(weight float64) Setting {
	mustBeAtLeast("Priority", weight, 0.001)
	return setting(func(t *schema.Tuning) { t.Priority = &weight })
}

// AlwaysVisible has an entity sent to every client, whatever that client's scope rule says.
func AlwaysVisible(always bool) Setting {
	return setting(func(t *schema.Tuning) { t.Always = &always })
}

// Dormant stops the server from checking an entity for changes on each tick, which saves CPU time. After you
// change a dormant entity, call Manager.Wake, or the change is not sent.
func Dormant(dormant bool) Setting {
	return setting(func(t *schema.Tuning) { t.Dormant = &dormant })
}

// Reset undoes earlier calls of Tune. An entity goes back to the settings of its type, and a type to those
// that were given to [Define].
func Reset() Setting { return setting(func(t *schema.Tuning) { *t = schema.Tuning{} }) }

func mustBeAtLeast(name string, value, least float64) {
	if !(value >= least) || math.IsInf(value, 0) {
		panic(fmt.Sprintf("reckon: entity.%s(%v): give a finite number of at least %v", name, value, least))
	}
}

// Tier saves bandwidth on distant entities. A client that is further than beyond from an entity gets at most
// hz updates a second for it, with a [Tolerance] of at least tolerance. An hz of zero leaves the rate as it
// is.
//
// A type can have up to three tiers. Give them nearest first. A [Rate] or a Tolerance that Manager.Tune gives
// to one entity overrides the tiers.
func Tier(beyond, hz, tolerance float64) Option {
	for _, value := range [...]float64{beyond, hz, tolerance} {
		mustBeAtLeast("Tier", value, 0)
	}
	return option(func(t *schema.Type) error {
		switch last := len(t.Tiers) - 1; {
		case t.Binding.Layout.Position == nil:
			return errors.New(`a Tier needs a field tagged net:"position"`)
		case len(t.Tiers)+1 == schema.MaxTiers:
			return fmt.Errorf("give at most %d Tiers", schema.MaxTiers-1)
		case last >= 0 && t.Tiers[last].Beyond >= beyond:
			return errors.New("give the Tiers nearest first")
		}
		t.Tiers = append(t.Tiers, schema.Tier{Beyond: beyond, Rate: hz, Tolerance: tolerance})
		return nil
	})
}

// Smoothing is the [Option] that says how a client draws a type's entities between updates.
type Smoothing uint8

// The kinds of Smoothing.
const (
	// Interpolate, the default, draws an entity slightly in the past, between two positions that have
	// arrived. The lower the entity's rate, the further in the past it is drawn.
	Interpolate = Smoothing(schema.Interpolate)
	// Extrapolate draws an entity where it probably is now, by continuing its last known motion, and blends
	// corrections in. Fields tagged smooth are extrapolated too.
	Extrapolate = Smoothing(schema.Extrapolate)
	// Snap draws the newest state, with no smoothing and no guessing. While a packet is missing, it keeps to
	// the last tick before that packet.
	Snap = Smoothing(schema.Snap)
)

func (s Smoothing) define(t *schema.Type) error {
	if s > Snap {
		return errors.New("choose Interpolate, Extrapolate or Snap")
	}
	t.Smoothing = schema.Smoothing(s)
	return nil
}

// Simulate has clients move the entities of a type themselves, by calling step once in each tick. It suits
// motion that follows a rule, such as the arc of a shell. The game must still move the real entity on the
// server, usually with the same function.
//
// The server also runs step on a private copy, and sends an update only when the real entity departs from
// that copy. So step must depend only on the fields that every viewer is sent. On both ends it is given their
// exact values, whatever precision their tags declare.
//
// A [Rate] only spaces the corrections out. Fields tagged owner or team are sent as they are for any other
// type.
func Simulate[T any](step func(value *T, dt time.Duration)) Option {
	return option(func(t *schema.Type) error {
		if _, ok := t.New().(*T); !ok {
			return fmt.Errorf("give Simulate a function of %T, not of %T", t.New(), new(T))
		}
		t.Step = func(value any, dt time.Duration) { step(value.(*T), dt) }
		return nil
	})
}
