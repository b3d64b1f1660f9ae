package vectors_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

func TestHeadersAreFresh(t *testing.T) {
	const before = 1000 // the tick of the packet before each
	var cases []object
	for _, h := range []wire.Header{
		{Tick: 1001, Acked: 1000},
		{Tick: 1031, Acked: 990, GapShift: 3},
		{Tick: 1001, Acked: 998, More: true},
		{Tick: 1000, Acked: 998, Part: 1, More: true, GapShift: 1},
		{Tick: 1000, Acked: 998, Part: wire.MaxParts - 1},
		{Tick: 1004, Acked: 1000, Skipped: 3},
		{Tick: 1030, Acked: 700, Skipped: wire.MaxSkipped, Withheld: true},
		{Tick: 1001, Acked: 1000, Holds: true},
		{Tick: 1001, Acked: 1000, Partial: true},
		{Tick: 1001, Acked: 997, Resent: true},
		{Tick: 1002, Acked: 0, GapShift: 20, Skipped: 1, Withheld: true, More: true, Holds: true, Partial: true},
	} {
		for _, short := range []bool{true, false} {
			var w bitio.Writer
			h.Write(&w, short)
			bits := w.Len()
			require.Equal(t, h, wire.ReadHeader(bitio.NewReader(w.Bytes()), before))
			cases = append(cases, object{
				"data": hexBytes(w.Bytes()), "bits": bits, "tick": h.Tick, "acked": h.Acked, "shift": h.GapShift, "part": h.Part,
				"skipped": h.Skipped, "withheld": h.Withheld, "more": h.More, "holds": h.Holds, "partial": h.Partial, "resent": h.Resent,
			})
		}
	}
	check(t, "headers.json", object{"before": before, "headers": cases})
}

// entry writes the body of a slot's entry.
type entry struct {
	slot  int
	write func(w *bitio.Writer, h wire.Header)
}

func enter(slot int, key motion.Delta) entry {
	return entry{slot, func(w *bitio.Writer, h wire.Header) {
		wire.Enter.Write(w)
		w.Int(int64(slot + 1))
		key.Write(w, h.Tick, h.Acked)
		new(wire.FieldsHeader).Write(w)
	}}
}

func keyframe(slot int, key motion.Delta) entry {
	return entry{slot, func(w *bitio.Writer, h wire.Header) {
		wire.Motion.Write(w)
		key.Write(w, h.Tick, h.Acked)
	}}
}

func compact(slot int, residual motion.Vector) entry {
	return entry{slot, func(w *bitio.Writer, _ wire.Header) { w.Bits(residual.Compact()) }}
}

func hold(slot int) entry {
	return entry{slot, func(w *bitio.Writer, _ wire.Header) { w.Bits(wire.Hold.Code(true).Bits()) }}
}

func leaveAmongHolds(slot int) entry {
	return entry{slot, func(w *bitio.Writer, _ wire.Header) {
		w.Bits(wire.Leave.Code(true).Bits())
		w.Bool(true)
	}}
}

// script writes packets by hand, so that each case is there whatever a server's policy is.
type script struct {
	t      *testing.T
	client *watcher
	seq    uint64
	tick   int64 // of the latest packet
	steps  []object
}

// packet makes the next packet.
func (s *script) packet(h wire.Header, entries ...entry) transport.Event {
	var w bitio.Writer
	h.Write(&w, s.seq >= 3 && !h.Resent) // the client has a packet by then
	next := 0
	for _, e := range entries {
		w.Bits(wire.Gap(e.slot-next, h.GapShift))
		e.write(&w, h)
		next = e.slot + 1
	}
	s.seq, s.tick = s.seq+1, max(s.tick, h.Tick)
	return transport.Event{Seq: s.seq, Data: w.Bytes()}
}

// next makes the only packet of the next tick, with all before it acknowledged.
func (s *script) next(entries ...entry) transport.Event {
	return s.packet(wire.Header{Tick: s.tick + 1, Acked: s.tick}, entries...)
}

// deliver adds a step in which some packets arrive.
func (s *script) deliver(about string, packets ...transport.Event) {
	step := s.client.step(s.t, packets, float64(s.tick)-1.25)
	if about != "" {
		step["about"] = about
	}
	s.steps = append(s.steps, step)
}

// idle delivers packets with no entries, up to a tick.
func (s *script) idle(until int64) {
	for s.tick < until {
		s.deliver("", s.next())
	}
}

type dot struct {
	Pos entity.Vec2 `net:"position,step=1"`
}

func TestLevelsAreFresh(t *testing.T) {
	type (
		header = wire.Header
		delta  = motion.Delta
		vector = motion.Vector
	)
	style := func(grid uint16, period int64) motion.Style {
		return motion.Style{Grid: grid, Pace: motion.PaceOfPeriod(period)}
	}
	dots := entity.NewSchema("dots")
	entity.Define[dot](dots, "dot")
	welcome, err := (&wire.Welcome{Epoch: 1, TickRate: 30, Schema: (*schema.Schema)(dots).Describe()}).Message()
	require.NoError(t, err)
	s := script{t: t, client: watch(t, welcome.Append(nil))}

	s.deliver("A tick in three parts, of which the last has yet to come.",
		s.packet(header{Tick: 4, More: true, Skipped: 3}, enter(0, delta{Tick: 4, Vel: vector{160}, Style: style(1, 1)})),
		s.packet(header{Tick: 4, Part: 1, More: true}, enter(1, delta{Tick: 4, Pos: vector{0, 500}, Vel: vector{0, 85}, Style: style(2, 4)})))
	s.deliver("The last part makes the tick checked.",
		s.packet(header{Tick: 4, Part: 2}, enter(2, delta{Tick: 4, Pos: vector{-9, -9}, Stopped: true, Style: style(1, 1)})))
	s.idle(7)
	first := s.packet(header{Tick: 8, Acked: 7, More: true}, compact(0, vector{3, -2}))
	s.deliver("The last part overtakes the first.", s.packet(header{Tick: 8, Acked: 7, Part: 1}, compact(1, vector{4, 1})))
	s.deliver("The first part arrives.", first)
	s.deliver("Three ticks had nothing to send, so entity 1 was on course until 11.",
		s.packet(header{Tick: 12, Acked: 8, Skipped: 3}, compact(0, vector{-5, 7})))

	s.deliver("Entity 1 is put on hold, and entity 3 leaves.", s.packet(header{Tick: 13, Acked: 12, Holds: true}, hold(0), leaveAmongHolds(2)))
	s.idle(16)
	s.deliver("An implied keyframe of tick 15 ends the hold.", s.next(keyframe(0, delta{Tick: 15, Base: 12, Implied: true, Pos: vector{20, 30}})))
	s.deliver("A partial tick is not checked.", s.packet(header{Tick: 18, Acked: 17, Partial: true}))
	s.deliver("The two ticks skipped after it are withheld, so entity 1 was on course only until 17.",
		s.packet(header{Tick: 21, Acked: 18, Skipped: 2, Withheld: true}, keyframe(0, delta{Tick: 21, Base: 17, Pos: vector{-40, 9}, Vel: vector{-100, 3}})))

	s.next(compact(0, vector{6, 6})) // it is lost
	s.deliver("The packet of tick 22 is lost, so 23 is checked and not certain.", s.packet(header{Tick: 23, Acked: 21}))
	s.deliver("The server knows of the loss, and repairs it.", s.next(keyframe(0, delta{Tick: 22, Base: 21, Pos: vector{6, 6}, Vel: vector{96, 96}})))

	s.idle(27)
	s.deliver("Entity 2 changes to a slower level, and its delay grows from 3 to 11.",
		s.next(keyframe(1, delta{Tick: 28, Base: 27, Pos: vector{1, 0}, Vel: vector{5, -7}, Fraction: [3]uint8{3, 12}, Style: style(8, 12)})))
	anchor := s.packet(header{Tick: 30, Acked: 28, Skipped: 1}, keyframe(0, delta{Tick: 29, Pos: vector{300, 250}, Vel: vector{64, 0}, Style: style(1, 1)}))
	s.deliver("A keyframe has the hoped-for base 30, which has not come.",
		s.packet(header{Tick: 31, Acked: 28}, keyframe(0, delta{Tick: 31, Base: 30, Implied: true, Pos: vector{2, 1}})))
	s.deliver("The packet of tick 30 brings that base, a keyframe of tick 29.", anchor)

	s.idle(35)
	s.deliver("Entity 1 stops.", s.next(keyframe(0, delta{Tick: 36, Base: 35, Stopped: true}), compact(1, vector{3, 3})))
	s.idle(47)
	s.deliver("Entity 1 starts at a slower pace, and its delay changes at once. Entity 2 returns to a faster level, and its delay shrinks.",
		s.next(keyframe(0, delta{Tick: 48, Base: 47, Pos: vector{30, 0}, Vel: vector{80, 0}, Style: style(1, 6)}),
			keyframe(1, delta{Tick: 48, Base: 47, Pos: vector{0, 4}, Style: style(4, 8)})))
	s.idle(53)
	s.deliver("Entity 1 teleports, so it waits at its last sample.", s.next(keyframe(0, delta{Tick: 54, Base: 53, Pos: vector{5000, 0}, JumpTick: 52})))
	s.idle(59)
	s.next(compact(0, vector{-8, 12})) // it is lost
	s.deliver("The packet of tick 60 is lost.", s.packet(header{Tick: 61, Acked: 59}))
	s.deliver("Its keyframe is resent, which makes no tick certain.", s.packet(header{Tick: 60, Acked: 59, Resent: true}, compact(0, vector{-8, 12})))
	s.deliver("A short tick counts from 61, and not from the resent packet.", s.packet(header{Tick: 92, Acked: 61, Skipped: 30}))
	check(t, "levels.json", object{"welcome": packed(t, &s.client.welcome), "steps": s.steps})
}
