package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// A game has 16 members, and a member 64 clients. This process is the member that has the bots.
const (
	maxHosted     = 15
	maxHostedBots = 64
)

func (o options) checkHosted() error {
	switch {
	case o.hosted < 0 || o.hosted > maxHosted:
		return fmt.Errorf("-hosted %d: give from 1 to %d", o.hosted, maxHosted)
	case o.killHost != 0 && o.hosted < 2:
		return errors.New("-kill-host needs a player to take over: give -hosted 2 or more")
	case o.killHost < 0 || o.duration > 0 && o.killHost >= o.duration:
		return fmt.Errorf("-kill-host %v: give a time within -duration", o.killHost)
	case o.hosted == 0:
		return nil
	case o.bots < 1 || o.bots > maxHostedBots:
		return fmt.Errorf("-bots %d: with -hosted, give from 1 to %d", o.bots, maxHostedBots)
	case o.nodes > 0 || o.connect != "" || o.record != "" || o.blind > 0 || o.link != link.Link{}:
		return errors.New("-hosted goes with none of -nodes, -connect, -record, -blind, -latency, -jitter and -loss")
	}
	return nil
}

// hostedReport is the outcome of a run with -hosted. README.md explains each key.
type hostedReport struct {
	Players    int     `json:"players"`
	Clients    int     `json:"clients"`
	Entities   int     `json:"entities"`
	TickP99    float64 `json:"tick_ms_p99"`
	Migrations int     `json:"migrations"`
	Gap        float64 `json:"gap_ms"`
	Undone     float64 `json:"undone_ms"`
	Lost       int     `json:"lost"`
	Duplicated int     `json:"duplicated"`
	Compared   int     `json:"compared"`
	Mismatches int     `json:"mismatches"`
}

func (r hostedReport) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(w).Encode(r)
	}
	_, err := fmt.Fprintf(w, "%d players, %d clients | %d compared, %d mismatches | %d migrations, a gap of %.0f ms, %.0f ms undone | %d lost, %d duplicated\n",
		r.Players, r.Clients, r.Compared, r.Mismatches, r.Migrations, r.Gap, r.Undone, r.Lost, r.Duplicated)
	return err
}

// hostedMatch is a match that one of several players' processes hosts.
type hostedMatch struct {
	*match
	game    *mesh.Game
	players map[mesh.MemberID]*process // those that have not been killed
	ships   []firstShip                // of the bots
	report  hostedReport

	killedAt   time.Time
	killedTick int64
	resumedAt  []time.Time // when each bot first had a whole view after that
}

// runHosted serves a directory, starts the players, and joins their game with the bots.
func runHosted(ctx context.Context, m *match, stdout, stderr io.Writer) (err error) {
	if setting, ok := os.LookupEnv(playerEnv); ok {
		url, code, _ := strings.Cut(setting, ",")
		return servePlayer(m.options, url, code, os.Stdin, stdout)
	}
	url, stopDirectory, err := serveDirectory(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopDirectory()) }()
	h := &hostedMatch{match: m, players: map[mesh.MemberID]*process{}, ships: make([]firstShip, m.options.bots), resumedAt: make([]time.Time, m.options.bots)}
	defer func() { err = errors.Join(err, h.stopPlayers()) }()
	var state playerState
	for range m.hosted {
		p, err := startProcess(playerEnv+"="+url+","+state.Code, stderr)
		if err != nil {
			return err
		}
		if err := p.exchange("status", &state); err != nil {
			return errors.Join(err, p.stop())
		}
		h.players[state.Member] = p
	}
	fmt.Fprintln(stderr, "arena: the game", state.Code, "is at", url)

	h.game, err = mesh.Join(ctx, state.Code, m.meshConfig(url))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.game.Close()) }()
	m.bots = bot.Join(m.options.bots, m.seed, func() *replica.Client { return h.game.NewClient(replica.ClientConfig{}) })
	for i, b := range m.bots {
		b.Client.OnSynced(func() {
			if !h.killedAt.IsZero() && h.resumedAt[i].IsZero() {
				h.resumedAt[i] = m.now()
			}
		})
	}
	err = h.play(ctx)
	return errors.Join(err, h.report.write(stdout, m.json))
}

// serveDirectory does on loopback what "reckon lobby" does.
func serveDirectory(ctx context.Context) (url string, stop func() error, err error) {
	d, err := directory.Open(ctx, directory.Config{Credential: rand.Text(), Hosting: &directory.Hosting{Listen: "127.0.0.1:0"}})
	if err != nil {
		return "", nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, errors.Join(err, d.Close())
	}
	server := &http.Server{Handler: d, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // until it is closed
	return "http://" + listener.Addr().String(), func() error { return errors.Join(server.Close(), d.Close()) }, nil
}

// stopPlayers stops the host last, which spares the game a handover for each.
func (h *hostedMatch) stopPlayers() (err error) {
	host := mesh.MemberID(1)
	if h.game != nil {
		host = h.game.Status().Host
	}
	for id, p := range h.players {
		if id != host {
			err = errors.Join(err, p.stop())
		}
	}
	if p := h.players[host]; p != nil {
		err = errors.Join(err, p.stop())
	}
	return err
}

func (h *hostedMatch) frame() {
	h.match.frame()
	for i, b := range h.bots {
		h.ships[i].note(b.Client)
	}
	for e, ok := h.game.Receive(); ok; e, ok = h.game.Receive() {
		switch e.Kind {
		case mesh.HostChanged:
			h.report.Migrations++
		case mesh.Closed:
			h.err = cmp.Or(h.err, e.Err)
		}
	}
}

// playUntil plays until a condition holds, or for a time. Zero is no limit.
func (h *hostedMatch) playUntil(ctx context.Context, limit time.Duration, condition func() bool) {
	for start := h.now(); ctx.Err() == nil && h.err == nil && (limit == 0 || h.now().Sub(start) < limit) && !condition(); {
		h.frame()
	}
}

func never() bool { return false }

// ask sends a command to a player. The bots play on meanwhile.
func (h *hostedMatch) ask(p *process, command string) (state playerState) {
	done := make(chan error, 1)
	go func() { done <- p.exchange(command, &state) }()
	for len(done) == 0 {
		h.frame()
	}
	h.err = cmp.Or(h.err, <-done)
	return state
}

// askHost returns the host's copy of the world, once there is a host that has one.
func (h *hostedMatch) askHost(command string) (state playerState) {
	h.playUntil(context.Background(), joinLimit, func() bool {
		if status := h.game.Status(); !status.Paused && h.players[status.Host] != nil {
			state = h.ask(h.players[status.Host], command)
		}
		return state.Level != nil
	})
	if state.Level == nil {
		state.Level, h.err = new(levelState), cmp.Or(h.err, errors.New("nobody hosts the game"))
	}
	return state
}

// kill ends the host's process at once, as a crash would.
func (h *hostedMatch) kill() {
	id := h.game.Status().Host
	var state playerState
	p := h.players[id]
	h.err = cmp.Or(h.err, p.exchange("status", &state), p.cmd.Process.Kill())
	h.killedAt, h.killedTick = h.now(), state.Tick
	_ = p.stop() // Its error says that it was killed.
	delete(h.players, id)
}

func (h *hostedMatch) play(ctx context.Context) error {
	h.playUntil(ctx, joinLimit, func() bool {
		return h.bots.Count((*bot.Bot).Loading) == 0 && (h.hosted == 1 || len(h.game.Status().Successors) > 0)
	})
	first, start := h.askHost("copy"), h.now()
	if h.killHost > 0 {
		h.playUntil(ctx, h.killHost, never)
		if ctx.Err() == nil && h.err == nil {
			h.kill()
		}
	}
	h.playUntil(ctx, 0, func() bool { return h.duration > 0 && h.now().Sub(start) >= h.duration })
	resumed := func() bool { return h.killedAt.IsZero() || !slices.Contains(h.resumedAt, time.Time{}) }
	h.playUntil(context.Background(), joinLimit, resumed)
	last := h.askHost("freeze")

	r := &h.report
	r.Players, r.Clients, r.TickP99 = h.hosted, h.bots.Count((*bot.Bot).Joined), last.Level.TickP99
	if !resumed() {
		h.err = cmp.Or(h.err, errors.New("not every bot has resumed"))
	} else if !h.killedAt.IsZero() {
		r.Gap = milliseconds(slices.MaxFunc(h.resumedAt, time.Time.Compare).Sub(h.killedAt))
		r.Undone = milliseconds(time.Duration(max(h.killedTick-last.RestoredTick, 0)) * period(h.tick))
	}
	var problems error
	for range 3 * maxQuietPeriods { // The last updates have yet to be drawn.
		h.playUntil(context.Background(), time.Second, never)
		problems = h.check(first.Level, h.askHost("copy").Level)
		if problems == nil || h.err != nil {
			break
		}
	}
	return errors.Join(h.err, h.bots.Err(), problems)
}

// check compares every bot and every player that is left with the host, and the host's world with the first host's.
func (h *hostedMatch) check(first, last *levelState) (problems error) {
	var v check.Result
	truth := h.worldOf(*last)
	for _, b := range h.bots {
		truth.Compare(b.Client, &v)
	}
	r, ships := &h.report, slices.Clone(h.ships)
	r.Entities, r.Compared, r.Mismatches, problems = len(truth.Entities), v.Compared, v.Mismatches, v.Err()
	encoded, err := json.Marshal(last)
	h.err = cmp.Or(h.err, err)
	for id, p := range h.players {
		state := h.ask(p, "check "+string(encoded))
		ships, r.Compared, r.Mismatches = append(ships, state.Ship), r.Compared+state.Compared, r.Mismatches+state.Mismatches
		if state.Problem != "" {
			problems = errors.Join(problems, fmt.Errorf("player %d: %s", id, state.Problem))
		}
	}

	// Pickups and the scoreboard last all match. An NPC that is shot down is replaced at once.
	r.Lost = missing(first.Pickups, last.Pickups) + missing(first.Boards, last.Boards) + max(len(first.NPCs)-len(last.NPCs), 0)
	r.Duplicated = missing(last.Pickups, first.Pickups) + missing(last.Boards, first.Boards) + max(len(last.NPCs)-len(first.NPCs), 0)
	extraShips := len(last.Ships) - (h.hosted - len(h.players)) // The killed host's ship waits for its player for a while.
	for _, ship := range ships {
		if player, _ := uuid.Parse(ship.Player); slices.Contains(last.ShipOf[player], ship.ID) {
			extraShips--
		} else {
			r.Lost++
		}
	}
	r.Duplicated += max(extraShips, 0)
	if r.Lost+r.Duplicated > 0 {
		problems = errors.Join(problems, fmt.Errorf("%d entities were lost and %d duplicated", r.Lost, r.Duplicated))
	}
	return problems
}

// missing counts the entities of one copy that another lacks.
func missing[T any](of, from map[netid.ID]T) (count int) {
	for id := range of {
		if _, ok := from[id]; !ok {
			count++
		}
	}
	return count
}
