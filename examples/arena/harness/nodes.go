package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/arena/count"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

const maxNodes = 32

// Handoffs is the part of a report that needs -nodes.
type Handoffs struct {
	Count      int `json:"handoffs"`
	Lost       int `json:"lost"`
	Duplicated int `json:"duplicated"`
	count.Totals
}

func (o options) checkNodes() error {
	switch {
	case o.nodes < 0 || o.nodes > maxNodes:
		return fmt.Errorf("-nodes %d: give from 1 to %d", o.nodes, maxNodes)
	case o.nodes == 0 && o.nats != "":
		return errors.New("-nats is for a cluster: give -nodes too")
	case o.killLeader != 0 && (o.nodes == 0 || o.nats != ""):
		return errors.New("-kill-leader runs a NATS of its own for a cluster: give -nodes, and no -nats")
	case o.killLeader < 0 || o.duration > 0 && o.killLeader >= o.duration:
		return fmt.Errorf("-kill-leader %v: give a time within -duration", o.killLeader)
	case o.nodes > 0 && (o.connect != "" || o.record != "" || o.link != link.Link{}):
		return errors.New("-nodes goes with none of -connect, -record, -latency, -jitter and -loss")
	case o.nodes > 1 && (!strings.HasSuffix(o.listen, ":0") || o.http != "" && !strings.HasSuffix(o.http, ":0")):
		return errors.New("with -nodes each server needs a port of its own: give -listen and -http the port 0")
	}
	return nil
}

// process is a server or a player that this program has started.
type process struct {
	cmd      *exec.Cmd
	commands io.WriteCloser
	answers  *json.Decoder
}

// startProcess runs this program again, with one more variable in its environment.
func startProcess(variable string, stderr io.Writer) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(self, os.Args[1:]...)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), variable), stderr
	p.commands, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.answers = json.NewDecoder(answers)
	return p, p.cmd.Start()
}

func (p *process) stop() error { return errors.Join(p.commands.Close(), p.cmd.Wait()) }

// exchange sends a command, and decodes its answer.
func (p *process) exchange(command string, answer any) error {
	_, err := fmt.Fprintln(p.commands, command)
	if err == nil {
		err = p.answers.Decode(answer)
	}
	if err != nil {
		return fmt.Errorf("process %d stopped: %w", p.cmd.Process.Pid, err)
	}
	return nil
}

func (p *process) ask(command string) (state nodeState, err error) {
	err = p.exchange(command, &state)
	return state, err
}

// clusterMatch is a match on many servers.
type clusterMatch struct {
	*match
	servers  []*process
	firstID  map[uuid.UUID]netid.ID // of each bot's ship
	nats     *natsCluster           // nil without -kill-leader
	counts   []*count.Bot           // of the sighted bots
	counting bool
}

// runNodes plays a match on servers in processes of their own. The first embeds NATS, unless -nats or
// -kill-leader.
func runNodes(ctx context.Context, m *match, stdout, stderr io.Writer) (err error) {
	if setting, ok := os.LookupEnv(nodeEnv); ok {
		name, natsURL, _ := strings.Cut(setting, ",")
		return serveNode(m.options, name, natsURL, os.Stdin, stdout)
	}
	if setting, ok := os.LookupEnv(natsEnv); ok {
		return serveNATS(setting, os.Stdin)
	}
	s := &clusterMatch{match: m, firstID: map[uuid.UUID]netid.ID{}, counting: true}
	if m.killLeader > 0 {
		s.nats, err = startNATS(ctx, stderr)
		defer func() { err = errors.Join(err, s.nats.stop()) }()
		if err != nil {
			return fmt.Errorf("NATS did not start: %w", err)
		}
		m.nats = s.nats.url
	}
	defer func() {
		for _, p := range slices.Backward(s.servers) {
			err = errors.Join(err, p.stop())
		}
	}()
	var first nodeState
	for name := "arena " + rand.Text(); len(s.servers) < m.nodes; {
		p, err := startProcess(nodeEnv+"="+name+","+cmp.Or(m.nats, first.NATS), stderr)
		if err != nil {
			return err
		}
		s.servers = append(s.servers, p)
		state, err := p.ask("status")
		if err != nil {
			return err
		}
		fmt.Fprintln(stderr, "arena: listening on", state.Addr)
		if first.Addr == "" {
			first = state
		}
	}
	for start := m.now(); first.Servers < m.nodes && m.now().Sub(start) < joinLimit && err == nil; m.wait() {
		first, err = s.servers[0].ask("status")
	}
	if _, err := s.servers[0].ask("open"); err != nil {
		return err
	}
	if first.Site != "" {
		fmt.Fprintln(stderr, "arena: play at", first.Site)
	}
	server, err := link.Resolve(first.Addr)
	if err != nil {
		return err
	}
	m.bots, err = bot.Start(m.options.bots, m.blind, m.seed, func(seed uint64) (transport.Conn, error) { return m.link.Connect(server, seed) })
	if err != nil {
		return err
	}
	defer m.leave()
	for _, b := range m.bots.Sighted() {
		s.counts = append(s.counts, count.NewBot(b.Client))
	}
	r, err := s.play(ctx)
	return errors.Join(err, r.write(stdout, m.json))
}

// askAll sends a command to every server. The bots play on meanwhile.
func (s *clusterMatch) askAll(command string) (levels []levelState, sent uint64) {
	done := make(chan error, 1)
	go func() {
		var failures error
		for _, p := range s.servers {
			state, err := p.ask(command)
			levels, sent, failures = append(levels, state.Levels...), sent+state.Sent, errors.Join(failures, err)
		}
		done <- failures
	}()
	for len(done) == 0 {
		s.frame()
	}
	s.err = cmp.Or(s.err, <-done)
	return levels, sent
}

func (s *clusterMatch) frame() {
	s.match.frame()
	for _, b := range s.bots.Sighted() {
		if id, _ := game.Ships.Mine(b.Client); s.firstID[b.Client.ID()] == netid.None {
			s.firstID[b.Client.ID()] = id
		}
	}
	for _, c := range s.counts {
		if s.counting {
			c.Send()
		}
	}
}

func (s *clusterMatch) playFor(ctx context.Context, d time.Duration) {
	for start := s.now(); ctx.Err() == nil && (d == 0 || s.now().Sub(start) < d); {
		s.frame()
	}
}

func (s *clusterMatch) play(ctx context.Context) (report, error) {
	for start := s.now(); s.bots.Count((*bot.Bot).Loading) > 0 && ctx.Err() == nil && s.now().Sub(start) < joinLimit; {
		s.frame()
	}
	before, sentBefore := s.askAll("status")
	start := s.now()
	killed := make(chan error, 1)
	if s.nats != nil {
		time.AfterFunc(s.killLeader, func() { killed <- s.nats.killLeader(ctx) })
	}
	s.playFor(ctx, s.duration)
	levels, sent := s.askAll("freeze")
	s.counting = false
	if s.nats != nil && s.now().Sub(start) > s.killLeader {
		s.err = cmp.Or(s.err, <-killed)
	}
	seconds := s.now().Sub(start).Seconds()

	r := report{Clients: s.bots.Count((*bot.Bot).Joined)}
	var ticks int64
	for _, l := range before {
		ticks -= l.Tick
	}
	for _, l := range levels {
		ticks, r.TickP99 = ticks+l.Tick, max(r.TickP99, l.TickP99)
		r.Entities += len(l.Ships) + len(l.NPCs) + len(l.Pickups) + len(l.Boards)
	}
	r.TicksPerSecond = ratio(float64(ticks), seconds*float64(len(levels)))
	r.DownBytes = ratio(float64(sent-sentBefore), seconds*float64(r.Clients))

	// Wait for the last ships to reach their levels, and for the last updates to be drawn.
	var v check.Result
	for range 3 * maxQuietPeriods {
		s.playFor(context.Background(), time.Second)
		levels, _ = s.askAll("status")
		v, r.Handoffs = s.checkLevels(levels)
		if !slices.ContainsFunc(levels, func(l levelState) bool { return l.Leaving > 0 }) && v.Mismatches+r.Lost+r.Duplicated+r.Faults() == 0 || s.err != nil {
			break
		}
	}
	r.Checks = &Checks{Compared: v.Compared, Mismatches: v.Mismatches}
	var err error
	if h := r.Handoffs; h.Lost+h.Duplicated > 0 {
		err = fmt.Errorf("%d ships were lost and %d duplicated", h.Lost, h.Duplicated)
	}
	if t := r.Totals; t.Faults() > 0 {
		err = errors.Join(err, fmt.Errorf("%d events were lost, %d repeated and %d out of order", t.Lost, t.Repeated, t.OutOfOrder))
	}
	return r, errors.Join(s.err, s.bots.Err(), v.Err(), err)
}

// checkLevels checks each bot against its level, that its first ship is in exactly one, and its events.
func (s *clusterMatch) checkLevels(levels []levelState) (v check.Result, h *Handoffs) {
	h = new(Handoffs)
	truths, shipsOf := map[string]check.World{}, map[uuid.UUID][]netid.ID{}
	counts := map[uuid.UUID]count.Player{}
	for _, l := range levels {
		maps.Copy(counts, l.Counts)
		for player, ids := range l.ShipOf {
			shipsOf[player] = append(shipsOf[player], ids...)
		}
		truths[l.Name], h.Count = s.worldOf(l), h.Count+l.Handoffs
	}
	for i, b := range s.bots {
		ids, first := shipsOf[b.Client.ID()], s.firstID[b.Client.ID()]
		if len(ids) == 0 || first != netid.None && !slices.Contains(ids, first) {
			h.Lost++
		}
		h.Duplicated += max(len(ids)-1, 0)
		if !b.Blind {
			truths[b.Client.Room()].Compare(b.Client, &v)
			h.Add(s.counts[i], counts[b.Client.ID()])
		}
	}
	return v, h
}

func (o options) worldOf(l levelState) check.World {
	t := check.World{Map: game.NewMap(o.gameConfig()), Entities: map[netid.ID]any{}, ShipOf: map[uuid.UUID]netid.ID{}}
	addAll(t.Entities, l.Ships)
	addAll(t.Entities, l.NPCs)
	addAll(t.Entities, l.Pickups)
	addAll(t.Entities, l.Boards)
	for player, ids := range l.ShipOf {
		t.ShipOf[player] = ids[0]
	}
	return t
}

func addAll[T any](into map[netid.ID]any, values map[netid.ID]T) {
	for id, value := range values {
		into[id] = value
	}
}
