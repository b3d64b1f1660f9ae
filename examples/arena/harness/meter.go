package harness

import (
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
)

// serverMeter measures a server since its last restart, on the server's goroutine.
type serverMeter struct {
	since, last   time.Time
	ticks         int64
	sent          uint64
	clientSeconds float64
	tickTimes     check.Histogram // ms
	types         typeMeter
}

func (m *serverMeter) restart(s *server) {
	now := s.now()
	*m = serverMeter{since: now, last: now, ticks: s.Manager.Tick(), sent: s.sent()}
}

func (m *serverMeter) tick(s *server) {
	now, stats := s.now(), s.Manager.Stats()
	m.clientSeconds += float64(stats.Peers) * now.Sub(m.last).Seconds()
	m.last = now
	m.tickTimes.Add(milliseconds(stats.TickTime))
	m.types.read(s.Manager, now)
}

// read counts every byte that left the socket, whether or not it arrived.
func (m *serverMeter) read(s *server) report {
	now, stats := s.now(), s.Manager.Stats()
	clientSeconds := m.clientSeconds + float64(stats.Peers)*now.Sub(m.last).Seconds()
	return report{
		Clients:        s.Joins,
		Entities:       stats.Entities,
		TicksPerSecond: ratio(float64(s.Manager.Tick()-m.ticks), now.Sub(m.since).Seconds()),
		TickP99:        m.tickTimes.P99(),
		DownBytes:      ratio(float64(s.sent()-m.sent), clientSeconds),
		Types:          m.types.reports(),
		Pressure:       pressureOf(s.Game),
		connected:      stats.Peers,
		inView:         ratio(float64(stats.Visible), float64(stats.Peers)),
		board:          *s.Board,
	}
}

// pressureOf returns the present pressure of each player, by the name of its ship.
func pressureOf(g *game.Game) *Pressure {
	p := &Pressure{ByClient: map[string]float64{}}
	var sum float64
	for id, s := range game.Ships.All(g.Manager) {
		pressure := rounded(g.Manager.Owner(id).Pressure())
		p.ByClient[s.Name], p.Max, sum = pressure, max(p.Max, pressure), sum+pressure
	}
	p.Mean = ratio(sum, float64(len(p.ByClient)))
	return p
}

// fleetMeter measures what bots can tell of a server in another process.
type fleetMeter struct {
	since           time.Time
	ticks, received float64
	frames          check.Histogram // ms
}

func (m *fleetMeter) restart(bots bot.Fleet, now time.Time) {
	*m = fleetMeter{since: now}
	m.ticks, m.received = totals(bots)
}

func (m *fleetMeter) read(bots bot.Fleet, now time.Time) report {
	r := report{Clients: bots.Count((*bot.Bot).Joined), TickP99: m.frames.P99()}
	r.connected = bots.Count(func(b *bot.Bot) bool { return b.Joined() && b.Playing() })
	seen, views := map[netid.ID]bool{}, 0.0
	sighted := slices.DeleteFunc(slices.Clone(bots.Sighted()), (*bot.Bot).Removed)
	for _, b := range sighted {
		views += float64(check.AddIDs(seen, b.Client))
		for _, board := range game.Scoreboards.All(b.Client) {
			r.board = *board
		}
	}
	ticks, received := totals(bots)
	clientSeconds := float64(r.Clients) * now.Sub(m.since).Seconds()
	r.Entities, r.inView = len(seen), ratio(views, float64(len(sighted)))
	r.TicksPerSecond, r.DownBytes = ratio(ticks-m.ticks, clientSeconds), ratio(received-m.received, clientSeconds)
	return r
}

// totals sums the ticks that the bots have reached and the bytes that they have received.
func totals(f bot.Fleet) (ticks, received float64) {
	for _, b := range f {
		ticks, received = ticks+b.Client.Tick(), received+float64(b.Client.Stats().BytesReceived)
	}
	return ticks, received
}

func ratio(a, b float64) float64 {
	if b == 0 {
		return 0
	}
	return rounded(a / b)
}

func milliseconds(d time.Duration) float64 { return rounded(d.Seconds() * 1000) }

func rounded(v float64) float64 { return math.Round(v*1000) / 1000 }
