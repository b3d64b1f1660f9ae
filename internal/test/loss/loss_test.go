//go:build linux

package loss_test

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/reckon/reckon/clients/js"
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport/webtransport"
)

var (
	duration  = flag.Duration("time", 0, "measure for so long; without this the test is skipped")
	loss      = flag.Float64("loss", 0.05, "the share of IP packets that is lost, each way")
	roundTrip = flag.Duration("rtt", 100*time.Millisecond, "the link's round trip")
	seed      = flag.Uint64("seed", 1, "of the losses and the runners' turns")
)

const (
	runnerCount = 50
	speed       = 8.0 // metres a second
	turnEvery   = 0.7 // seconds, on average
	warmUp      = 3 * time.Second
	offPath     = 0.25 // metres, past which a runner counts as drawn in the wrong place
)

//go:embed page.js
var script string

type runner struct {
	Pos    entity.Vec2 `net:"position,step=0.01"`
	Number int         `net:"once"`

	heading float64
}

var (
	schema  = entity.NewSchema("loss")
	runners = entity.Define[runner](schema, "runner")
	clock   = replica.DefineInput[float64](schema, "clock")
)

// frame is where the runners were at a tick, or where a client drew them. Times are in milliseconds since 1970.
type frame struct {
	Time, Tick float64
	Places     []entity.Vec2
}

type input struct{ made, applied float64 }

// history is what happened on the server.
type history struct {
	ticks  []frame
	inputs map[string][]input // by player
}

func milliseconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1000 }

// play runs the game until ctx ends.
func (h *history) play(ctx context.Context, l *webtransport.Listener) error {
	m, err := replica.NewManager(schema, replica.Config{})
	if err != nil {
		return err
	}
	m.Serve(l)
	m.OnJoin(func(p *replica.Peer) { p.See(scope.Near(entity.Vec3{}, 10_000)) })
	clock.Handle(m, func(p *replica.Peer, made float64) {
		h.inputs[p.ID().String()] = append(h.inputs[p.ID().String()], input{made, milliseconds(time.Now())})
	})
	random, all := rand.New(rand.NewPCG(*seed, 2)), make([]*runner, runnerCount)
	for i := range all {
		all[i] = runners.Get(m, runners.Spawn(m, &runner{Number: i}))
	}
	return m.Run(ctx, func(dt time.Duration) {
		tick := frame{Time: milliseconds(time.Now()), Tick: float64(m.Tick())}
		for _, r := range all {
			if random.Float64() < dt.Seconds()/turnEvery {
				r.heading = random.Float64() * 2 * math.Pi
			}
			r.Pos = r.Pos.Add(entity.Vec2{X: math.Cos(r.heading), Y: math.Sin(r.heading)}.Scale(speed * dt.Seconds()))
			tick.Places = append(tick.Places, r.Pos)
		}
		h.ticks = append(h.ticks, tick)
	})
}

// at interpolates the server's state at a tick or a time, whichever key reads.
func (h *history) at(value float64, key func(frame) float64) frame {
	i := max(slices.IndexFunc(h.ticks, func(f frame) bool { return key(f) > value }), 1)
	a, b := h.ticks[i-1], h.ticks[i]
	share := (value - key(a)) / (key(b) - key(a))
	f := frame{Time: a.Time + share*(b.Time-a.Time)}
	for n := range a.Places {
		f.Places = append(f.Places, a.Places[n].Add(b.Places[n].Sub(a.Places[n]).Scale(share)))
	}
	return f
}

type player struct {
	ID, Transport string
	Frames        []frame
}

func TestWhatAPlayerSees(t *testing.T) {
	if *duration == 0 {
		t.Skip("this is a measurement: give -time")
	}
	if !isolated(t) {
		return
	}
	var far *os.File
	var listener *webtransport.Listener
	var tcp net.Listener
	require.NoError(t, onAnotherMachine(func() (err error) {
		far, err = plugIn(serverIP)
		if err == nil {
			tcp, err = net.Listen("tcp4", serverIP+":8080")
		}
		if err == nil {
			listener, err = webtransport.Listen(serverIP+":8080", webtransport.Config{Origins: []string{"127.0.0.1:*"}})
		}
		return err
	}))
	go func() { _ = http.Serve(tcp, listener) }() // until the process ends
	near, err := plugIn(clientIP)
	require.NoError(t, err)
	wire := &link{delay: *roundTrip / 2, loss: *loss}
	go wire.carry(far, near, 0, *seed)
	go wire.carry(near, far, 1, *seed)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	h, ended := &history{inputs: map[string][]input{}}, make(chan error, 1)
	go func() { ended <- h.play(ctx, listener) }()

	// The page comes from the client's own loopback, since WebTransport needs a secure context.
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html></html>") })
	mux.HandleFunc("/page.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = io.WriteString(w, script)
	})
	mux.Handle("/reckon/", js.Handler("/reckon/"))
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	page := browser.Open(t, site.URL)
	browser.Eval[bool](page, `import("/page.js").then(({ start }) => start("ws://`+serverIP+`:8080/")).then((players) => Boolean(window.players = players))`)
	page.Until("players.every(({ client }) => client.synced)")

	wire.lossy.Store(true)
	time.Sleep(warmUp)
	from := milliseconds(time.Now())
	time.Sleep(*duration)
	to := milliseconds(time.Now())
	wire.lossy.Store(false)
	page.Until("players.every(({ client }) => client.connected)")
	players := browser.Eval[[]player](page, "players.map(({ client, frames }) => ({ ID: client.id, Transport: client.transport, Frames: frames }))")
	stop()
	require.NoError(t, <-ended)

	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "\tframes\tlost\tpicture's age, ms\tdistance from now, m\toff the path, m\toff the path\tinput's delay, ms\tkB/s down, up")
	for _, p := range players {
		p.Frames = slices.DeleteFunc(p.Frames, func(f frame) bool { return f.Time < from || f.Time > to-100 })
		h.inputs[p.ID] = slices.DeleteFunc(h.inputs[p.ID], func(in input) bool { return in.made < from || in.made > to })
		report(t, out, h, p, wire)
	}
	require.NoError(t, out.Flush())
	fmt.Println("Pairs of times and distances are the median and the 99th percentile.")
}

func report(t *testing.T, out io.Writer, h *history, p player, wire *link) {
	var ages, fromNow, fromPath, delays []float64
	wrong := 0
	for _, f := range p.Frames {
		require.Len(t, f.Places, runnerCount)
		then, now := h.at(f.Tick, func(f frame) float64 { return f.Tick }), h.at(f.Time, func(f frame) float64 { return f.Time })
		ages = append(ages, f.Time-then.Time)
		for n, place := range f.Places {
			off := place.Sub(then.Places[n]).Len()
			fromNow, fromPath = append(fromNow, place.Sub(now.Places[n]).Len()), append(fromPath, off)
			if off > offPath {
				wrong++
			}
		}
	}
	for _, in := range h.inputs[p.ID] {
		delays = append(delays, in.applied-in.made)
	}
	spread := func(format string, values []float64) string {
		require.NotEmpty(t, values)
		slices.Sort(values)
		return fmt.Sprintf(format+", "+format, values[len(values)/2], values[len(values)*99/100])
	}
	protocol := map[string]int{"webtransport": unix.IPPROTO_UDP, "websocket": unix.IPPROTO_TCP}[p.Transport]
	both := func(counters *[2][256]atomic.Int64) float64 {
		return float64(counters[0][protocol].Load() + counters[1][protocol].Load())
	}
	rate := func(direction int) float64 {
		return float64(wire.bytes[direction][protocol].Load()) / 1000 / (warmUp + *duration).Seconds()
	}
	fmt.Fprintf(out, "%s\t%d\t%.1f%%\t%s\t%s\t%s\t%.2f%%\t%s\t%.1f, %.1f\n", p.Transport, len(p.Frames), 100*both(&wire.lost)/both(&wire.packets),
		spread("%.0f", ages), spread("%.2f", fromNow), spread("%.2f", fromPath), 100*float64(wrong)/float64(len(fromPath)), spread("%.0f", delays), rate(0), rate(1))
}
