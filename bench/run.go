package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/reckon/reckon/bench/internal/usage"
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

// auditedClients is how many of a run's clients are real. The rest are sinks, which join and then
// discard all that they are sent.
const auditedClients = 4

// script is the server's side of a workload.
type script struct {
	schema *entity.Schema
	// step makes the world as it is at a tick, counted from 0.
	step func(m *replica.Manager, tick int)
	// bulk, if set, spawns and despawns after step, and its time counts as the server's.
	bulk func(m *replica.Manager, tick int)
	// focus, if set, returns the entity around which a client sees, once step has run.
	focus         func(client int) netid.ID
	owns          bool        // the client owns that entity
	filter        *scope.Rule // narrows what it sees
	warmup, ticks int
	joinTicks     int // if set, the clients join over the first so many measured ticks
}

// admit sets up the peer of a client.
func (s *script) admit(peer *replica.Peer, client int) {
	if s.focus == nil {
		return
	}
	rule := scope.Around(s.focus(client), enterRadius).ExitAt(leaveRadius).Flat()
	if s.filter != nil {
		rule = scope.All(rule, *s.filter)
	}
	peer.See(rule)
	if s.owns {
		peer.Own(s.focus(client))
	}
}

// game is a workload, with what it takes to check its clients.
type game[T replicated[T]] struct {
	script
	kind *entity.Type[T]
	rate float64 // updates a second, if not every tick
	// seenRightly, if set, compares the fields that depend on the client.
	seenRightly func(client entity.World, owned bool, held, want *T) bool
	// verify, if set, checks a client's entities of other types, once the game has frozen.
	verify func(client entity.World) error
}

// result is the figures of a game. Times are the server's, unless named for the client.
type result struct {
	Workload           string  `json:"workload"`
	Motion             string  `json:"motion"`
	Tolerance          float64 `json:"tolerance_m"`
	Entities           float64 `json:"entities"`
	Clients            int     `json:"clients"`
	VisiblePerClient   float64 `json:"visible_per_client"`
	BytesPerEntityTick float64 `json:"bytes_per_entity_tick"`
	PayloadBytesS      float64 `json:"payload_bytes_s"`
	MaxError           float64 `json:"max_error_m"`
	Compared           int     `json:"compared"`
	TickP50            float64 `json:"tick_ms_p50"`
	TickP99            float64 `json:"tick_ms_p99"`
	TickMean           float64 `json:"tick_ms_mean"`
	TickMax            float64 `json:"tick_ms_max"`
	TickCPUP50         float64 `json:"tick_cpu_ms_p50"`
	TickCPUMax         float64 `json:"tick_cpu_ms_max"`
	AllocsPerTick      float64 `json:"allocs_per_tick"`
	UpdateP50          float64 `json:"client_update_ms_p50"`
	UpdateMax          float64 `json:"client_update_ms_max"`
	ServerMB           float64 `json:"server_mb"`
	Digest             string  `json:"digest"`
	*crowdFigures
}

// match is a game being played.
type match[T replicated[T]] struct {
	game[T]
	*rig
	options  options
	history  []snapshot[T] // a ring, by the server's tick
	first    int64         // the server's tick at which the game starts
	auditors map[*player]*auditor[T]
	crowd    *crowdPicture // if the clients have a budget

	wall, cpu, updates    []float64 // milliseconds
	allocs, live, visible float64   // summed over the measured ticks
}

// play runs a game, checks its clients, and returns its figures.
func play[T replicated[T]](g game[T], o options) (result, error) {
	r, err := newRig(g.schema, o.workers)
	if err != nil {
		return result{}, err
	}
	m := &match[T]{game: g, rig: r, options: o, auditors: map[*player]*auditor[T]{}}
	if o.sight.budget > 0 {
		m.crowd = &crowdPicture{picture: newPicture(tickRate)}
	}
	m.history = make([]snapshot[T], o.latencyTicks()+2)
	if g.joinTicks == 0 {
		if err := errors.Join(m.dialUpTo(o.clients), m.join()); err != nil {
			return result{}, err
		}
	}
	m.first = m.server.Tick()
	m.server.OnJoin(m.setScope)
	if err := m.run(0, g.warmup); err != nil {
		return result{}, err
	}
	m.payload()
	runtime.GC()
	if err := profiled(o.cpuProfile, func() error { return m.run(g.warmup, g.warmup+g.ticks) }); err != nil {
		return result{}, err
	}
	res := m.figures()
	if m.crowd != nil {
		res.crowdFigures = m.crowd.figures(m.server, res.VisiblePerClient)
	}
	if err := m.settle(); err != nil {
		return result{}, err
	}
	for _, a := range m.auditors {
		res.MaxError, res.Compared = max(res.MaxError, a.maxError), res.Compared+a.compared
	}
	res.Digest, res.ServerMB = m.digest(), m.serverMegabytes()
	return res, nil
}

func (m *match[T]) dialUpTo(clients int) error {
	o := m.options
	for i := len(m.players); i < clients; i++ {
		latency := o.latency
		if o.latencyMax > 0 {
			latency += time.Duration(float64(o.latencyMax-o.latency) * math.Mod(float64(i)*math.Phi, 1))
		}
		if _, err := m.dial(latency, o.loss, i%((o.clients-1)/auditedClients+1) != 0); err != nil {
			return err
		}
	}
	return nil
}

func (m *match[T]) setScope(peer *replica.Peer) {
	m.admit(peer, indexOf(peer))
	peer.SetBudget(m.options.sight.budget)
}

func (m *match[T]) run(from, to int) error {
	for tick := from; tick < to; tick++ {
		measured := tick >= m.warmup
		if measured && m.joinTicks > 0 {
			if err := m.dialUpTo(m.options.clients * min(tick-m.warmup+1, m.joinTicks) / m.joinTicks); err != nil {
				return err
			}
		}
		m.step(m.server, tick)
		if tick == 0 {
			for peer := range m.server.Peers() {
				m.setScope(peer)
			}
		}
		if measured {
			m.measure(tick)
		} else {
			m.serve(tick)
		}
		if err := m.updateClients(measured); err != nil {
			return err
		}
	}
	return nil
}

func (m *match[T]) serve(tick int) {
	if m.bulk != nil {
		m.bulk(m.server, tick)
	}
	m.tick()
}

var (
	serverSide = pprof.WithLabels(context.Background(), pprof.Labels("side", "server"))
	clientSide = pprof.WithLabels(context.Background(), pprof.Labels("side", "client"))
)

func (m *match[T]) measure(tick int) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	pprof.SetGoroutineLabels(serverSide)
	cpu, began := usage.CPU(), time.Now()
	m.serve(tick)
	took, cpu := time.Since(began), usage.CPU()-cpu
	pprof.SetGoroutineLabels(context.Background())
	runtime.ReadMemStats(&after)

	m.wall, m.cpu = append(m.wall, milliseconds(took)), append(m.cpu, milliseconds(cpu))
	m.allocs += float64(after.Mallocs - before.Mallocs)
	stats := m.server.Stats()
	if m.focus == nil {
		stats.Visible = stats.Entities * stats.Peers
	}
	m.live, m.visible = m.live+float64(stats.Entities), m.visible+float64(stats.Visible)
}

// updateClients runs the clients' part of a tick, and checks the real ones.
func (m *match[T]) updateClients(measured bool) error {
	sent := m.server.Tick() - 1
	latest := &m.history[sent%int64(len(m.history))]
	*latest = latest.refill(m.kind.All(m.server))
	if m.crowd != nil {
		m.crowd.addTick(sent, positions(m.kind.All(m.server)))
	}
	for i, p := range m.players {
		var err error
		if p.client == nil {
			err = p.update(m.now)
		} else {
			err = m.updateClient(p, measured)
			if err == nil {
				err = m.audit(i, sent)
			}
			if measured && m.crowd != nil {
				m.crowd.addFrame(p.client.Tick(), positions(m.kind.All(p.client)))
			}
		}
		if err != nil {
			return fmt.Errorf("client %d: %w", i, err)
		}
	}
	return m.err
}

func (m *match[T]) updateClient(p *player, measured bool) error {
	pprof.SetGoroutineLabels(clientSide)
	defer pprof.SetGoroutineLabels(context.Background())
	began := time.Now()
	err := p.update(m.now)
	if measured {
		m.updates = append(m.updates, milliseconds(time.Since(began)))
	}
	return err
}

// audit checks a client against the newest tick that has had time to reach it. The types are drawn
// with entity.Snap, so that is the tick that it must show.
func (m *match[T]) audit(client int, sent int64) error {
	p, due := m.players[client], sent
	for timeOf(due).Add(sendDelay + p.latency).After(m.now) {
		due--
	}
	if due < m.first || m.joinTicks > 0 && !p.client.Synced() {
		return nil
	}
	a := m.auditors[p]
	if a == nil {
		a = m.auditorOf(p.client, client, m.options.tolerance)
		if m.focus != nil {
			a.grace.scope = scopeLag
		}
		if m.rate > 0 {
			a.grace.state = int64(math.Ceil(tickRate/m.rate)) - 1
		}
		if m.options.loss > 0 || m.crowd != nil {
			a.grace = grace{forever, forever} // nothing is promised until it settles
		}
		m.auditors[p] = a
	}
	return a.check(due, m.history[due%int64(len(m.history))])
}

// settle freezes the game, lets the traffic die down, and demands that the clients be right.
func (m *match[T]) settle() error {
	for left := m.options.settleTicks(); left > 0; left-- {
		if left == 1 {
			for _, a := range m.auditors {
				a.grace = grace{}
			}
		}
		m.tick()
		if err := m.updateClients(false); err != nil {
			return fmt.Errorf("after the game froze: %w", err)
		}
	}
	for i, p := range m.players {
		if p.peer == nil || p.client != nil && m.auditors[p] == nil {
			return fmt.Errorf("client %d never finished joining", i)
		}
		if p.client != nil && m.verify != nil {
			if err := m.verify(p.client); err != nil {
				return fmt.Errorf("client %d, after the game froze: %w", i, err)
			}
		}
	}
	return nil
}

// settleTicks returns how long a frozen game is given to reach its clients. With loss, it allows
// enough repairs that the chance of losing them all is one in a million.
func (o options) settleTicks() int {
	repairs := max(int(math.Ceil(math.Log(1e-6)/math.Log(o.loss))), 1)
	if o.sight.budget > 0 {
		return crowdWarmup // for entities to come to rest on slow levels
	}
	return tickRate/2 + repairs*(2*o.latencyTicks()+2)
}

func (o options) latencyTicks() int {
	return 1 + int(max(o.latency, o.latencyMax)*tickRate/time.Second)
}

func (m *match[T]) figures() result {
	ticks, bytes, o := float64(m.ticks), float64(m.payload()), m.options
	return result{
		Workload: o.workload, Motion: o.motion(), Tolerance: o.tolerance, Clients: o.clients,
		Entities: m.live / ticks, VisiblePerClient: m.visible / ticks / float64(o.clients),
		BytesPerEntityTick: bytes / max(m.visible, 1), PayloadBytesS: bytes / ticks * tickRate,
		TickMean: mean(m.wall), TickP50: quantile(m.wall, .5), TickP99: quantile(m.wall, .99), TickMax: quantile(m.wall, 1),
		TickCPUP50: quantile(m.cpu, .5), TickCPUMax: quantile(m.cpu, 1), AllocsPerTick: m.allocs / ticks,
		UpdateP50: quantile(m.updates, .5), UpdateMax: quantile(m.updates, 1),
	}
}

// serverMegabytes returns the megabytes that dropping the server frees. The pipes and clients stay.
func (m *match[T]) serverMegabytes() float64 {
	with := usage.Memory()
	m.server = nil
	for _, p := range m.players {
		p.peer = nil
	}
	without := usage.Memory()
	runtime.KeepAlive(m)
	return (with - without) / 1e6
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// quantile sorts the values, and returns the one below which the given share of them lie.
func quantile(values []float64, share float64) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[min(int(share*float64(len(values))), len(values)-1)]
}
