package harness

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/arena/count"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/examples/arena/levels"
	"github.com/reckon/reckon/examples/arena/web"
	"github.com/reckon/reckon/examples/internal/site"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/webtransport"
)

// nodeEnv, if set, makes the program one server of a cluster. Its value is "NAME,NATS URL".
const nodeEnv = "ARENA_NODE"

// nodeState is a server's answer to each line of its standard input.
type nodeState struct {
	NATS, Addr, Site string
	Servers          int
	Sent             uint64
	Levels           []levelState
}

// levelState is a copy of one level.
type levelState struct {
	Name              string
	Tick              int64
	TickP99           float64
	Handoffs, Leaving int
	ShipOf            map[uuid.UUID][]netid.ID
	Counts            map[uuid.UUID]count.Player
	Ships             map[netid.ID]game.Ship
	NPCs              map[netid.ID]game.NPC
	Pickups           map[netid.ID]game.Pickup
	Boards            map[netid.ID]game.Scoreboard
}

// node is one server process.
type node struct {
	options
	mu     sync.Mutex
	levels map[*levels.Level]*openLevel
}

type openLevel struct {
	stopped   <-chan struct{}
	tickTimes check.Histogram // ms
}

// serveNode runs a server until its standard input ends, and then drains it.
func serveNode(o options, name, natsURL string, stdin io.Reader, stdout io.Writer) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	rooms, err := replica.NewRooms(game.Schema, o.gameConfig().Replica())
	if err != nil {
		return err
	}
	n := &node{options: o, levels: map[*levels.Level]*openLevel{}}
	config := cluster.Config{NATS: cluster.NATS{URL: natsURL}, Name: name, Plan: levels.Plan(o.nodes), Open: n.open, NewData: count.NewData}
	if o.killLeader > 0 {
		config.NATS.Replicas = natsServers
	}
	member, err := cluster.Join(ctx, rooms, config)
	if err != nil {
		return err
	}
	l, err := listen(o.listen, nil)
	if err != nil {
		return err
	}
	if err := member.Serve(l, ""); err != nil {
		return err
	}
	state := nodeState{NATS: member.NATSURL(), Addr: l.Addr().String()}
	if o.http != "" {
		state.Site, err = n.serveBrowsers(member, rooms)
		if err != nil {
			return err
		}
	}
	go func() {
		defer cancel()
		for lines := bufio.NewScanner(stdin); lines.Scan(); {
			if lines.Text() == "open" {
				for _, name := range levels.Names(o.nodes) {
					_ = member.Open(ctx, name) // the answer lists those that are open
				}
			}
			state.Servers, state.Sent, state.Levels = member.Status().Servers, l.Stats().BytesSent, n.copyLevels(lines.Text() == "freeze")
			if json.NewEncoder(stdout).Encode(state) != nil {
				return
			}
		}
	}()
	if err := member.Run(ctx); !errors.Is(err, cluster.ErrNotReopened) { // the last server has nobody to hand over to
		return err
	}
	return nil
}

func (n *node) open(ctx context.Context, room *cluster.Room) (func(time.Duration), error) {
	l, open := levels.New(room, n.nodes, n.gameConfig()), &openLevel{stopped: ctx.Done()}
	sendNumbered := count.Serve(room.Manager)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.levels[l] = open
	return func(dt time.Duration) {
		l.Step(dt)
		if !l.Frozen {
			sendNumbered()
		}
		open.tickTimes.Add(milliseconds(l.Manager.Stats().TickTime))
	}, nil
}

func (n *node) copyLevels(freeze bool) (all []levelState) {
	n.mu.Lock()
	running := maps.Clone(n.levels)
	n.mu.Unlock()
	for l, open := range running {
		copied := make(chan levelState, 1)
		_ = l.Manager.Do(func() { // it fails only once the level has stopped
			if freeze {
				l.Freeze()
			}
			s := copyGame(l.Game, &open.tickTimes)
			s.Handoffs, s.Leaving = l.Handoffs, l.Leaving()
			s.Counts = map[uuid.UUID]count.Player{}
			for peer := range l.Manager.Peers() {
				if p, ok := peer.Data.(*count.Player); ok {
					counted := *p
					counted.Up.Missing = maps.Clone(p.Up.Missing)
					s.Counts[peer.ID()] = counted
				}
			}
			copied <- s
		})
		select {
		case s := <-copied:
			all = append(all, s)
		case <-open.stopped:
		}
	}
	return all
}

// copyGame is called on the game's goroutine.
func copyGame(g *game.Game, tickTimes *check.Histogram) levelState {
	m := g.Manager
	s := levelState{
		Name: m.Name(), Tick: m.Tick(), TickP99: tickTimes.P99(), ShipOf: map[uuid.UUID][]netid.ID{},
		Ships: valuesOf(m, game.Ships), NPCs: valuesOf(m, game.NPCs), Pickups: valuesOf(m, game.Pickups), Boards: valuesOf(m, game.Scoreboards),
	}
	for id := range s.Ships {
		s.ShipOf[m.Owner(id).ID()] = append(s.ShipOf[m.Owner(id).ID()], id)
	}
	return s
}

func valuesOf[T any](w entity.World, t *entity.Type[T]) map[netid.ID]T {
	all := map[netid.ID]T{}
	for id, value := range t.All(w) {
		all[id] = *value
	}
	return all
}

// serveBrowsers serves the game's page, which may follow its ship to any port of this machine.
func (n *node) serveBrowsers(member *cluster.Node, rooms *replica.Rooms) (address string, err error) {
	s, err := site.Listen(n.http, web.Files, nil)
	if err != nil {
		return "", err
	}
	rooms.Serve(s.Players)
	at, err := url.Parse(s.URL)
	if err != nil {
		return "", err
	}
	anyPort := &net.UDPAddr{IP: s.Players.Addr().(*net.UDPAddr).IP}
	followers, err := webtransport.Listen(anyPort.String(), webtransport.Config{Origins: []string{at.Hostname() + ":*"}, MaxMessage: site.MaxMessage})
	if err != nil {
		return "", errors.Join(err, s.Close())
	}
	s.Handle("/follow", followers)
	s.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", fmt.Sprintf("default-src 'self'; connect-src 'self' ws://%s:* https://*:*; frame-ancestors 'none'", at.Hostname()))
		http.ServeFileFS(w, r, web.Files, "index.html")
	})
	setup := lab.NewSetup(n.gameConfig())
	setup.Levels = n.nodes
	s.HandleFunc("GET /setup", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(setup) // fails if the browser has gone
	})
	return s.URL, member.Serve(followers, "ws://"+at.Host+"/follow")
}
