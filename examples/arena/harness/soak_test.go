package harness

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport/udp"
)

const (
	soakResidents = 4  // bots that stay throughout, for what a connection keeps as it ages
	soakVisitors  = 24 // bots that come and go, at a time
	soakNPCs      = 200
	soakTimeout   = 3 * time.Second
	soakGrace     = 5 * time.Second

	residentBudget = 4000 // bytes a second

	leastRounds  = 8
	longestRound = 45 * time.Second
	heapSlack    = 128 << 10
)

// footprint is what the process holds between rounds, when the visitors have all gone.
type footprint struct{ heap, goroutines, descriptors int }

// TestSoak plays on real sockets while players and entities come and go. The players talk, have budgets,
// resume and move between rooms. It fails if any of that did not happen, or if the process
// grows. With -artifacts it keeps a heap profile of each round.
//
//	RECKON_SOAK=20m go test ./examples/arena/harness -run TestSoak -v -timeout 0
func TestSoak(t *testing.T) {
	if os.Getenv("RECKON_SOAK") == "" {
		t.Skip("set RECKON_SOAK to a time, such as 20m")
	}
	length, err := time.ParseDuration(os.Getenv("RECKON_SOAK"))
	require.NoError(t, err, "RECKON_SOAK")
	require.Positive(t, length, "RECKON_SOAK")

	s := startSoak(t)
	var samples []footprint
	for start := time.Now(); time.Since(start) < length || len(samples) < leastRounds; {
		s.churn(min(length/leastRounds/2, longestRound))
		f := s.measure()
		samples = append(samples, f)
		t.Logf("%6v  heap %5d KiB, %d goroutines, %d descriptors, after %d visits and %d spawns",
			time.Since(start).Round(time.Second), f.heap>>10, f.goroutines, f.descriptors, s.visits.Load(), s.spawns.Load())
		require.False(t, t.Failed())
	}
	happened := func(count *atomic.Int64, what string) {
		t.Logf("%7d %s", count.Load(), what)
		if count.Load() == 0 {
			t.Errorf("no %s", what)
		}
	}
	for route, name := range routeNames {
		for outcome, did := range outcomeNames {
			happened(&s.outcomes[route][outcome], "visitors over "+name+" "+did)
		}
		happened(&s.pressed[route], "periods of play over "+name+" ended under pressure from a budget")
		happened(&s.heard[route], "frames of speech were heard over "+name)
	}
	happened(&s.heardAfterResume, "frames of speech were heard after a resume")
	happened(&s.heardAfterMove, "frames of speech were heard after a move")

	// Buffers and tables find their size in the first quarter. The second is compared with the last.
	quarter := len(samples) / 4
	flat := func(what string, slack int, of func(footprint) int) {
		early, late := median(samples[quarter:2*quarter], of), median(samples[len(samples)-quarter:], of)
		if late > early+slack {
			t.Errorf("%s grew from %d to %d", what, early, late)
		}
	}
	flat("the live heap", heapSlack, func(f footprint) int { return f.heap })
	flat("the goroutines", 0, func(f footprint) int { return f.goroutines })
	flat("the descriptors", 0, func(f footprint) int { return f.descriptors })
}

func median(samples []footprint, of func(footprint) int) int {
	var values []int
	for _, f := range samples {
		values = append(values, of(f))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// soak is an arena with its inspector and a recording, and a count of what it has been through.
type soak struct {
	t *testing.T
	*server
	annex *game.Game // a second room, to move to

	churning                         atomic.Bool // visitors are coming and going
	present, visits, spawns          atomic.Int64
	outcomes                         [len(routeNames)][len(outcomeNames)]atomic.Int64
	pressed, heard                   [len(routeNames)]atomic.Int64
	heardAfterResume, heardAfterMove atomic.Int64
}

func startSoak(t *testing.T) *soak {
	rooms, err := replica.NewRooms(game.Schema, replica.Config{Grace: soakGrace})
	require.NoError(t, err)
	m, annex := must(rooms.Open("")), must(rooms.Open("annex"))
	l, err := udp.Listen("127.0.0.1:0", udp.Config{Timeout: soakTimeout})
	require.NoError(t, err)
	rooms.Serve(l)
	config := game.Config{Players: soakResidents + soakVisitors, NPCs: soakNPCs, Seed: 1}
	s := &soak{t: t, server: &server{Game: game.New(m, config), listener: l, now: time.Now}, annex: game.New(annex, config)}
	s.annex.ServeVoice()
	s.lab, err = lab.Serve("127.0.0.1:0", s.Game, config, nil)
	require.NoError(t, err)
	require.NoError(t, s.startRecording(filepath.Join(t.TempDir(), "soak.rec")))
	for room := range rooms.All() {
		room.OnJoin(func(*replica.Peer) { s.present.Add(1) })
		room.OnLeave(func(*replica.Peer, error) { s.present.Add(-1) })
	}

	ctx, stop := context.WithCancel(context.Background())
	var running, residents sync.WaitGroup
	running.Go(func() { s.check(m.Run(ctx, s.step)) })
	running.Go(func() { s.check(annex.Run(ctx, s.annex.Step)) })
	running.Go(func() { s.check(rooms.Run(ctx)) })
	for i := range soakResidents {
		// Each route has one resident with a budget and one without.
		r, budget := route(i%len(routeNames)), i/len(routeNames)*residentBudget
		residents.Go(func() { s.check(s.playResident(t.Context(), r, budget)) })
	}
	t.Cleanup(func() {
		residents.Wait()
		stop()
		running.Wait()
		require.NoError(t, s.close())
	})
	return s
}

func (s *soak) check(err error) {
	if err != nil {
		s.t.Error(err)
	}
}

// step replaces an NPC in every tick, on top of those that are shot down.
func (s *soak) step(dt time.Duration) {
	victim := rand.IntN(soakNPCs)
	for id := range game.NPCs.All(s.Manager) {
		victim--
		if victim < 0 {
			s.Manager.Despawn(id)
			s.SpawnNPC()
			s.spawns.Add(1)
			break
		}
	}
	s.server.step(dt)

	// Between rounds the residents see everything, or the heap would vary with where they are.
	if s.present.Load() == soakResidents {
		for id, ship := range game.Ships.All(s.Manager) {
			s.Manager.Owner(id).See(scope.Everything())
			ship.Sector = "" // so that the game sets the usual rule again
		}
	}
}

// churn lets visitors in for a time, and returns once the server has let the last one go.
func (s *soak) churn(d time.Duration) {
	s.churning.Store(true)
	var visitors sync.WaitGroup
	for end, i := time.Now().Add(d), 0; i < soakVisitors; i++ {
		visitors.Go(func() {
			for time.Now().Before(end) && !s.t.Failed() {
				s.check(s.visit(int(s.visits.Add(1))))
			}
		})
	}
	s.get("inspect/metrics")
	visitors.Wait()
	s.churning.Store(false)
	require.Eventually(s.t, func() bool { return s.present.Load() == soakResidents }, time.Minute, 100*time.Millisecond,
		"the server keeps players who have gone")
	time.Sleep(soakTimeout) // the longest that a disconnect can take
}

func (s *soak) get(path string) {
	request, err := http.NewRequest(http.MethodGet, s.lab.Site.URL+path, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.lab.Token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	require.Equal(s.t, http.StatusOK, response.StatusCode, path)
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(s.t, err)
}

// measure takes the least of a few readings, since the residents play on.
func (s *soak) measure() (least footprint) {
	for i := range 5 {
		runtime.GC() // twice, to empty every sync.Pool
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		open, err := os.ReadDir("/dev/fd")
		require.NoError(s.t, err, "the soak needs a system that lists its descriptors")
		f := footprint{int(memory.HeapAlloc), runtime.NumGoroutine(), len(open)}
		if i == 0 {
			least = f
		}
		least = footprint{min(least.heap, f.heap), min(least.goroutines, f.goroutines), min(least.descriptors, f.descriptors)}
		time.Sleep(50 * time.Millisecond)
	}

	profile, err := os.Create(filepath.Join(s.t.ArtifactDir(), time.Now().Format("heap-150405.pprof")))
	require.NoError(s.t, err)
	defer profile.Close()
	require.NoError(s.t, pprof.WriteHeapProfile(profile))
	return least
}
