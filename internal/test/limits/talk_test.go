package limits

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

// packed returns bytes whose msgpack has the given size, which is at least 259.
func packed(size int) []byte {
	if size-3 < 1<<16 {
		return filled(size - 3)
	}
	return filled(size - 5)
}

func TestEventsAndCalls(t *testing.T) {
	const overDefault = `"talk" is over its MaxSize of 65536 bytes`
	check(t, []limit{
		{"an event", upTo(65536, sends(packed)), transport.ErrTooLarge, overDefault},
		{"a compressed event", upTo(65536, sends(packed, replica.Compressed())), transport.ErrTooLarge, overDefault},
		{"the largest event", upTo(16<<20-64, sends(packed, replica.MaxSize(16<<20-64))).slow(), transport.ErrTooLarge, "MaxSize of 16777152 bytes"},
		{"a request", upTo(65536, func(t *testing.T, n int) error { return calls(t, n, 300) }), transport.ErrTooLarge, overDefault},
		{"a reply", upTo(65536, func(t *testing.T, n int) error { return calls(t, 300, n) }), replica.ErrRefused, overDefault},
		{"nesting", upTo(32, sends(nested)), nil, "32 deep"},

		{"a forged event", upTo(65536, forges(packed)), transport.ErrProtocol, overDefault},
		{"forged nesting", upTo(32, func(t *testing.T, n int) error {
			return forged[any](t, append(bytes.Repeat([]byte{0x91}, n), 0))
		}), transport.ErrProtocol, "32 deep"},
		// Each nil costs its sender a byte, which buys 128, and costs its receiver 1,152.
		{"size once decoded", upTo((1<<20+3*128)/(1152-128), func(t *testing.T, n int) error {
			return forged[[]struct{ V [1152]byte }](t, append([]byte{0xdc, byte(n >> 8), byte(n)}, bytes.Repeat([]byte{0xc0}, n)...))
		}), transport.ErrProtocol, "memory.*1 MiB.*128"},

		{"a burst of events", upTo(1000, bursts), transport.ErrQueueFull, `"talk" is over its MaxRate of 100 a second`},
		{"calls awaiting a reply", upTo(1024, callsAtOnce), transport.ErrQueueFull, "1024 calls are already waiting"},
		{"the wait for a reply", between(10*time.Second-3*tick, 10*time.Second+3*tick, answersAfter), replica.ErrNoReply, `"talk" had no reply in 10s`},
		{"events awaiting confirmation", upTo(unconfirmed, sendsAtOnce), transport.ErrQueueFull, "yet to confirm 16.5 MiB"},
		{"forged events ahead of their rate", upTo(10+unconfirmed, floods), transport.ErrProtocol, "over 16.5 MiB of them are waiting"},
		{"functions waiting in Do", upTo(65536, queuesJobs), transport.ErrQueueFull, "65536 functions"},
		{"one tick's inputs", upTo(900, samples), transport.ErrTooLarge, "inputs take 901 bytes, and the most is 900"},
	})
}

// sends has an event go each way.
func sends[T any](value func(n int) T, options ...replica.Option) func(*testing.T, int) error {
	return func(t *testing.T, n int) error {
		s := newSchema()
		talk := replica.DefineEvent[T](s, "talk", options...)
		g := newGame(t, s)
		p, want := g.join(), value(n)
		up, down := heard(talk, g.m), heard(talk, p.Client)
		err := talk.Send(p.Client, want)
		require.Equal(t, err, talk.Send(p.peer, want))
		if err != nil {
			g.run(time.Second)
			require.NoError(t, p.err)
			require.Zero(t, len(*up)+len(*down))
			return err
		}
		g.until(func() bool { return len(*up) > 0 && len(*down) > 0 })
		require.Equal(t, want, (*up)[0])
		require.Equal(t, want, (*down)[0])
		return nil
	}
}

func calls(t *testing.T, requestSize, replySize int) error {
	s := newSchema()
	talk := replica.DefineCall[[]byte, []byte](s, "talk")
	g := newGame(t, s)
	talk.Handle(g.m, func(_ replica.From, request []byte) ([]byte, error) {
		require.Equal(t, packed(requestSize), request)
		return packed(replySize), nil
	})
	reply, err := ask(g, talk, g.join(), packed(requestSize))
	if err == nil {
		require.Equal(t, packed(replySize), reply)
	}
	return err
}

func forges(value func(n int) []byte) func(*testing.T, int) error {
	return func(t *testing.T, n int) error {
		body, err := msgpack.Marshal(value(n))
		require.NoError(t, err)
		return forged[[]byte](t, body)
	}
}

// forged has a client send an event's body unchecked.
func forged[T any](t *testing.T, body []byte) error {
	s := newSchema()
	talk := replica.DefineEvent[T](s, "talk")
	g := newGame(t, s)
	p, got := g.join(), heard(talk, g.m)
	g.forge(p.conn, wire.Message{Kind: wire.KindEvent, Body: body})
	return g.await(p, func() bool { return len(*got) > 0 })
}

func bursts(t *testing.T, n int) error {
	s := newSchema()
	talk := replica.DefineEvent[int](s, "talk")
	g := newGame(t, s)
	p, got := g.joinByPipe(), heard(talk, g.m)
	var err error
	for i := range n {
		err = talk.Send(p.Client, i)
	}
	require.NoError(t, g.await(p, func() bool { return len(*got) == 1000 }))
	return err
}

// unconfirmed is how many events of the largest default size may await confirmation.
const unconfirmed = (16<<20 + 512<<10) / (65536 + 128)

// sendsAtOnce sends large events each way, faster than they can be confirmed.
func sendsAtOnce(t *testing.T, n int) (err error) {
	s := newSchema()
	talk := replica.DefineEvent[[]byte](s, "talk")
	g := newGame(t, s)
	p, got, value := g.joinByPipe(), 0, packed(65536)
	talk.Handle(g.m, func(replica.From, []byte) { got++ })
	talk.Handle(p.Client, func(replica.From, []byte) { got++ })
	for range n {
		err = talk.Send(p.Client, value)
		require.Equal(t, err, talk.Send(p.peer, value))
	}
	require.NoError(t, g.await(p, func() bool { return got == 2*unconfirmed }))
	g.run(2 * time.Second)
	require.NoError(t, talk.Send(p.peer, value), "there is room again")
	return err
}

// floods has a client send large events with no regard for their MaxRate, which lets only ten through.
func floods(t *testing.T, n int) error {
	s := newSchema()
	talk := replica.DefineEvent[[]byte](s, "talk", replica.MaxRate(1))
	g := newGame(t, s)
	p, got := g.joinByPipe(), heard(talk, g.m)
	body, err := msgpack.Marshal(packed(65536))
	require.NoError(t, err)
	for sent := 0; sent < n+len(*got)-10 || sent < 20; sent++ { // one more for each that its rate lets through meanwhile
		g.forge(p.conn, wire.Message{Kind: wire.KindEvent, Body: body})
		g.tick()
	}
	g.run(5 * tick)
	return p.err
}

func callsAtOnce(t *testing.T, n int) (err error) {
	s := newSchema()
	talk := replica.DefineCall[int, int](s, "talk", replica.MaxRate(1000))
	g := newGame(t, s)
	talk.Handle(g.m, func(_ replica.From, i int) (int, error) { return i, nil })
	p, answered := g.join(), 0
	for i := range n {
		err = talk.Send(p.Client, i, func(reply int, err error) {
			require.NoError(t, err)
			require.Equal(t, i, reply)
			answered++
		})
	}
	g.until(func() bool { return answered == 1024 })
	return err
}

func answersAfter(t *testing.T, wait time.Duration) (err error) {
	s := newSchema()
	talk := replica.DefineCall[int, int](s, "talk")
	g := newGame(t, s)
	var answer func(int, error)
	talk.HandleLater(g.m, func(_ replica.From, _ int, reply func(int, error)) { answer = reply })
	outcomes := 0
	require.NoError(t, talk.Send(g.join().Client, 0, func(_ int, e error) { err, outcomes = e, outcomes+1 }))
	g.run(wait)
	answer(0, nil)
	g.run(time.Second)
	require.Equal(t, 1, outcomes)
	return err
}

func queuesJobs(t *testing.T, n int) (err error) {
	g, ran := newGame(t, newSchema()), 0
	for range n {
		err = g.m.Do(func() { ran++ })
	}
	g.tick()
	require.Equal(t, 65536, ran)
	return err
}

func samples(t *testing.T, n int) error {
	s := newSchema()
	typing := replica.DefineInput[string](s, "typing")
	g := newGame(t, s)
	p, got, want := g.join(), "", text(n-3) // three bytes say that it is there, and how long
	typing.Handle(g.m, func(_ *replica.Peer, value string) { got = value })
	typing.Sample(p.Client, func() string { return want })
	return g.await(p, func() bool { return got == want })
}

func TestTextThatIsTooLongIsCutBetweenCharacters(t *testing.T) {
	s := newSchema()
	fail := replica.DefineCall[string, int](s, "fail")
	g := newGame(t, s)
	fail.Handle(g.m, func(_ replica.From, why string) (int, error) { return 0, errors.New(why) })
	for name, c := range map[string]struct {
		most int
		echo func(why string) error
	}{
		"refused: ": {1024, func(why string) error {
			_, err := ask(g, fail, g.join(), why)
			return err
		}},
		"kicked: ": {255 - len("kicked: "), func(why string) error {
			p := g.join()
			p.peer.Kick(why)
			return g.await(p, func() bool { return false })
		}},
	} {
		require.EqualError(t, c.echo(text(c.most)), name+text(c.most))
		require.EqualError(t, c.echo(text(c.most+1)), name+text(c.most))
		require.EqualError(t, c.echo(text(c.most-1)+"é"), name+text(c.most-1))
	}
}

func TestMessagesBeyondATicksShareWait(t *testing.T) {
	for _, c := range []struct{ size, share int }{{1024, 256}, {0, 1024}} {
		s := newSchema()
		talk := replica.DefineEvent[[]byte](s, "talk", replica.MaxRate(1000))
		g := newGame(t, s)
		p, byTick := g.joinByPipe(), map[int64]int{}
		talk.Handle(g.m, func(from replica.From, _ []byte) { byTick[from.Tick]++ })
		var value []byte
		if c.size > 0 {
			value = packed(c.size)
		}
		for range c.share + 1 {
			require.NoError(t, talk.Send(p.Client, value))
		}
		g.run(time.Second)
		require.Equal(t, []int{1, c.share}, slices.Sorted(maps.Values(byTick)), "of %d bytes", c.size)
	}
}
