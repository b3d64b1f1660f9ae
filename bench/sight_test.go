package main

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
)

func TestSightIsRepeatableAndEachFlagTakesEffect(t *testing.T) {
	const line = "sight -copies 6 -seconds 3 "
	clean := measure(t, line)
	require.Equal(t, clean, measure(t, line))
	require.Equal(t, 48.0, clean.get("entities"))
	require.Less(t, clean.get("off_path_p99"), 0.06)
	require.Greater(t, clean.get("from_present_p99"), 0.5)

	for _, flags := range []string{"-rate 5", "-tuned 5", "-tolerance 0.5", "-budget 1000"} {
		f := measure(t, line+flags)
		require.Less(t, f.get("bytes_s"), clean.get("bytes_s"), flags)
		require.Greater(t, f.get("off_path_p99"), clean.get("off_path_p99"), flags)
	}
	for _, flags := range []string{"-loss 0.2", "-loss 0.2 -burst 4", "-jitter 20ms", "-bandwidth 3000", "-varying 4000"} {
		require.NotEqual(t, clean, measure(t, line+flags), flags)
	}
}

// A shortage makes keyframes dearer, so one that the pressure does not end feeds itself. That shows
// as a budget whose picture is far worse than that of a smaller one.
func TestALargerBudgetNeverDrawsMuchWorse(t *testing.T) {
	t.Parallel()
	best := math.Inf(1)
	for budget := 1000; budget < 6000; budget += budget / 8 {
		f := measure(t, fmt.Sprint("sight -copies 25 -seconds 8 -budget ", budget))
		require.Less(t, f.get("off_path_p99"), 1.5*best, "at %d bytes a second", budget)
		best = min(best, f.get("off_path_p99"))
	}
}

func TestPictureMeasuresOffPathLeapAndFromPresent(t *testing.T) {
	p := newPicture(tickRate)
	p.spawned(1, 5)
	for tick := range int64(40) { // a metre a tick along X
		p.addTick(100+tick, []sample{{5, entity.Vec3{X: float64(tick)}}})
	}
	draw := func(frame int, timeline float64, pos entity.Vec3) {
		p.addFrame(frame, timeline, maps.All(map[netid.ID]entity.Vec3{1: pos}))
	}
	draw(0, 136, entity.Vec3{X: 35, Y: 3})
	draw(1, 136.5, entity.Vec3{X: 11}) // the recent path starts at 15
	require.Equal(t, []float64{3, 4}, p.offPath)
	require.Equal(t, []float64{5, 28}, p.fromPresent)
	require.Equal(t, []float64{entity.Vec3{X: 24, Y: 3}.Len() - 0.5}, p.leaps)
	require.InDeltaSlice(t, []float64{116.67, 116.67}, p.behind, 0.01)

	p.teleported(1)
	draw(1, 137, entity.Vec3{X: 1000})
	require.Len(t, p.offPath, 2)
}

// arrivals is a socket that records which one-byte datagrams got through, as a string of 0 and 1.
type arrivals struct {
	transport.Socket
	pattern []byte
}

func (a *arrivals) Send(netip.AddrPort, []byte) { a.pattern[len(a.pattern)-1] = '1' }

func TestDownlinkLosesItsShareInBursts(t *testing.T) {
	const sent = 100_000
	a := &arrivals{Socket: netsim.New(1).Socket(netsim.Conditions{})}
	d, err := newDownlink(a, sightOptions{burst: 5})
	require.NoError(t, err)
	d.loss = 0.1
	for range sent {
		a.pattern = append(a.pattern, '0')
		d.Send(netip.AddrPort{}, []byte{0})
	}
	lost, bursts := bytes.Count(a.pattern, []byte("0")), bytes.Count(a.pattern, []byte("10"))
	require.InEpsilon(t, sent/10, lost, 0.1)
	require.InEpsilon(t, 5, float64(lost)/float64(bursts), 0.1)
	require.Equal(t, sent, d.bytes)
}

func TestBottleneckQueuesAndRepeats(t *testing.T) {
	const ms = time.Millisecond
	b, err := parseMahimahi([]byte("10\n30\n"))
	require.NoError(t, err)
	require.Equal(t, 10*ms, b.wait(0, 1000))
	require.Equal(t, 30*ms, b.wait(0, 1000))
	require.Equal(t, 40*ms, b.wait(0, 1500))
	require.Equal(t, 5*ms, b.wait(95*ms, 1500), "unused slots are not saved up")

	b = varyingBottleneck(10_000)
	require.InEpsilon(t, 100, b.wait(0, 1e6).Seconds(), 0.25)
}

func TestALinkTraceReadsAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{"\ufeff10\r\n30\r\n", "10\r30", "\n 10 \n\n30\t\n"} {
		b, err := parseMahimahi([]byte(text))
		require.NoError(t, err)
		require.Equal(t, []time.Duration{10 * time.Millisecond, 30 * time.Millisecond}, b.slots)
	}
	_, err := parseMahimahi([]byte("1\n\n1 250\n"))
	require.ErrorContains(t, err, `line 3 is "1 250"`)
}

func FuzzMahimahi(f *testing.F) {
	for _, seed := range []string{"1\n2\n", "0", "", "5 3", "-1", "x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := parseMahimahi([]byte(text)); err == nil {
			require.GreaterOrEqual(t, b.wait(time.Second, 4000), time.Duration(0))
		}
	})
}

func TestSightTableAndPlotAreComplete(t *testing.T) {
	// One entity for each copy keeps the ninety runs short.
	dir := t.TempDir()
	for _, name := range []string{"quake", "football"} {
		motion, err := synthesize(name)
		require.NoError(t, err)
		motion = motion[:2*(sightWarmup+tickRate)]
		for tick := range motion {
			motion[tick] = motion[tick][:1]
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".csv"), motion.csv(), 0o600))
	}
	var out strings.Builder
	require.NoError(t, run([]string{"sight-table", "-traces", dir}, &out, io.Discard))
	require.Equal(t, 5+10+12, strings.Count(out.String(), "\n| quake")+strings.Count(out.String(), "\n| football"))
	require.NotContains(t, out.String(), "failed")

	path := filepath.Join(t.TempDir(), "error.svg")
	require.NoError(t, run([]string{"sight-plot", "-traces", dir, "-out", path}, io.Discard, io.Discard))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	var svg struct {
		Curves []struct{} `xml:"polyline"`
		Points []struct{} `xml:"circle"`
	}
	require.NoError(t, xml.Unmarshal(data, &svg))
	require.Len(t, svg.Curves, 2)
	require.Greater(t, len(svg.Points), 2*25)
	require.NotContains(t, string(data), "NaN")
}
