package cluster_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

const (
	serverEnv    = "RECKON_TEST_NATS"
	patience     = time.Minute
	raceExitCode = 66
)

func TestMain(m *testing.M) {
	if url := os.Getenv(serverEnv); url != "" {
		if err := serve(cluster.Config{NATS: cluster.NATS{URL: url}}, os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	// These tests mostly wait for leases, so more of them run at once than there may be cores.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// state is a server's answer to any command.
type state struct {
	cluster.Status
	UDP, WS         string
	Checkpoints     int64
	Messages, Bytes uint64
}

// serve runs a server until its commands end, and then drains it.
func serve(config cluster.Config, commands io.Reader, answers io.Writer) error {
	node, udpAddr, wsURL, err := newNode(config)
	if err != nil {
		return err
	}
	var fatal atomic.Value
	var checkpoints atomic.Int64
	node.Trace(func(step string) {
		if step == fatal.Load() {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			select {}
		} else if step == "uploaded" {
			checkpoints.Add(1)
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		for lines := bufio.NewScanner(commands); lines.Scan(); {
			switch verb, argument, _ := strings.Cut(lines.Text(), " "); verb {
			case "die-at":
				fatal.Store(argument)
			case "open":
				_ = node.Open(ctx, argument) // the answer shows whether it did
			case "tidy":
				node.Tidy()
			}
			s := state{Status: node.Status(), UDP: udpAddr, WS: wsURL, Checkpoints: checkpoints.Load()}
			s.Messages, s.Bytes = node.Load()
			_ = json.NewEncoder(answers).Encode(s)
		}
	}()
	return runToTheEnd(ctx, node)
}

// runToTheEnd runs a server that may be the last of its cluster.
func runToTheEnd(ctx context.Context, node *cluster.Node) error {
	if err := node.Run(ctx); !errors.Is(err, cluster.ErrNotReopened) {
		return err
	}
	return nil
}

type server struct {
	t        testing.TB
	commands io.WriteCloser
	answers  *json.Decoder
	process  *os.Process // nil if it runs in this one
	ended    chan struct{}
	err      error
}

func (s *server) ask(command string) (answer state) {
	_, err := fmt.Fprintln(s.commands, command)
	require.NoError(s.t, err)
	require.NoError(s.t, s.answers.Decode(&answer))
	return answer
}

func (s *server) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// rig is a NATS, servers and players.
type rig struct {
	t       testing.TB
	nats    *bus.Bus
	config  cluster.Config // of the next server; a process takes only the URL
	servers []*server
	players []*player
	frame   time.Duration
}

// rigOn uses a NATS that is there already.
func rigOn(t testing.TB, config cluster.Config) *rig {
	return &rig{t: t, config: config, frame: time.Second / 60}
}

// newRig starts servers: as processes, or else as goroutines.
func newRig(t testing.TB, servers int, processes bool) *rig {
	return newRigIn(t, "", servers, processes)
}

// newRigIn is newRig with a directory for NATS.
func newRigIn(t testing.TB, dir string, servers int, processes bool) *rig {
	r := rigOn(t, cluster.Config{})
	r.startNATS(dir, "")
	t.Cleanup(func() { require.NoError(t, r.nats.Close()) })
	for range servers {
		r.start(processes)
	}
	r.meet()
	return r
}

func (r *rig) meet() {
	r.t.Helper()
	for _, s := range r.servers {
		r.until("the servers meet", func() bool { now := s.ask("status"); return now.Servers == len(r.servers) && now.Linked })
	}
}

func (r *rig) startNATS(dir, listen string) {
	var err error
	r.nats, err = bus.Open(bus.Config{Dir: dir, Listen: listen})
	require.NoError(r.t, err)
	r.config.NATS.URL = r.nats.URL()
}

func (r *rig) start(process bool) *server {
	commands, toServer, err := os.Pipe()
	require.NoError(r.t, err)
	fromServer, answers, err := os.Pipe()
	require.NoError(r.t, err)
	s := &server{t: r.t, commands: toServer, answers: json.NewDecoder(fromServer), ended: make(chan struct{})}
	config := r.config
	run := func() error { return serve(config, commands, answers) }
	if process {
		cmd := exec.Command(os.Args[0])
		// A server that is killed reports no exit code, so it has to stop at its first data race.
		cmd.Env = append(os.Environ(), serverEnv+"="+config.NATS.URL, fmt.Sprint("GORACE=halt_on_error=1 exitcode=", raceExitCode))
		cmd.Stdin, cmd.Stdout, cmd.Stderr = commands, answers, r.t.Output()
		require.NoError(r.t, cmd.Start())
		s.process, run = cmd.Process, cmd.Wait
	}
	go func() {
		s.err = run()
		if exit, ok := errors.AsType[*exec.ExitError](s.err); ok && exit.ExitCode() == raceExitCode {
			r.t.Error("a server had a data race")
		} else if s.err != nil {
			r.t.Log("a server ended:", s.err)
		}
		commands.Close()
		answers.Close()
		close(s.ended)
	}()
	r.t.Cleanup(func() {
		toServer.Close()
		if process {
			_ = s.process.Kill()
		}
		<-s.ended
		fromServer.Close()
	})
	r.servers = append(r.servers, s)
	return s
}

// open places a room, and returns its server.
func (r *rig) open(room string) (owner *server) {
	r.until("the room opens", func() bool {
		for _, s := range r.servers {
			if !s.hasEnded() && slices.Contains(s.ask("open "+room).Rooms, room) {
				owner = s
			}
		}
		return owner != nil
	})
	return owner
}

// apart opens two rooms on different servers.
func (r *rig) apart(first, second string) (a, b *server) {
	a = r.open(first)
	a.ask("open " + second)
	b = r.open(second)
	require.NotSame(r.t, a, b)
	return a, b
}

// until has the players play until something holds.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(r.frame) {
		require.True(r.t, time.Now().Before(deadline), "timed out before %s", what)
		for _, p := range r.players {
			require.NoError(r.t, p.Update(time.Now()), "before %s", what)
		}
	}
}

// checkpointed waits for a checkpoint that was taken after the call.
func (r *rig) checkpointed(s *server) {
	before := s.ask("status").Checkpoints
	r.until("a checkpoint", func() bool { return s.ask("status").Checkpoints >= before+3 })
}

// roomCheckpointed is checkpointed for whichever server has a room. That may change meanwhile, if a lease was lost.
func (r *rig) roomCheckpointed(room string) {
	r.t.Helper()
	var owner *server
	var before state
	r.until("a checkpoint of "+room, func() bool {
		if now := r.open(room); now != owner {
			owner, before = now, now.ask("status")
		}
		return owner.ask("status").Checkpoints >= before.Checkpoints+3
	})
}

type player struct {
	*replica.Client
	news []string
}

func (p *player) hero() (netid.ID, hero) {
	id, h := heroes.Mine(p.Client)
	if h == nil || !p.Connected() || !p.Synced() {
		return netid.None, hero{}
	}
	return id, *h
}

func dial(t testing.TB, address, credential string) (transport.Conn, error) {
	if strings.HasPrefix(address, "ws") {
		return ws.Dial(t.Context(), address, ws.DialConfig{Credential: []byte(credential)})
	}
	return udp.Dial(t.Context(), address, udp.DialConfig{Credential: []byte(credential)})
}

func (r *rig) join(address, room string) *player {
	p := r.enter(address, room)
	r.playing(p, room)
	return p
}

func (r *rig) enter(address, room string) *player {
	conn, err := dial(r.t, address, "key:ada")
	require.NoError(r.t, err)
	p := &player{Client: replica.NewClient(conn, schema, replica.ClientConfig{Room: room})}
	r.t.Cleanup(func() { p.Close() })
	news.Handle(p.Client, func(_ replica.From, text string) { p.news = append(p.news, text) })
	require.NoError(r.t, p.Wait(r.t.Context()))
	r.players = append(r.players, p)
	return p
}

// playing waits until a player's hero is in a room that ticks.
func (r *rig) playing(p *player, room string) {
	r.t.Helper()
	last, changes := 0, 0
	r.until("the player plays in "+room, func() bool {
		if id, h := p.hero(); id == netid.None || p.Room() != room || h.Proof == "" {
			changes = 0
		} else if h.Ticks != last {
			last, changes = h.Ticks, changes+1
		}
		return changes > 10
	})
}

// travel takes a player to a room. It asks again if it is turned down, as while NATS is away.
func (r *rig) travel(p *player, room string) {
	r.t.Helper()
	received := -1
	r.until("the player is in "+room, func() bool {
		if p.Room() != room && received != len(p.news) && travel.Send(p.Client, room) == nil {
			received = len(p.news)
		}
		return p.Room() == room
	})
	r.playing(p, room)
}

// self is all that a player keeps wherever it goes.
func (p *player) self() string {
	id, h := p.hero()
	return fmt.Sprint(p.ID(), " ", id, " ", h.Proof)
}

// copies counts an entity in some rooms, as new players see them.
func (r *rig) copies(s *server, id netid.ID, rooms ...string) (count int) {
	for _, room := range rooms {
		if heroes.Get(r.join(s.ask("status").UDP, room).Client, id) != nil {
			count++
		}
	}
	return count
}

// together runs subtests at once, since they mostly wait.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var all sync.WaitGroup
	for _, name := range names {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	all.Wait()
}
