// Package patch installs and updates a game's files from any static web server.
//
// The developer uses a [Publisher] to turn the game's folder into a repository, which is a folder to put on
// the web server. A repository holds the files as compressed chunks, and is signed with The Update Framework
// (TUF).
//
// The player's launcher calls [Apply]. That checks the signatures, and downloads only the chunks that the
// player lacks. It changes the game's files only once all of the new ones are ready.
//
//	result, err := patch.Apply(ctx, url, dir, patch.Config{Trust: rootJSON})
//
// [Installed] tells a launcher whether the game may be started. The command "reckon patch" does the same
// jobs, and docs/patch.md is the manual.
package patch

import (
	"errors"
	"sync"
	"time"

	"github.com/reckon/reckon/patch/internal/disk"
)

// Test for these errors with [errors.Is].
var (
	// ErrUntrusted means that a download was altered or cut short, or was not signed with the trusted keys.
	ErrUntrusted = errors.New("the download is not what the publisher signed")
	// ErrExpired means that the repository's signatures have expired, or that this computer's clock is
	// ahead.
	ErrExpired = errors.New("the repository's signatures have expired")
	// ErrRollback means that the server offers something older than this install has already seen.
	ErrRollback = errors.New("the repository has been rolled back")
	// ErrIncomplete means that a folder does not hold a complete release. Call [Apply] to complete it.
	ErrIncomplete = errors.New("the install is incomplete")
)

// parallel is how many files are worked on at once, and how many chunks.
const parallel = 16

// Stage is one part of the work. Its value is a word that can be shown to the user.
type Stage string

// The stages of [Apply] and of a [Publisher]. A stage that has nothing to do may be skipped.
const (
	Waiting     Stage = "waiting"     // waiting for another run to finish with the folder
	Checking    Stage = "checking"    // checking the installed files
	Searching   Stage = "searching"   // searching the installed files for chunks to reuse
	Downloading Stage = "downloading" // downloading chunks, and putting the new files together
	Installing  Stage = "installing"  // moving the new files into their places
	Publishing  Stage = "publishing"  // adding the game's files to the repository
)

// Progress says how far the current stage has come. Done and Total count the bytes of the game's files,
// whether those are downloaded or reused. Total is zero if the stage's progress cannot be measured.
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
