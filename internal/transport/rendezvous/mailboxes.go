package rendezvous

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// signalLife may be short, since a member repeats a signal until it is answered.
	signalLife = 10 * time.Second
	// maxSignals bounds the memory of the signals that wait, at 128 MiB. A signal for a member whose
	// poll is open does not wait, and is taken even past that, so that no game can stop another's.
	maxSignals = 1 << 16
)

// Notice is news of a game, for every directory that shares its store.
type Notice struct {
	Game Key `json:"game"`
	// Signals are from one member. Without any, the notice says that the record has changed.
	From    uint32   `json:"from,omitempty"`
	Signals []Signal `json:"signals,omitempty"`
}

// Mailboxes hold the latest signal from each member to each other until it is fetched, and wake the polls
// that wait. The zero value is ready. It is safe for concurrent use.
type Mailboxes struct {
	mu      sync.Mutex
	games   map[Key]*mailbox
	signals int
	sweptAt time.Time
}

// mailbox is one game's.
type mailbox struct {
	signals map[route]heldSignal
	polls   map[Key]*watcher // by the member's token
}

func (box *mailbox) isPolledBy(member uint32) bool {
	for _, w := range box.polls {
		if w.member == member {
			return true
		}
	}
	return false
}

// watcher is one poll.
type watcher struct {
	game, token Key
	member      uint32        // zero until its first take; guarded by the Mailboxes' mutex
	news        chan struct{} // has a value if there may be a signal, or a change
	changed     atomic.Bool   // the record has, since the poll last read it
	replaced    chan struct{} // closed when the member polls again
}

type route struct{ from, to uint32 }

type heldSignal struct {
	data    []byte
	arrived time.Time
}

func (m *Mailboxes) open(game Key) *mailbox {
	if m.games == nil {
		m.games = map[Key]*mailbox{}
	}
	if m.games[game] == nil {
		m.games[game] = &mailbox{signals: map[route]heldSignal{}, polls: map[Key]*watcher{}}
	}
	return m.games[game]
}

func (m *Mailboxes) closeIfUnused(game Key) {
	if box := m.games[game]; len(box.polls) == 0 && len(box.signals) == 0 {
		delete(m.games, game)
	}
}

// Deliver takes in a notice.
func (m *Mailboxes) Deliver(now time.Time, n Notice) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep(now)
	box := m.open(n.Game)
	m.signals -= len(box.signals)
	for _, s := range n.Signals {
		_, replaces := box.signals[route{n.From, s.Member}]
		if replaces || m.signals+len(box.signals) < maxSignals || box.isPolledBy(s.Member) {
			box.signals[route{n.From, s.Member}] = heldSignal{s.Data, now}
		}
	}
	m.signals += len(box.signals)
	for _, w := range box.polls {
		if len(n.Signals) == 0 {
			w.changed.Store(true)
		} else if !slices.ContainsFunc(n.Signals, func(s Signal) bool { return s.Member == w.member }) {
			continue
		}
		select {
		case w.news <- struct{}{}:
		default:
		}
	}
	m.closeIfUnused(n.Game)
}

func (m *Mailboxes) sweep(now time.Time) {
	if now.Sub(m.sweptAt) < signalLife {
		return
	}
	m.sweptAt, m.signals = now, 0
	for game, box := range m.games {
		maps.DeleteFunc(box.signals, func(_ route, s heldSignal) bool { return now.Sub(s.arrived) > signalLife })
		m.signals += len(box.signals)
		m.closeIfUnused(game)
	}
}

// watch begins a poll, in place of any that its member has open. Call unwatch afterwards.
func (m *Mailboxes) watch(game, token Key) *watcher {
	m.mu.Lock()
	defer m.mu.Unlock()
	box, w := m.open(game), &watcher{game: game, token: token, news: make(chan struct{}, 1), replaced: make(chan struct{})}
	if old := box.polls[token]; old != nil {
		close(old.replaced)
	}
	box.polls[token] = w
	return w
}

func (m *Mailboxes) unwatch(w *watcher) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if box := m.open(w.game); box.polls[w.token] == w {
		delete(box.polls, w.token)
	}
	m.closeIfUnused(w.game)
}

// take removes and returns the signals that a game's members have sent to the one that polls.
func (m *Mailboxes) take(w *watcher, g *Game, to uint32) (signals []Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.member = to
	box := m.open(g.ID)
	for _, from := range g.Members {
		if s, ok := box.signals[route{from.ID, to}]; ok {
			signals = append(signals, Signal{from.ID, s.data})
			delete(box.signals, route{from.ID, to})
		}
	}
	m.signals -= len(signals)
	m.closeIfUnused(g.ID)
	return signals
}
