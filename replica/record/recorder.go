// Package record writes down what a server or a client sees, and plays it back.
//
// A [Recorder] writes a file that describes itself, so it can be read without the game's types. A
// [Player] feeds it to an ordinary replica.Client, at any speed and with seeking. A file that a
// crash has cut short plays up to its last whole tick. docs/recordings.md is the manual.
package record

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	// maxBacklog is how many bytes may wait for the disk, each arrival counted as arrivalCost more.
	maxBacklog  = 64 << 20
	arrivalCost = 96
)

var errTwoSources = errors.New("a Recorder records one server or one client")

// Recorder writes one recording, of a server or of a client. It is safe for concurrent use.
//
// It writes on a goroutine of its own, so a slow disk never holds up the game. If the disk fails or
// falls 64 MiB behind, the recording ends there, and Err and Close say why.
type Recorder struct {
	mu             sync.Mutex
	queue          []arrival
	backlog        int
	server, client bool  // what it records
	welcome        *byte // where the data of a client's latest welcome was
	welcomedAt     time.Time
	closing        bool
	err            error

	wake chan struct{}
	done chan struct{}
}

// arrival is a state packet or a message, on its way to the file.
type arrival struct {
	entry
	at    time.Time
	clock time.Time // the server's, with a welcome
}

// Create starts a recording in a new file, which only its owner can read. It does not overwrite a
// file that holds anything.
func Create(path string) (*Recorder, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return nil, &fs.PathError{Op: "create recording", Path: path, Err: fs.ErrExist}
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create recording: %w", err)
	}
	return start(f, f.Close), nil
}

// NewRecorder starts a recording that goes to w, which Close leaves open.
func NewRecorder(w io.Writer) *Recorder { return start(w, func() error { return nil }) }

func start(to io.Writer, finish func() error) *Recorder {
	r := &Recorder{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.fail(errors.Join(r.drain(&writer{to: to}), finish()))
	}()
	return r
}

func (r *Recorder) drain(w *writer) error {
	if _, err := w.to.Write(header()); err != nil {
		return err
	}
	for {
		<-r.wake
		r.mu.Lock()
		batch, size, closing, failed := r.queue, r.backlog, r.closing, r.err != nil
		r.queue = nil
		r.mu.Unlock()

		if err := w.write(batch); err != nil || failed {
			return err
		}
		if closing {
			return w.end()
		}
		r.mu.Lock()
		r.backlog -= size
		r.mu.Unlock()
	}
}

// add queues all of the arrivals or none, and reports whether the recording goes on.
func (r *Recorder) add(arrivals ...arrival) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing || r.err != nil {
		return false
	}
	for i := range arrivals {
		r.backlog += len(arrivals[i].data) + arrivalCost
	}
	if r.backlog > maxBacklog {
		r.err = fmt.Errorf("recording stopped: writing fell %d MiB behind", maxBacklog>>20)
	} else {
		r.queue = append(r.queue, arrivals...)
	}
	r.wakeWriter()
	return r.err == nil
}

func (r *Recorder) wakeWriter() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Recorder) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("recording stopped: %w", err)
		r.wakeWriter()
	}
}

// Err returns why the recording has stopped early, or nil.
func (r *Recorder) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Close ends the recording, waits until all of it is written, and returns Err. The server or the
// client carries on.
func (r *Recorder) Close() error {
	r.mu.Lock()
	r.closing = true
	r.wakeWriter()
	r.mu.Unlock()
	<-r.done
	return r.Err()
}
