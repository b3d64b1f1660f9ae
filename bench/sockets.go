package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/reckon/reckon/bench/internal/load"
	"github.com/reckon/reckon/bench/internal/usage"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const (
	tickInterval = time.Second / tickRate
	// stageLimit bounds the wait for the clients to join, and to be right at the end.
	stageLimit = time.Minute
)

// socketFigures is the figures of town's server on real sockets.
type socketFigures struct {
	Workload         string  `json:"workload"`
	Motion           string  `json:"motion"`
	Entities         int     `json:"entities"`
	Clients          int     `json:"clients"`
	Cores            int     `json:"cores"`
	VisiblePerClient float64 `json:"visible_per_client"`
	TicksPerSecond   float64 `json:"ticks_per_second"`
	TickP50          float64 `json:"tick_ms_p50"` // Receive and Send
	TickP99          float64 `json:"tick_ms_p99"`
	CPUPerTick       float64 `json:"cpu_ms_per_tick"` // the whole process, but for the game's step
	SentBytesS       float64 `json:"udp_payload_bytes_s"`
	Pressure         float64 `json:"pressure_mean"` // above zero, the picture was coarsened
	ServerMB         float64 `json:"server_mb"`
}

// socketServer is town's server on the real clock. It uses only the public API.
type socketServer struct {
	script
	manager  *replica.Manager
	listener *udp.Listener
	next     time.Time // when the next tick is due
	err      error     // why it lost a peer
}

// runTownOnSockets plays town over encrypted UDP on loopback, with the clients in a second process.
// The server has as many cores as workers.
func runTownOnSockets(o options) (figures socketFigures, err error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(o.workers))
	town, err := loadTown(o, true)
	if err != nil {
		return figures, err
	}
	empty := usage.Memory()
	s, err := newSocketServer(town.script(o))
	if err != nil {
		return figures, err
	}
	defer s.manager.Close()
	clients, err := startClients(clientsPlan{
		Address: fmt.Sprintf("udp://%v#%v", s.listener.Addr(), s.listener.PublicKey()),
		Traces:  o.traces, Entities: o.entities, Clients: o.clients, Ticks: o.ticks, Tolerance: o.tolerance, With: o.with,
	})
	if err != nil {
		return figures, err
	}
	defer func() { _ = clients.stop() }() // by then, any failure has been returned
	if err := s.idleUntil(clients, "joined"); err != nil {
		return figures, err
	}
	figures = s.measure()
	figures.Workload, figures.Motion, figures.Cores = o.workload, o.motion(), o.workers
	figures.ServerMB = (usage.Memory() - empty) / 1e6
	if _, err := io.WriteString(clients.input, "frozen\n"); err != nil {
		return figures, errors.Join(err, clients.stop())
	}
	return figures, s.idleUntil(clients, "right")
}

func newSocketServer(g script) (_ *socketServer, err error) {
	s := &socketServer{script: g}
	s.manager, err = replica.NewManager(g.schema, replica.Config{TickRate: tickRate, Seed: 1})
	if err != nil {
		return nil, err
	}
	// A client's credential is its number.
	identify := func(_ context.Context, credential []byte, _ net.Addr) (string, error) { return string(credential), nil }
	s.listener, err = udp.Listen(load.Loopback, udp.Config{Admission: transport.Admission{Check: identify}, Timeout: stageLimit})
	if err != nil {
		return nil, err
	}
	s.manager.Serve(s.listener)
	s.manager.OnJoin(func(peer *replica.Peer) {
		number, err := strconv.Atoi(peer.Identity())
		s.err = cmp.Or(s.err, err)
		g.admit(peer, number)
	})
	s.manager.OnLeave(func(peer *replica.Peer, why error) {
		s.err = cmp.Or(s.err, fmt.Errorf("the server lost client %s: %w", peer.Identity(), why))
	})
	g.step(s.manager, 0)
	return s, nil
}

// tick runs a tick once it is due, and returns how long Reckon and the game each took.
func (s *socketServer) tick(step func()) (reckon, game time.Duration) {
	time.Sleep(time.Until(s.next))
	start := time.Now()
	s.manager.Receive(start)
	received := time.Now()
	step()
	game = time.Since(received)
	s.manager.Send(time.Now())
	if start.Sub(s.next) > 4*tickInterval {
		s.next = start // a server that has fallen behind does not catch up in a burst
	}
	s.next = s.next.Add(tickInterval)
	return time.Since(start) - game, game
}

// idleUntil runs ticks in which nothing moves, until the clients report a stage.
func (s *socketServer) idleUntil(clients *clientsProcess, stage string) error {
	for start := time.Now(); s.err == nil && time.Since(start) < stageLimit; s.tick(func() {}) {
		select {
		case line := <-clients.lines:
			if line == stage {
				return nil
			}
			return clients.stop()
		default:
		}
	}
	return errors.Join(cmp.Or(s.err, fmt.Errorf("the clients were not %s within %v", stage, stageLimit)), clients.stop())
}

func (s *socketServer) measure() socketFigures {
	for tick := 1; tick < s.warmup; tick++ {
		s.tick(func() { s.step(s.manager, tick) })
	}
	var times []float64
	var inGame time.Duration
	sent, cpu, start := s.listener.Stats().BytesSent, usage.CPU(), time.Now()
	for tick := s.warmup; tick < s.warmup+s.ticks; tick++ {
		reckon, game := s.tick(func() { s.step(s.manager, tick) })
		times, inGame = append(times, milliseconds(reckon)), inGame+game
	}
	cpu, seconds := usage.CPU()-cpu, time.Since(start).Seconds()
	stats, ticks := s.manager.Stats(), float64(s.ticks)
	f := socketFigures{
		Entities: stats.Entities, Clients: stats.Peers, VisiblePerClient: float64(stats.Visible) / float64(stats.Peers),
		TicksPerSecond: ticks / seconds, TickP50: quantile(times, .5), TickP99: quantile(times, .99),
		CPUPerTick: milliseconds(max(cpu-inGame, 0)) / ticks, SentBytesS: float64(s.listener.Stats().BytesSent-sent) / seconds,
	}
	for peer := range s.manager.Peers() {
		f.Pressure += peer.Pressure() / float64(stats.Peers)
	}
	return f
}

// clientsProcess is this program again, running runPlannedClients.
type clientsProcess struct {
	input io.Writer
	lines <-chan string // that it prints; closed when it ends
	stop  func() error  // ends it, and returns what it complained of
}

func startClients(plan clientsPlan) (*clientsProcess, error) {
	self, err := os.Executable()
	encoded, planErr := json.Marshal(plan)
	if err := errors.Join(err, planErr); err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	if runtime.GOOS != "windows" {
		// Real clients have their own machines, so these get only the time that the server leaves.
		cmd = exec.Command("nice", "-n", "19", self)
	}
	var complaints bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), planVariable+"="+string(encoded)), &complaints
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := make(chan string, 2)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(output); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	stop := func() error {
		input.Close()
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("the clients' process: %w: %s", err, bytes.TrimSpace(complaints.Bytes()))
		}
		return errors.New("the clients' process has ended")
	}
	return &clientsProcess{input, lines, stop}, nil
}

// sizingTable measures town on real sockets, with ten entities for each player.
func (l *runner) sizingTable() table {
	t := table{{"Players", "Entities", "Cores", "Ticks a second", "Median tick, ms", "99th percentile, ms", "CPU per tick, ms", "UDP payload, Mbit/s", "Memory, MB"}}
	for _, clients := range []int{100, 250, 500, 1000, 2000} {
		for cores := 1; cores <= 2; cores++ {
			f := l.reckon("town-udp -entities %d -clients %d -workers %d", 10*clients, clients, cores)
			if f.get("pressure_mean") > 0.1 {
				l.failures = append(l.failures, fmt.Errorf("town-udp: %d clients did not keep up, and were sent less: measure on a quiet machine", clients))
			}
			row := f.cells("entities", "cores", "ticks_per_second", keyTime, "tick_ms_p99", "cpu_ms_per_tick")
			t.add(number(float64(clients)), append(row, number(f.get("udp_payload_bytes_s")*8/1e6), number(f.get(keyMB)))...)
		}
	}
	return t
}
