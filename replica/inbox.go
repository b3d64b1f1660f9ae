package replica

import (
	"sync"

	"github.com/reckon/reckon/internal/world"
	"github.com/reckon/reckon/transport"
)

// maxJobs is how many functions may wait for a room's next Receive.
const maxJobs = 1 << 16

// inbox is how other goroutines reach a room.
type inbox struct {
	sessions map[*session]bool // those that belong to the room; guarded by Rooms.mu

	mu       sync.Mutex
	arrivals []arrival
	jobs     []func()
}

// arrival is a player, some entities, or a player with entities, coming into a room.
type arrival struct {
	session  *session
	resumes  bool
	data     any
	entities []world.Record
	owned    []bool // by entity
}

// Do has f called on the Manager's goroutine, at the start of its next Receive, in the order of
// the calls. It is safe from any goroutine and does not wait. It fails with transport.ErrShutdown
// once the Manager is closed, and with transport.ErrQueueFull while 65,536 functions are waiting.
func (m *Manager) Do(f func()) error {
	m.inbox.mu.Lock()
	defer m.inbox.mu.Unlock()
	switch {
	case m.closed.Load():
		return transport.ErrShutdown
	case len(m.inbox.jobs) >= maxJobs:
		return transport.ErrQueueFull
	}
	m.inbox.jobs = append(m.inbox.jobs, f)
	return nil
}

// postLocked hands an arrival to an open room, and makes its session that room's.
func (r *Rooms) postLocked(m *Manager, a arrival) {
	if s := a.session; s != nil && s.room != m {
		if s.room != nil {
			delete(s.room.inbox.sessions, s)
		}
		if m.inbox.sessions == nil {
			m.inbox.sessions = map[*session]bool{}
		}
		s.room, m.inbox.sessions[s] = m, true
	}
	m.inbox.mu.Lock()
	defer m.inbox.mu.Unlock()
	m.inbox.arrivals = append(m.inbox.arrivals, a)
}

func (in *inbox) take() (arrivals []arrival, jobs []func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	arrivals, jobs, in.arrivals, in.jobs = in.arrivals, in.jobs, nil, nil
	return arrivals, jobs
}
