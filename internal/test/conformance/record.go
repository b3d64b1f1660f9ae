package conformance

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

const (
	defaultLength = 11 * time.Second
	redialAfter   = 600 * ms // how long the client stays away after a timeout
	loadingTime   = 300 * ms
)

// recorder plays the game on a simulated network. The Go client gets its traffic through the script
// that is being written, so that a runner is given all that it was.
type recorder struct {
	conditions
	random  *rand.Rand
	network *netsim.Network
	now     time.Duration
	start   time.Time

	rooms   *replica.Rooms
	servers []*paradeServer
	address *netsim.Socket // the server's

	socket   *netsim.Socket
	conn     transport.Conn
	dialAt   time.Duration // when to make the next connection, if not zero
	loadedAt time.Duration // when the game will have loaded its room, if not zero
	player   *player

	script script
	result result
}

// record makes a case: its script, and what the Go client made of that.
func record(c conditions) (*script, *result) {
	c.tickRate, c.length = cmp.Or(c.tickRate, 30), cmp.Or(c.length, defaultLength)
	r := &recorder{conditions: c, random: rand.New(rand.NewPCG(c.seed, 0)), network: netsim.New(c.seed)}
	r.start, r.result.Name = r.network.Now(), c.name
	r.script = script{
		Format: formatVersion, Name: c.name, Schema: "parade", Room: cmp.Or(c.room, "hall"), Delay: microsOf(c.delay), Loads: c.moves, TickSteps: c.tickSteps,
	}
	r.serve()
	defer r.rooms.Close()
	r.dial()
	r.player = newPlayer(&r.script)
	defer r.player.client.Close()

	interval := time.Duration(float64(time.Second) / c.tickRate)
	for tickAt, frameAt := time.Duration(0), ms; r.now < c.length; {
		r.network.Advance(min(tickAt, frameAt) - r.now)
		r.now = min(tickAt, frameAt)
		if r.now == tickAt {
			r.tick(interval)
			tickAt += interval
			continue
		}
		r.frame()
		// Frames are uneven, and now and then one takes very long.
		length := micros(6000 + r.random.Int64N(30_000)).duration()
		if r.random.IntN(100) == 0 {
			length *= 10
		}
		frameAt += length
	}
	return &r.script, &r.result
}

func (r *recorder) serve() {
	r.address = r.network.Socket(netsim.Conditions{})
	listener, err := udp.NewListener(r.address, udp.Config{Timeout: r.serverTimeout})
	must(err)
	r.rooms, err = replica.NewRooms(parade, replica.Config{TickRate: r.tickRate, Seed: r.seed, Grace: r.grace, Workers: 1, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	r.rooms.Serve(listener)
	names := []string{"hall"}
	if r.moves {
		names = append(names, "cave")
	}
	for _, name := range names {
		m, err := r.rooms.Open(name)
		must(err)
		s := &paradeServer{Manager: m, conditions: r.conditions, random: r.random}
		s.start()
		r.servers = append(r.servers, s)
	}
}

func (r *recorder) dial() {
	r.socket = r.network.Socket(r.link)
	r.conn, r.dialAt = udp.Connect(r.socket, r.address.Addr(), udp.DialConfig{Timeout: r.clientTimeout}), 0
}

// during reports whether the present time is between two others, in seconds.
func (r *recorder) during(from, to float64) bool {
	return r.now.Seconds() >= from && r.now.Seconds() < to
}

func (r *recorder) tick(interval time.Duration) {
	if r.stalls && (r.during(1.2, 2.4) || r.during(6, 7.4)) {
		return
	}
	now := r.network.Now()
	r.rooms.Receive(now)
	for i, s := range r.servers {
		s.Receive(now)
		if !r.stalls || !r.during(0.4, 3.5) {
			s.step(interval)
		}
		for p := range s.Peers() {
			switch {
			case s.every(100, 2):
				p.SetBudget(r.budget)
			case r.moves && s.every(100, 7.3):
				p.Kick("the parade is over")
			case r.moves && s.every(100, 2.6+2.5*float64(i)):
				s.takeBack() // A chest may go along.
				p.Move(r.servers[1-i].Name(), nil)
			}
		}
		r.setLink()
		s.Send(now)
	}
}

// setLink cuts the client's link, or restores it.
func (r *recorder) setLink() {
	link := r.link
	if r.stalls && r.during(9, 10.2) || r.clientTimeout != 0 && (r.during(2, 3.8) || r.during(7, 8.8)) || r.losesJumps && r.servers[0].jumping {
		link.Loss = 1
	}
	r.socket.SetConditions(link)
}

// frame has the player draw once, and carries its traffic.
func (r *recorder) frame() {
	if r.dialAt != 0 && r.now >= r.dialAt {
		r.dial()
	}
	f := frame{Arrivals: r.arrivals(), At: microsOf(r.now), RTT: microsOf(r.conn.Stats().RTT)}
	r.player.update(&f)
	f.Actions = r.chooseActions()
	o := r.player.act(f.Actions)
	for _, m := range o.Sent {
		_ = r.conn.Send(m.Data, m.delivery) // It fails only once the connection has ended, which the script then tells.
	}
	r.conn.Flush(r.network.Now())
	r.script.Frames, r.result.Frames = append(r.script.Frames, f), append(r.result.Frames, o)
}

func (r *recorder) arrivals() (all []arrival) {
	for e, ok := r.conn.Receive(); ok; e, ok = r.conn.Receive() {
		a := arrival{Kind: arrivalKinds[e.Kind], At: microsOf(e.Time.Sub(r.start)), Data: bytes.Clone(e.Data)}
		if e.Kind == transport.State {
			a.Seq = e.Seq
		}
		if e.Kind == transport.Closed {
			a.Data = reason.Append(nil, e.Err)
			if errors.Is(e.Err, transport.ErrTimeout) {
				r.dialAt = r.now + redialAfter
			}
		}
		all = append(all, a)
	}
	return all
}

// chooseActions decides what the game does, once the player has been updated.
func (r *recorder) chooseActions() (actions []action) {
	o := &r.player.outcome
	if r.moves && slices.ContainsFunc(o.Callbacks, func(c callback) bool { return c.Kind == "room" }) {
		r.loadedAt = r.now + loadingTime
	}
	if r.loadedAt != 0 && r.now >= r.loadedAt {
		r.loadedAt, actions = 0, append(actions, action{Do: "finishLoading"})
	}
	if !r.events || r.player.closed || len(o.Entities) == 0 {
		return actions
	}
	a := action{N: r.random.Int32N(41) - 20}
	switch choice := r.random.IntN(50); {
	case choice < 3:
		a.Do, a.Text = "say", oneOf(r.random, "", "hi", "ça va? 😀")
		// The server refuses one about an entity that the client does not own.
		if kart, _ := karts.First(r.player.client); choice == 0 {
			a.About = int64(kart)
		}
	case choice < 5:
		a.Do = "double"
	case choice == 5 && o.Connected:
		a.Do = "wave"
	case choice < 9 && o.Connected:
		a.Do = "plant"
	default:
		return actions
	}
	return append(actions, a)
}
