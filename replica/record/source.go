package record

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/feed"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

// Client returns conn, with the state and the events that it receives being recorded. Give that to
// replica.NewClient. The recording follows the client onto each connection on which it resumes.
func (r *Recorder) Client(conn transport.Conn) transport.Conn {
	r.mu.Lock()
	taken := r.server
	r.client = true
	r.mu.Unlock()
	if taken {
		r.fail(errTwoSources)
	}
	welcomed := false
	return recordedConn{recorder: r, hookedConn: transport.Hook{Receive: func(c transport.Conn, e transport.Event) bool {
		a := arrival{entry: entry{data: e.Data}, at: e.Time}
		switch {
		case e.Kind == transport.Message && a.is(wire.KindWelcome):
			a.clock, welcomed = c.ServerTime(e.Time), r.claim(e)
			if !welcomed {
				return false
			}
		case e.Kind == transport.State && welcomed:
			a.number = e.Seq
		case e.Kind != transport.Message || !welcomed:
			return false
		}
		if message, _ := wire.Parse(e.Data); e.Kind == transport.Message && message.Untimed() {
			return false // Voice is not recorded.
		}
		a.data = slices.Clone(a.data)
		r.add(a)
		return false
	}}.Conn(conn).(hookedConn)}
}

// hookedConn is all that a Conn with a transport.Hook passes on.
type hookedConn interface {
	transport.Conn
	transport.Follower
	transport.Pinner
	transport.RateEstimator
}

type recordedConn struct {
	hookedConn
	recorder *Recorder
}

// WrapNext is how a client has the connection on which it resumes recorded too.
func (c recordedConn) WrapNext(next transport.Conn) transport.Conn { return c.recorder.Client(next) }

// claim reports whether a welcome is seen for the first time. A connection may have been passed through
// Client twice, by the game and by WrapNext, and only the inner of the two hooks records it.
func (r *Recorder) claim(welcome transport.Event) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	again := r.welcome == &welcome.Data[0] && r.welcomedAt.Equal(welcome.Time)
	r.welcome, r.welcomedAt = &welcome.Data[0], welcome.Time
	return !again
}

// Server records a world from its next tick on: every entity with every replicated field, those of
// owners and teams included, and the events sent to the whole Manager or about an entity. Each entity
// has its own rate and tolerance, whatever its tiers and the budget. The game sees no peer for it.
// It may be called from any goroutine.
func (r *Recorder) Server(m *replica.Manager) error {
	r.mu.Lock()
	taken := r.server || r.client
	r.server = r.server || !taken
	r.mu.Unlock()
	if taken {
		return errTwoSources
	}
	return m.Do(func() {
		room := (*server.Room)(m)
		s, err := newSpectator(r, room)
		if err != nil {
			r.fail(err)
			return
		}
		room.Observe(s)
	})
}

// spectator is a viewer that sees everything, over a link that loses nothing and takes no time.
type spectator struct {
	transport.Conn // nil: a feed calls SendState alone

	recorder *Recorder
	room     *server.Room
	world    *world.World
	feed     *feed.Feed
	scratch  *feed.Scratch
	arrivals []arrival // of this tick
	epoch    uint64
	seq      uint64
	synced   bool
}

var errTickTooLarge = fmt.Errorf("one tick changed more than %d MiB of state", feed.MaxRecordedBytes>>20)

func newSpectator(r *Recorder, room *server.Room) (*spectator, error) {
	s := &spectator{recorder: r, room: room, world: room.World(), scratch: feed.NewScratch()}
	return s, s.beginEpoch()
}

// beginEpoch records a welcome, after which all is sent afresh.
func (s *spectator) beginEpoch() error {
	w, welcome := s.world, s.room.Welcome()
	s.epoch++
	welcome.Epoch, welcome.After = s.epoch, s.seq
	data, err := welcomeMessage(&welcome)
	s.arrivals, s.synced = append(s.arrivals, arrival{entry: entry{data: data}}), false
	s.feed = feed.New(w, &world.Player{SeesAll: true}, interest.NewView(interest.All(nil), w.YUp), w.IDs.Origin, 0)
	return err
}

// Restart implements server.Restarter.
func (s *spectator) Restart() {
	s.feed.Close()
	s.recorder.fail(s.beginEpoch())
}

// Event implements server.Observer.
func (s *spectator) Event(message wire.Message) {
	s.arrivals = append(s.arrivals, arrival{entry: entry{data: message.Append(nil)}})
}

// Tick implements server.Observer.
func (s *spectator) Tick(now time.Time) bool {
	s.feed.Scope(s.scratch)
	s.feed.Schedule(s.scratch, feed.Link{Allowance: feed.MaxRecordedBytes})
	if s.feed.Behind() {
		s.recorder.fail(errTickTooLarge)
		return false
	}
	if !s.synced && s.feed.Synced() {
		s.synced = true
		s.Event(wire.Message{Kind: wire.KindSynced, Tick: uint64(s.world.Tick)})
	}
	noticed, bulks := s.seq, 0
	_, err := s.feed.Send(now, s, func(packet []byte) error {
		bulks++
		s.Event(wire.Message{Kind: wire.KindBulk, Number: s.epoch, Body: packet})
		return nil
	})
	for ; noticed < s.seq; noticed++ {
		s.feed.Notice(noticed+1, true)
	}
	for range bulks {
		s.feed.ConfirmBulk()
	}
	s.recorder.fail(err)

	// A tick in which nothing was sent must still lengthen the recording. A hold is not written, but its
	// time is.
	if len(s.arrivals) == 0 {
		s.Event(wire.Message{Kind: wire.KindHold})
	}
	for i := range s.arrivals {
		s.arrivals[i].at, s.arrivals[i].clock = now, now
	}
	goesOn := s.recorder.add(s.arrivals...)
	clear(s.arrivals)
	s.arrivals = s.arrivals[:0]
	return goesOn
}

// SendState implements transport.Conn.
func (s *spectator) SendState(_ time.Time, data []byte) (uint64, error) {
	s.seq++
	s.arrivals = append(s.arrivals, arrival{entry: entry{s.seq, slices.Clone(data)}})
	return s.seq, nil
}
