package input

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/wire"
)

// sender is a client's end.
type sender struct{ frames []Frame }

func (s *sender) next(body string) wire.Message {
	number := uint64(len(s.frames) + 1)
	s.frames = append(s.frames, Frame{Number: number, Drawn: float64(number)*1.25 - 3, Lead: 2.5, Snapped: int64(number * number / 200), Received: int64(number*number/200 + number%7/4*3), Body: body})
	var w bitio.Writer
	Write(&w, s.frames, Limits{Least: 1, Most: 10, Bytes: MaxFrame})
	return wire.Message{Kind: wire.KindInput, Number: number, Body: w.Bytes()}
}

func TestFramesApplyOnceEachInOrderOverABadLink(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		var s sender
		var q Queue
		var applied []Frame
		arrivals, run := map[int64][]wire.Message{}, 0
		for tick := int64(1); tick <= 330; tick++ {
			if tick <= 300 {
				message := s.next(strings.Repeat("x", r.IntN(3)))
				// Up to four in a row are lost; the rest arrive twice, late and out of order.
				run++
				if r.Float64() > .3 || run > 4 || tick == 300 {
					for run = 0; run < 2; run++ {
						at := tick + r.Int64N(5)
						arrivals[at] = append(arrivals[at], message)
					}
					run = 0
				}
			}
			for _, message := range arrivals[tick] {
				require.NoError(t, q.Add(message.Number, message.Body))
			}
			q.Drain(tick, func(f Frame) { applied = append(applied, f) })
			require.LessOrEqual(t, int64(len(applied)), tick)
		}
		require.Equal(t, s.frames, applied, "seed %d", seed)
	}
}

func TestSendingFasterMovesNoFaster(t *testing.T) {
	var s sender
	var q Queue
	applied, held := 0, 0
	for tick := int64(1); tick <= 200; tick++ {
		for range 5 {
			message := s.next("run")
			require.NoError(t, q.Add(message.Number, message.Body))
			held += q.Drain(tick, func(Frame) { applied++ })
		}
		require.LessOrEqual(t, len(q.waiting), maxQueued)
	}
	require.Equal(t, 200, applied)
	require.Positive(t, held)
}

func TestAStallIsMadeUpForOnlyWithinTheCredit(t *testing.T) {
	var s sender
	var q Queue
	send := func(frames int) {
		for range frames {
			message := s.next("run")
			require.NoError(t, q.Add(message.Number, message.Body))
		}
	}
	send(1)
	for tick := range int64(100) {
		q.Drain(tick+1, func(Frame) {})
	}
	send(50)
	applied := 0
	q.Drain(101, func(Frame) { applied++ })
	require.Equal(t, maxCredit, applied)
}

func TestTheLargestFrameTravelsAndALargerIsRefused(t *testing.T) {
	var s sender
	var q Queue
	message := s.next(strings.Repeat("x", MaxFrame))
	require.NoError(t, q.Add(message.Number, message.Body))
	message = s.next(strings.Repeat("y", MaxFrame+1))
	require.ErrorIs(t, q.Add(message.Number, message.Body), errFrames)
}

func FuzzMessagesAndFrames(f *testing.F) {
	var s sender
	for _, body := range []string{"", "left", "left", "right"} {
		first, second := s.next(body), s.next(body+"!")
		f.Add(second.Append(nil), first.Append(nil))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var q Queue
		var last uint64
		for tick, data := range [][]byte{first, second, first} {
			message, err := wire.Parse(data)
			if err != nil {
				return
			}
			again, err := wire.Parse(message.Append(nil))
			require.NoError(t, err)
			require.Equal(t, message, again)
			if q.Add(message.Number, message.Body) != nil {
				return
			}
			require.LessOrEqual(t, len(q.waiting), maxQueued)
			q.Drain(int64(tick+1), func(frame Frame) {
				require.Greater(t, frame.Number, last)
				require.LessOrEqual(t, len(frame.Body), MaxFrame)
				last = frame.Number
			})
		}
	})
}

func TestALastingBacklogIsShortenedAndKeepsItsPresses(t *testing.T) {
	const interval = time.Second / 30
	var s sender
	var q Queue
	var now time.Time
	send := func(body string) {
		message := s.next(body)
		require.NoError(t, q.Add(message.Number, message.Body))
	}
	for i := range 300 {
		send(map[bool]string{true: "fire", false: "run"}[i%50 == 10])
	}
	shots, hold := 0, 0
	for tick := int64(1); tick <= 35; tick++ {
		if hold == 0 {
			send("run")
		}
		q.Drain(tick, func(f Frame) { shots += strings.Count(f.Body, "fire") })
		now = now.Add(interval)
		hold = max(hold-1, q.Relieve(now, interval))
	}
	require.Equal(t, 6, shots)
	require.LessOrEqual(t, len(q.waiting), 1)
}
