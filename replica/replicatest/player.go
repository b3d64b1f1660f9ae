package replicatest

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

// player is a client and its link.
type player struct {
	client   *replica.Client
	identity string
	link     netsim.Conditions
	socket   *netsim.Socket
	giveUpAt time.Time // the end of its grace, as of when it was last connected
	err      error     // why its connection ended

	period    time.Duration // between its frames, or 0 for one in each tick
	nextFrame time.Time
	onFrame   []func(now time.Time)
}

// maxFrameRate bounds the work of a second of virtual time.
const maxFrameRate = 10_000

// SetFrameRate has a client's Update called hz times a second from now on. That may be more or less often
// than the server ticks. Zero restores the default, which is once in each tick.
func (w *World) SetFrameRate(c *replica.Client, hz float64) {
	w.t.Helper()
	p := w.playerOf(c, "SetFrameRate")
	switch {
	case hz == 0:
		p.period, p.nextFrame = 0, time.Time{}
	case hz >= 1/waitLimit.Seconds() && hz <= maxFrameRate:
		p.period = time.Duration(float64(time.Second) / hz)
		p.nextFrame = w.network.Now().Add(p.period)
	default:
		w.t.Fatalf("replicatest: a frame rate of %v is not between one a minute and %d a second", hz, maxFrameRate)
	}
}

// OnFrame adds a function that is called after each Update of a client, with the time that Update was given.
// That is where a game would draw, or write the fields that are tagged client. f must not call a method of
// the World that lets time pass.
func (w *World) OnFrame(c *replica.Client, f func(now time.Time)) {
	w.t.Helper()
	p := w.playerOf(c, "OnFrame")
	p.onFrame = append(p.onFrame, f)
}

func (w *World) playerOf(c *replica.Client, method string) *player {
	w.t.Helper()
	i := slices.IndexFunc(w.players, func(p *player) bool { return p.client == c })
	if i < 0 {
		w.t.Fatalf("replicatest: %s was given a client that did not join this World", method)
	}
	return w.players[i]
}

// runFrames lets the tick that began at start pass, and runs the clients' frames in it in order of time.
func (w *World) runFrames(start time.Time) {
	middle, end := start.Add(w.dt/2), start.Add(w.dt)
	for _, p := range w.players {
		if p.period == 0 {
			p.nextFrame = middle
		}
	}
	relays := w.relayTimes()
	for {
		next := end
		if len(relays) > 0 {
			next = start.Add(relays[0])
		}
		for _, p := range w.players {
			if !p.nextFrame.IsZero() && p.nextFrame.Before(next) {
				next = p.nextFrame
			}
		}
		w.network.Advance(next.Sub(w.network.Now()))
		if next.Equal(end) {
			return
		}
		if len(relays) > 0 && next.Equal(start.Add(relays[0])) {
			w.relay(relays[0])
			relays = relays[1:]
		}
		for i, p := range w.players {
			if p.nextFrame.Equal(next) {
				p.nextFrame = next.Add(cmp.Or(p.period, w.dt))
				w.frame(i+1, p)
			}
		}
	}
}

// frame runs one frame of the client that has the given number in messages.
func (w *World) frame(number int, p *player) {
	w.update(p)
	if errors.Is(p.err, transport.ErrProtocol) || errors.Is(p.err, transport.ErrTooLarge) || errors.Is(p.err, transport.ErrQueueFull) {
		w.t.Fatalf("replicatest: client %d was disconnected: %v", number, p.err)
	}
	for _, f := range p.onFrame {
		f(w.network.Now())
	}
}

func (w *World) dial(p *player) transport.Conn {
	p.socket = w.network.Socket(p.link)
	return udp.Connect(p.socket, w.socket.Addr(), udp.DialConfig{ServerKey: w.key, Credential: []byte(p.identity)})
}

// update calls a client's Update. It resumes by hand, since a Redial would run on real time.
func (w *World) update(p *player) {
	now := w.network.Now()
	p.err = p.client.Update(now)
	if p.client.Connected() && w.grace > 0 {
		p.giveUpAt = now.Add(w.grace)
	}
	if errors.Is(p.err, transport.ErrTimeout) && now.Before(p.giveUpAt) {
		p.err = nil
		p.client.Resume(w.dial(p))
	}
}
