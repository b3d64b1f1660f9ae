// Package patch brings a game's folder up to date from any static web server.
//
// A [Publisher] turns the game's folder into a repository of compressed chunks, and signs it with
// The Update Framework (TUF). [Apply] checks the signatures, downloads the chunks that the player
// lacks, and changes the game's files only once all of the new ones are ready. [Installed] tells a
// launcher whether the game may be started.
//
// The manual is docs/patch.md.
package patch

import (
	"errors"
	"sync"
	"time"

	"github.com/reckon/reckon/patch/internal/disk"
)

// Test for these errors with [errors.Is].
var (
	// ErrUntrusted means that a download was changed or cut, or was not signed with the trusted keys.
	ErrUntrusted = errors.New("the download is not what the publisher signed")
	// ErrExpired means that the repository's signatures have run out, or that this computer's clock is ahead.
	ErrExpired = errors.New("the repository's signatures have expired")
	// ErrRollback means that the server offers something older than this install has already seen.
	ErrRollback = errors.New("the repository has been rolled back")
	// ErrIncomplete means that a folder does not hold one whole release. [Apply] completes it.
	ErrIncomplete = errors.New("the install is incomplete")
)

// parallel is how many files are worked on at once, and how many chunks.
const parallel = 16

// Stage is a part of the work. Its value is a word that can be shown to the user.
type Stage string

// The stages of [Apply] and of a [Publisher]. Those with nothing to do may be left out.
const (
	Waiting     Stage = "waiting"     // for another run to finish with the folder
	Checking    Stage = "checking"    // the installed files
	Searching   Stage = "searching"   // the installed files for chunks to reuse
	Downloading Stage = "downloading" // and putting the new files together
	Installing  Stage = "installing"  // the new files in their places
	Publishing  Stage = "publishing"  // the game's files
)

// Progress says how far a stage has come. Done and Total count the bytes of files, whether they are
// downloaded or reused. Total is zero in a stage that has no measure.
type Progress struct {
	Stage       Stage
	Done, Total int64
}

// meter reports progress, one call at a time.
type meter struct {
	report func(Progress)
	mu     sync.Mutex
	now    Progress
}

func (m *meter) begin(stage Stage, total int64) {
	m.mu.Lock()
	m.now = Progress{Stage: stage, Total: total}
	m.mu.Unlock()
	m.add(0)
}

func (m *meter) waiting() { m.begin(Waiting, 0) }

func (m *meter) add(n int64) {
	if m.report == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now.Done = min(m.now.Done+n, m.now.Total) // A file can grow while it is read.
	m.report(m.now)
}

// system lets tests replace the clock and the disk. Its zero value is the real ones.
type system struct {
	clock func() time.Time
	wrap  func(disk.FS) disk.FS
}

func (s system) now() time.Time {
	if s.clock != nil {
		return s.clock()
	}
	return time.Now()
}

func (s system) open(name string) (disk.Dir, error) {
	dir, err := disk.Open(name)
	if err == nil && s.wrap != nil {
		dir.FS = s.wrap(dir.FS)
	}
	return dir, err
}
