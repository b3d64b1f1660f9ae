package jitter

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// outcome is what became of some frames. Delays are in milliseconds, from when a frame was sent.
type outcome struct {
	played    []int
	delays    map[int]int
	concealed int
}

// play sends count frames from the sequence number first. transit gives each one's time on the way in
// milliseconds, or below 0 for a loss. Every period frames there is an end of speech, unless that is 0.
func play(count int, first uint16, period int, transit func(i int) float64) outcome {
	type arrival struct {
		at    int64
		frame int
	}
	var arrivals []arrival
	for i := range count {
		if ms := transit(i); ms >= 0 {
			arrivals = append(arrivals, arrival{int64(i*Frame) + int64(ms*millisecond), i})
		}
	}
	slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })
	b, o := Buffer{Margin: FirstMargin}, outcome{delays: map[int]int{}}
	for now := int64(0); len(arrivals) > 0 || b.state != silent; {
		for ; len(arrivals) > 0 && arrivals[0].at <= now; arrivals = arrivals[1:] {
			i := arrivals[0].frame
			data := binary.AppendUvarint(nil, uint64(i))
			if i == count-1 || period > 0 && i%period == period-1 {
				data = nil
			}
			b.Add(first+uint16(i), data, arrivals[0].at)
		}
		step, ok := b.Next(now)
		if !ok {
			now += millisecond
			continue
		}
		if i, n := binary.Uvarint(step.Data); n > 0 {
			o.played, o.delays[int(i)] = append(o.played, int(i)), int(now-int64(i)*Frame)/millisecond
		} else {
			o.concealed++
		}
		now += int64(len(Stretch(make([]float32, Frame), step.Excess)))
	}
	return o
}

func jittery(mean, spread float64) func(int) float64 {
	random := rand.New(rand.NewPCG(1, 2))
	return func(int) float64 { return mean + spread*(2*random.Float64()-1) }
}

func TestFramesPlayInOrderAcrossTheWrapOfTheirNumbers(t *testing.T) {
	o := play(1000, 65_000, 0, jittery(50, 20))
	require.True(t, slices.IsSorted(o.played))
	require.Greater(t, len(o.played), 950)
	require.InDelta(t, 999, len(o.played)+o.concealed, 2)
}

func TestTheDelayFollowsTheJitter(t *testing.T) {
	calm, rough := jittery(100, 2), jittery(100, 80)
	o := play(1500, 0, 0, func(i int) float64 {
		if i/500 == 1 {
			return rough(i)
		}
		return calm(i)
	})
	require.InDelta(t, 105, o.delays[490], 7)
	require.InDelta(t, 175, cmp.Or(o.delays[990], o.delays[991]), 20)
	require.InDelta(t, 105, o.delays[1490], 7)
	require.Less(t, o.concealed, 75, "5% of all, though they come with the sudden rise")
}

func TestTheDelayFollowsALinkThatChanges(t *testing.T) {
	for _, c := range [][2]float64{{30, 330}, {330, 30}, {30, 2030}, {2030, 30}} {
		o := play(1500, 0, 0, func(i int) float64 { return c[min(i/500, 1)] })
		require.InDelta(t, c[1]+5, o.delays[1400], 7, "%v", c)
		require.Greater(t, len(o.played), 1350, "%v", c)
	}
}

func TestClocksThatDriftLoseNoFrame(t *testing.T) {
	for _, drift := range []float64{-0.001, 0.001} {
		o := play(5000, 0, 0, func(i int) float64 { return 150 + float64(i)*20*drift })
		require.Less(t, o.concealed, 50)
		require.InDelta(t, 150+4990*20*drift+5, o.delays[4990], 8)
	}
}

func TestALossIsReportedWithTheFrameAfterIt(t *testing.T) {
	b := Buffer{Margin: FirstMargin}
	for _, seq := range []uint16{7, 10, 7} {
		b.Add(seq, []byte{byte(seq)}, int64(seq)*Frame)
	}
	_, ok := b.Next(7*Frame + FirstMargin - 1)
	require.False(t, ok)
	want := []Step{{Data: []byte{7}}, {}, {Following: []byte{10}}, {Data: []byte{10}}, {}, {}, {}, {}, {}}
	for i := range len(want) + 1 {
		step, ok := b.Next(int64(7+i)*Frame + FirstMargin)
		require.Equal(t, i < len(want), ok)
		if ok {
			require.Equal(t, want[i], step, "step %d", i)
		}
	}
}

func TestSpeechThatFollowsAtOnceIsPlayedWhole(t *testing.T) {
	o := play(500, 0, 10, func(int) float64 { return 50 })
	require.Len(t, o.played, 450)
	require.Zero(t, o.concealed)
}

// A WebSocket loses nothing, but holds everything up while TCP sends a segment again.
func TestAStallDelaysSpeechOnlyForAWhile(t *testing.T) {
	o := play(1000, 0, 0, func(i int) float64 {
		if i >= 300 && i < 325 {
			return 50 + float64(325-i)*20
		}
		return 50
	})
	require.Greater(t, len(o.played), 970)
	require.InDelta(t, 55, o.delays[800], 7)
}

func TestStretchKeepsThePitch(t *testing.T) {
	const period = 320
	tone := func(count int) (pcm []float32) {
		for i := range count {
			pcm = append(pcm, float32(math.Sin(2*math.Pi*float64(i)/period)))
		}
		return pcm
	}
	require.InDeltaSlice(t, tone(Frame-period), Stretch(tone(Frame), 400), 1e-4)
	require.InDeltaSlice(t, tone(Frame+period), Stretch(tone(Frame), -400), 1e-4)
	require.Equal(t, tone(Frame), Stretch(tone(Frame), 0))

	noise, random := make([]float32, Frame), rand.New(rand.NewPCG(1, 2))
	for i := range noise {
		noise[i] = random.Float32() - 0.5
	}
	require.Len(t, Stretch(noise, 400), Frame, "it would be heard")
	require.Less(t, len(Stretch(noise, urgent)), Frame)
}

// FuzzBuffer gives a buffer any frames at any times. Ordinary speech must still play afterwards.
func FuzzBuffer(f *testing.F) {
	f.Add([]byte{0, 1, 3, 0, 2, 0, 0x80, 0, 9, 0xff, 0xff, 200})
	f.Fuzz(func(t *testing.T, script []byte) {
		b, now := Buffer{Margin: FirstMargin}, int64(0)
		for ; len(script) >= 3; script = script[3:] {
			b.Add(binary.BigEndian.Uint16(script), script[:script[2]&1], now)
			for range script[2] >> 4 {
				b.Next(now)
				now += Frame
			}
			require.True(t, b.Margin >= minMargin && b.Margin <= maxMargin)
		}
		played := 0
		for seq := range uint16(400) {
			b.Add(seq, []byte("ok"), now)
			if step, _ := b.Next(now); string(step.Data) == "ok" && seq >= 300 {
				played++
			}
			now += Frame
		}
		require.Greater(t, played, 90)
	})
}
