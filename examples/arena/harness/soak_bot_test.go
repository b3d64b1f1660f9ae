package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

type route int

const (
	overUDP route = iota
	overWebSocket
)

// The ways in which a visit goes.
const (
	leaves = iota
	vanishes
	resumes
	isKicked
	moves
)

var (
	routeNames   = [...]string{overUDP: "UDP", overWebSocket: "WebSocket"}
	outcomeNames = [...]string{leaves: "left", vanishes: "vanished", resumes: "resumed", isKicked: "were kicked", moves: "moved and came back"}
)

// soakBot is a bot of the soak.
type soakBot struct {
	*bot.Bot
	cut   func() // silences its present connection, with no word to the server
	voice *soakVoice
}

// playResident plays until ctx ends, under a budget unless that is zero.
func (s *soak) playResident(ctx context.Context, r route, budget int) error {
	g, err := s.enter(r)
	if err != nil {
		return err
	}
	defer g.Client.Close()
	for ctx.Err() == nil {
		current := budget
		if !s.churning.Load() {
			current = 0 // or the heap between rounds would vary with the pressure
		}
		if err := s.playWithin(g, r, current, time.Second); err != nil {
			return fmt.Errorf("a resident over %s: %w", routeNames[r], err)
		}
	}
	return nil
}

// visit plays the nth visit, whose number decides its route, its outcome and whether it has a budget.
func (s *soak) visit(n int) error {
	r, outcome := route(n%len(routeNames)), n/len(routeNames)%len(outcomeNames)
	budget := 0
	if n/len(routeNames)/len(outcomeNames)%2 == 1 {
		budget = lab.MinBudget + rand.IntN(2*residentBudget) // too small for voice, or large enough
	}
	g, err := s.enter(r)
	if err != nil {
		return err
	}
	defer g.Client.Close()
	err = s.playWithin(g, r, budget, rand.N(4*time.Second))
	if err == nil {
		switch outcome {
		case vanishes:
			g.cut()
		case resumes:
			err = s.resume(g, r)
		case isKicked:
			err = s.kick(g)
		case moves:
			err = s.moveAndReturn(g)
		}
	}
	if err != nil {
		return fmt.Errorf("a visitor of those over %s who %s: %w", routeNames[r], outcomeNames[outcome], err)
	}
	s.outcomes[r][outcome].Add(1)
	return nil
}

func (s *soak) enter(r route) (*soakBot, error) {
	conn, cut, err := s.dial(r)
	if err != nil {
		return nil, err
	}
	g := &soakBot{Bot: bot.New(conn, rand.New(rand.NewPCG(rand.Uint64(), 0))), cut: cut}
	g.voice = newSoakVoice(g.Client, &s.heard[r], &s.churning)
	if err := g.playUntil(g.Client.Synced); err != nil {
		return nil, errors.Join(fmt.Errorf("joining over %s: %w", routeNames[r], err), g.Client.Close())
	}
	return g, nil
}

func (s *soak) resume(g *soakBot, r route) error {
	player := g.Client.ID()
	ship, _ := game.Ships.Mine(g.Client)
	g.cut()
	if err := g.playUntilEnded(transport.ErrTimeout); err != nil {
		return err
	}
	conn, cut, err := s.dial(r)
	if err != nil {
		return err
	}
	g.cut = cut
	welcomed := false
	g.Client.OnRoom(func(string) { welcomed = true })
	g.Client.Resume(conn)
	if err := g.playUntil(func() bool { return welcomed && g.Client.Synced() }); err != nil {
		return err
	}
	if again, _ := game.Ships.Mine(g.Client); g.Client.ID() != player || again != ship {
		return fmt.Errorf("player %v with ship %v came back as %v with %v", player, ship, g.Client.ID(), again)
	}
	return g.playAndListen(&s.heardAfterResume)
}

func (s *soak) kick(g *soakBot) error {
	ship, _ := game.Ships.Mine(g.Client)
	if err := s.Manager.Do(func() { s.Manager.Owner(ship).Kick("time is up") }); err != nil {
		return err
	}
	return g.playUntilEnded(transport.ErrKicked)
}

// moveAndReturn takes a player to the second room and back. It must keep its ID and its ship.
func (s *soak) moveAndReturn(g *soakBot) error {
	player := g.Client.ID()
	ship, _ := game.Ships.Mine(g.Client)
	for _, leg := range []struct{ from, to *replica.Manager }{{s.Manager, s.annex.Manager}, {s.annex.Manager, s.Manager}} {
		if err := g.onServer(leg.from, func(p *replica.Peer) { p.Move(leg.to.Name(), s.check) }); err != nil {
			return err
		}
		if err := g.playUntil(func() bool { return g.Client.Room() == leg.to.Name() && g.Client.Synced() }); err != nil {
			return err
		}
		if again, _ := game.Ships.Mine(g.Client); g.Client.ID() != player || again != ship {
			return fmt.Errorf("player %v with ship %v arrived as %v with %v", player, ship, g.Client.ID(), again)
		}
		if err := g.playAndListen(&s.heardAfterMove); err != nil {
			return err
		}
	}
	return nil
}

// playWithin plays for a time under a budget, unless that is zero, and fails if the server sends more.
func (s *soak) playWithin(g *soakBot, r route, budget int, d time.Duration) error {
	var start time.Time
	var before uint64
	err := g.onServer(s.Manager, func(p *replica.Peer) {
		p.SetBudget(budget)
		start, before = time.Now(), p.Stats().BytesSent
	})
	if err := errors.Join(err, g.playFor(d)); err != nil {
		return err
	}
	return g.onServer(s.Manager, func(p *replica.Peer) {
		// A budget is an average. A burst is a tenth of a second's bytes, and the packet that goes over.
		sent, elapsed := p.Stats().BytesSent-before, time.Since(start)
		if budget > 0 && float64(sent) > float64(budget)*(elapsed.Seconds()+0.1)+2*transport.MaxState {
			s.t.Errorf("a player over %s with a budget of %d was sent %d bytes in %v", routeNames[r], budget, sent, elapsed)
		}
		if budget > 0 && p.Pressure() > 0 {
			s.pressed[r].Add(1)
		}
	})
}

// onServer calls f with the bot's peer, in a room's next tick. The bot plays on meanwhile.
func (g *soakBot) onServer(room *replica.Manager, f func(*replica.Peer)) error {
	ship, _ := game.Ships.Mine(g.Client)
	done := make(chan error, 1)
	err := room.Do(func() {
		p := room.Owner(ship)
		if p == nil {
			done <- fmt.Errorf("ship %v has no owner in room %q", ship, room.Name())
			return
		}
		f(p)
		done <- nil
	})
	if err == nil {
		err = g.playUntil(func() bool { return len(done) > 0 })
	}
	if err != nil {
		return err
	}
	return <-done
}

// playAndListen plays for a second, and adds the frames of speech that it hears to a count.
func (g *soakBot) playAndListen(count *atomic.Int64) error {
	before := g.voice.heard
	err := g.playFor(time.Second)
	count.Add(g.voice.heard - before)
	return err
}

func (g *soakBot) playUntil(done func() bool) error {
	for start := time.Now(); !done(); time.Sleep(period(30)) {
		if err := g.Client.Update(time.Now()); err != nil {
			return err
		}
		if err := g.voice.update(time.Now()); err != nil {
			return err
		}
		if time.Since(start) > joinLimit {
			return errors.New("it waited in vain")
		}
	}
	return nil
}

func (g *soakBot) playFor(d time.Duration) error {
	start := time.Now()
	return g.playUntil(func() bool { return time.Since(start) >= d })
}

func (g *soakBot) playUntilEnded(want error) error {
	if err := g.playUntil(func() bool { return false }); !errors.Is(err, want) {
		return fmt.Errorf("want %w, got %w", want, err)
	}
	return nil
}

func (s *soak) dial(r route) (conn transport.Conn, cut func(), err error) {
	if r == overWebSocket {
		conn, cut = dialWebSocket(strings.Replace(s.lab.Site.URL, "http", "ws", 1) + "play")
		return conn, cut, nil
	}
	server, err := link.Resolve(s.listener.Addr().String())
	if err != nil {
		return nil, nil, err
	}
	socket, err := udp.Bind("127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	lossy := netsim.Wrap(socket, netsim.Conditions{Latency: 10 * time.Millisecond, Loss: 0.02}, rand.Uint64())
	cut = func() { lossy.SetConditions(netsim.Conditions{Loss: 1}) }
	return udp.Connect(lossy, server, udp.DialConfig{Timeout: soakTimeout}), cut, nil
}

func dialWebSocket(url string) (conn transport.Conn, cut func()) {
	isCut := new(atomic.Bool)
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &cuttableConn{c, isCut}, nil
	}
	conn = ws.Connect(url, ws.DialConfig{Timeout: soakTimeout, HTTPClient: &http.Client{Transport: &http.Transport{DialContext: dial}}})
	return conn, func() { isCut.Store(true) }
}

// cuttableConn is a TCP connection that can be cut. It then passes nothing on, not even its end, so the
// server has to time out.
type cuttableConn struct {
	net.Conn
	isCut *atomic.Bool
}

func (c *cuttableConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if c.isCut.Load() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *cuttableConn) Write(data []byte) (int, error) {
	if c.isCut.Load() {
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func (c *cuttableConn) Close() error {
	if !c.isCut.Load() {
		return c.Conn.Close()
	}
	go func() {
		_, _ = io.Copy(io.Discard, c.Conn) // until the server hangs up
		c.Conn.Close()
	}()
	return nil
}
