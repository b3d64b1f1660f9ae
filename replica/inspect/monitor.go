package inspect

import (
	"net"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

const (
	// sampleInterval is just short of half a second, so that a slightly early tick still ends a sample.
	sampleInterval = 490 * time.Millisecond
	historyLength  = 240
	peersPerTick   = 1024
)

// monitor measures a world while somebody watches. It is a server.Observer.
type monitor struct {
	m       *replica.Manager
	metrics *metrics
	// Each request extends these, on the real clock. After them the monitor stops measuring, and stops
	// counting bytes.
	watchUntil, countUntil time.Time
	attached               bool

	tickStart time.Time
	ticks     int
	busy      time.Duration
	longest   time.Duration

	sampledAt time.Time
	waiting   []*replica.Peer // those that the sample in progress has yet to read
	read      []peerStats
	before    map[*replica.Peer]*peerStats // of the last sample
	after     map[*replica.Peer]*peerStats // of the one in progress
	bits      []feed.Traffic
	skipped   int64
	viewers   []*replica.Peer // those of the latest sample
	pictures  pictureSampler

	// Requests read these. Each is replaced and never changed in place, so a request can go on using it
	// on its own goroutine.
	history []sample
	peers   []peerStats
	traffic []typeTraffic // of the latest sample
	window  trafficWindow
}

// sample is a point of the plots. Times are in milliseconds, and traffic in bytes a second.
type sample struct {
	Time     int64   `json:"time"`
	Tick     float64 `json:"tick"`
	TickMax  float64 `json:"tickMax"`
	RTT      float64 `json:"rtt"`
	RTTMax   float64 `json:"rttMax"`
	Loss     float64 `json:"loss"`
	LossMax  float64 `json:"lossMax"`
	Sent     float64 `json:"sent"`
	Received float64 `json:"received"`
}

type peerStats struct {
	id             uuid.UUID
	identity       string
	addr           net.Addr
	connected      bool
	stats          transport.Stats
	at             time.Time
	sent, received float64
	meanSent       float64 // over about the time of the trafficWindow
	samples        int     // how many that is the mean of
	visible, owned int
	budget         int
	pressure       float64
}

// typeTraffic is in bytes a second, and updates a second.
type typeTraffic struct {
	picture
	updates         float64
	total, position float64
	fields          []float64
}

func (o *monitor) room() *server.Room { return (*server.Room)(o.m) }

// watch keeps the monitor running for a time, and if asked, counting bytes by type and field too.
func (o *monitor) watch(lease time.Duration, count bool) {
	until := time.Now().Add(lease)
	if until.After(o.watchUntil) {
		o.watchUntil = until
	}
	if count && until.After(o.countUntil) {
		o.countUntil = until
	}
	if !o.attached {
		o.attached, o.tickStart, o.skipped = true, time.Now(), o.m.Stats().SkippedTicks
		o.room().Observe(o)
	}
}

// Event implements server.Observer.
func (o *monitor) Event(wire.Message) {}

// Tick implements server.Observer.
func (o *monitor) Tick(now time.Time) bool {
	end := time.Now()
	if o.bits != nil && end.After(o.countUntil) {
		o.bits, o.traffic, o.window, o.pictures = nil, nil, trafficWindow{}, pictureSampler{}
		o.room().StopCounting()
	}
	if end.After(o.watchUntil) {
		*o = monitor{m: o.m, metrics: o.metrics}
		return false
	}
	if !o.tickStart.IsZero() {
		took := end.Sub(o.tickStart)
		o.ticks, o.busy, o.longest, o.tickStart = o.ticks+1, o.busy+took, max(o.longest, took), time.Time{}
		o.metrics.tickTime.Observe(took.Seconds())
	}
	// This times a game's own loop as well as Run. If it fails, one tick goes untimed.
	_ = o.m.Do(func() { o.tickStart = time.Now() })

	if o.bits != nil {
		o.pictures.tick(o.room().World(), o.viewers)
	}
	if o.read == nil && now.Sub(o.sampledAt) >= sampleInterval {
		o.viewers = slices.Collect(o.m.Peers())
		o.waiting = o.viewers
		o.read, o.after = make([]peerStats, 0, len(o.waiting)), make(map[*replica.Peer]*peerStats, len(o.waiting))
	}
	if o.read != nil {
		n := min(len(o.waiting), peersPerTick)
		for _, p := range o.waiting[:n] {
			o.read = append(o.read, o.readPeer(p, now))
			o.after[p] = &o.read[len(o.read)-1]
		}
		o.waiting = o.waiting[n:]
		if len(o.waiting) == 0 {
			o.finishSample(now, end)
		}
	}
	return true
}

func statsOf(p *replica.Peer) peerStats {
	viewer := (*server.Peer)(p)
	f := peerStats{
		id: p.ID(), identity: p.Identity(), addr: p.Addr(), connected: p.Connected(), stats: p.Stats(),
		owned: len(viewer.Player().Owned), budget: viewer.Session().Budget, pressure: p.Pressure(),
	}
	if viewer.Feed() != nil {
		f.visible = viewer.Feed().Visible()
	}
	return f
}

func (o *monitor) readPeer(p *replica.Peer, now time.Time) peerStats {
	f, last := statsOf(p), o.before[p]
	f.at = now
	if last == nil {
		return f
	}
	// A resume starts the counters again, and then this sample has no rate.
	if was, is := last.stats, f.stats; is.BytesSent >= was.BytesSent && is.BytesReceived >= was.BytesReceived && now.After(last.at) {
		seconds := now.Sub(last.at).Seconds()
		f.sent, f.received = float64(is.BytesSent-was.BytesSent)/seconds, float64(is.BytesReceived-was.BytesReceived)/seconds
		f.samples = min(last.samples, o.window.kept()) + 1
		f.meanSent = last.meanSent + (f.sent-last.meanSent)/float64(f.samples)
		o.metrics.count(was, is)
	}
	return f
}

func (o *monitor) finishSample(now, wall time.Time) {
	s := sample{Time: now.UnixMilli(), Tick: milliseconds(o.busy) / float64(max(o.ticks, 1)), TickMax: milliseconds(o.longest)}
	measured := o.before != nil
	o.before, o.after = o.after, nil
	for i := range o.read {
		f := &o.read[i]
		rtt, share := milliseconds(f.stats.RTT), 1/float64(len(o.read))
		s.RTT, s.RTTMax = s.RTT+rtt*share, max(s.RTTMax, rtt)
		s.Loss, s.LossMax = s.Loss+f.stats.Loss*share, max(s.LossMax, f.stats.Loss)
		s.Sent, s.Received = s.Sent+f.sent, s.Received+f.received
	}
	if measured {
		o.history = append(slices.Clone(o.history[max(len(o.history)+1-historyLength, 0):]), s)
	}
	if wall.Before(o.countUntil) {
		seconds := now.Sub(o.sampledAt).Seconds()
		o.countTraffic(seconds)
		if len(o.traffic) > 0 {
			o.window.add(trafficSample{seconds, s.Sent, o.traffic})
		}
	}
	skipped := o.m.Stats().SkippedTicks
	o.metrics.skipped.Add(float64(skipped - o.skipped))
	o.peers, o.read, o.waiting, o.sampledAt = o.read, nil, nil, now
	o.ticks, o.busy, o.longest, o.skipped = 0, 0, 0, skipped
}

func (o *monitor) countTraffic(seconds float64) {
	before := o.bits
	o.bits, o.traffic = o.room().CountBits(), make([]typeTraffic, len(before))
	for i, p := range o.pictures.finish(len(o.viewers)) {
		o.traffic[i].picture = p
	}
	bytes := func(was, is int64) float64 { return float64(max(is-was, 0)) / 8 }
	for i, was := range before {
		is, t := o.bits[i], &o.traffic[i]
		t.total, t.position = bytes(was.Total, is.Total)/seconds, bytes(was.Position, is.Position)/seconds
		for field := range is.Fields {
			t.fields = append(t.fields, bytes(was.Fields[field], is.Fields[field])/seconds)
		}
		label, updates := typeLabel(o.room().World().Kinds[i].Name), float64(max(is.Updates-was.Updates, 0))
		t.updates = updates / seconds
		o.metrics.stateBytes.WithLabelValues(label).Add(bytes(was.Total, is.Total))
		o.metrics.stateUpdates.WithLabelValues(label).Add(updates)
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
