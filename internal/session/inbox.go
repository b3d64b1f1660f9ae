package session

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// maxJobs is how many functions may wait for a room's next tick.
const maxJobs = 1 << 16

// Inbox is how other goroutines reach a room, which empties it at the start of each tick. It is all
// that this package knows of a room. It is safe for concurrent use.
type Inbox struct {
	name     string
	closed   atomic.Bool
	sessions map[*Session]bool // those that belong to the room; guarded by the Registry's mutex

	mu    sync.Mutex
	jobs  []Job
	joins []Arrival
}

// Job is something for a room to do: to take in an Arrival, to call a function, or both in that order.
type Job struct {
	Arrival *Arrival
	Do      func()
}

// Arrival is a player, some entities, or a player with entities, coming into a room.
type Arrival struct {
	Session  *Session // nil if only entities arrive
	Resumes  bool     // the player is in the room already, and has a new connection
	Data     any      // the game's Peer.Data
	Entities []world.Record
	Owned    []bool     // for each of Entities, whether the player owns it
	Reclaims []netid.ID // entities of the player's that are in the room already
}

// NewInbox returns the inbox of a new room.
func NewInbox(room string) *Inbox { return &Inbox{name: room, sessions: map[*Session]bool{}} }

// Closed reports whether the room has been closed or evacuated.
func (in *Inbox) Closed() bool { return in.closed.Load() }

// Do queues a function of the game's. It fails once the room is closed, and while too many wait.
func (in *Inbox) Do(f func()) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.Closed():
		return transport.ErrShutdown
	case len(in.jobs) >= maxJobs:
		return fmt.Errorf("%w: %d functions are waiting to be run by the room", transport.ErrQueueFull, maxJobs)
	}
	in.jobs = append(in.jobs, Job{Do: f})
	return nil
}

// Post queues a job, in order with those of Do. Unlike Do it cannot fail, since the job may hold
// entities that have already left another room.
func (in *Inbox) Post(job Job) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.jobs = append(in.jobs, job)
}

func (in *Inbox) postJoin(a Arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.joins = append(in.joins, a)
}

// Take empties the inbox. joins are the clients that have connected, to join or to resume. The room
// takes them in after the jobs.
func (in *Inbox) Take() (jobs []Job, joins []Arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	jobs, joins = in.jobs, in.joins
	in.jobs, in.joins = nil, nil
	return jobs, joins
}
