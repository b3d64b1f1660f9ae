package simulation

import (
	"reflect"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/proto/input"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// The limits that the docs state.
const (
	maxMessagesPerTick = 1024
	maxInputsPerTick   = 16
	maxInputsWaiting   = 64
	rateBurst          = 10 * time.Second
	maxMessage         = 64 << 10 // as this server sets it
	maxQueued          = maxMessage + 4<<20
)

// maxWeight bounds the bytes that hang from a Peer, beside what the transport holds and entityWeight
// for each entity: the waiting inputs, and the rest with a tick's state.
const (
	maxWeight    = maxInputsWaiting*input.MaxFrame + 64<<10
	entityWeight = 512
)

// intake counts the messages that the server takes from one connection in a tick.
type intake struct {
	takenAt int64
	taken   int
}

func (l *line) take(s *sim) {
	if l.takenAt != s.tick {
		l.intake = intake{takenAt: s.tick}
	}
	if l.taken++; l.taken == maxMessagesPerTick {
		s.tally["ticks that took all they may of a peer"]++
	} else if l.taken > maxMessagesPerTick {
		s.fail("containment: the server took %d messages of %v in one tick", l.taken, l.player)
	}
}

// usage is what a player has had the game do, in all rooms and on all connections.
type usage struct {
	since             int64
	inputs            int64
	inputAt, inputsAt int64 // the latest tick that applied any, and how many
	handled           map[string]int64
}

func (p *player) useInput() {
	s := p.s
	if p.inputAt != s.tick {
		p.inputAt, p.inputsAt = s.tick, 0
	}
	p.inputs++
	if p.inputsAt++; p.inputs > s.tick-p.since || p.inputsAt > maxInputsPerTick {
		s.fail("containment: %v has had %d inputs applied in %d ticks, and %d in this one", p, p.inputs, s.tick-p.since, p.inputsAt)
	}
}

// caller checks the rate and the address of an event or a call that has reached its handler.
func (s *sim) caller(from replica.From, name string) *player {
	p := from.Peer.Data.(*player)
	if from.Entity != netid.None {
		s.checkOwner(from)
	}
	if p.handled == nil {
		p.handled = map[string]int64{}
	}
	p.handled[name]++
	if allowed := (s.tick - p.since + s.ticks(rateBurst)) * maxRate / s.tickRate; p.handled[name] > allowed {
		s.fail("containment: %v has had %q handled %d times, past its rate", p, name, p.handled[name])
	}
	return p
}

func (s *sim) checkOwner(from replica.From) {
	p := from.Peer.Data.(*player)
	if t := p.room.byID[from.Entity]; t == nil || t.owner != p {
		s.fail("containment: %v has acted through %v, which is not its own", p, from.Entity)
	}
}

// checkHoldings holds what the server keeps for a peer to its limits.
func (p *player) checkHoldings() {
	s := p.s
	for len(p.asked) > 0 && p.asked[0].done {
		p.asked = p.asked[1:]
	}
	if len(p.asked) > 0 && s.tick-p.asked[0].tick > s.ticks(callTimeout)+2 {
		s.fail("containment: the server still awaits the reply of %v to a call of tick %d", p, p.asked[0].tick)
	}
	v := p.hostile
	if v == nil || !p.peer.Connected() {
		return
	}
	if queued := p.peer.Stats().Queued; queued > maxQueued {
		s.fail("containment: the server queues %d bytes for %v", queued, p)
	}
	// Its unconfirmed events, and those that wait for their rate, have a limit each.
	state := (*server.Peer)(p.peer).Session()
	events := [...]int{weigh(reflect.ValueOf(&state.Stream)), weigh(reflect.ValueOf(&state.Backlog))}
	if max(events[0], events[1]) > session.MaxUnconfirmed {
		s.fail("containment: the server holds %d bytes of events to and from %v", events, p)
	}
	if weight, limit := weigh(reflect.ValueOf(p.peer))-events[0]-events[1], maxWeight+entityWeight*len(p.witness.traces); weight > limit {
		s.fail("containment: the server holds %d bytes for %v, past %d", weight, p, limit)
	} else if weight > maxInputsWaiting*input.MaxFrame {
		s.tally["ticks with a full queue of inputs"]++
	}
	if v.deafSince != 0 && v.owesSince == 0 && p.witness.sentAt == s.tick {
		v.owesSince = s.tick
	}
	// Acknowledgements of what it heard before may still come, and start the timeout again.
	if v.owesSince != 0 && s.tick-max(v.owesSince, p.cutUntil, p.witness.deliveredAt) > s.ticks(timeout+time.Second) {
		s.fail("containment: %v has not acknowledged the state of tick %d, and is still connected", p, v.owesSince)
	}
}

// shared is the types at which what belongs to one peer ends.
var shared = map[reflect.Type]bool{
	reflect.TypeFor[*server.Room](): true, reflect.TypeFor[*session.Inbox](): true, reflect.TypeFor[*session.Registry](): true,
	reflect.TypeFor[*schema.Schema](): true, reflect.TypeFor[*time.Location](): true,
	reflect.TypeFor[*world.World](): true, reflect.TypeFor[*world.Entity](): true, reflect.TypeFor[*world.Level](): true,
	reflect.TypeFor[*codec.Binding](): true,
}

// weigh counts the bytes that a value leads to, whatever its fields are called. It follows neither
// interfaces nor functions, and counts twice what is reached twice.
func weigh(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer:
		if !v.IsNil() && leads(v.Type()) {
			return int(v.Type().Elem().Size()) + weigh(v.Elem())
		}
	case reflect.Slice:
		element := v.Type().Elem()
		if bytes = v.Cap() * int(element.Size()); leads(element) {
			for i := range v.Len() {
				bytes += weigh(v.Index(i))
			}
		}
	case reflect.Map:
		key, element := v.Type().Key(), v.Type().Elem()
		if bytes = v.Len() * int(key.Size()+element.Size()); leads(key) || leads(element) {
			for entries := v.MapRange(); entries.Next(); {
				bytes += weigh(entries.Key()) + weigh(entries.Value())
			}
		}
	case reflect.Struct:
		for _, i := range leadingFields(v.Type()) {
			bytes += weigh(v.Field(i))
		}
	}
	return bytes
}

// leads reports whether weigh may find anything behind a value of a type.
func leads(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.String, reflect.Slice, reflect.Map:
		return true
	case reflect.Pointer:
		return !shared[t]
	case reflect.Struct:
		return len(leadingFields(t)) > 0
	}
	return false
}

var leading = map[reflect.Type][]int{}

func leadingFields(t reflect.Type) []int {
	fields, known := leading[t]
	if !known {
		for i := range t.NumField() {
			if leads(t.Field(i).Type) {
				fields = append(fields, i)
			}
		}
		leading[t] = fields
	}
	return fields
}
