package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reckon/reckon/patch/internal/chunk"
	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// What an install keeps about itself.
const (
	statePath = manifest.StateFolder + "/state.json"
	// backupPath has a second copy of the state, so that damage to one does not undo rollback protection.
	backupPath = manifest.StateFolder + "/state.backup.json"
	lockPath   = manifest.StateFolder + "/lock"
	// manifestsPath has the manifest of every release that may have put a file in the folder, named
	// by its hash. There is more than one only while an update is unfinished.
	manifestsPath = manifest.StateFolder + "/manifests"
	// stagingPath has the new files until all are ready.
	stagingPath = manifest.StateFolder + "/staging"
	// keptPath has a numbered folder for each run that moved something of the player's out of the way.
	keptPath = manifest.StateFolder + "/kept"
	// changedPath is the same for files of the installed release that were changed or damaged.
	changedPath = manifest.StateFolder + "/changed"

	stateFormat = 1
	maxState    = 2 << 20
)

// state is the content of state.json.
type state struct {
	Format int `json:"format"`
	// Release is the release that the folder holds. It is zero before the first install ends, from
	// the start of a commit to its end, and from the finding of damage to its repair.
	Release int64 `json:"release"`
	// Manifest is that of the last release that was whole.
	Manifest chunk.Content `json:"manifest,omitzero"`
	// Reported is the number of the last folder in keptPath or changedPath that the caller has been told of.
	Reported int   `json:"reported,omitzero"`
	Trust    trust `json:"trust"`
}

// storedState adds a checksum, since damage that leaves valid JSON must be noticed too.
type storedState struct {
	state
	Checksum chunk.Hash `json:"checksum"`
}

// loadState returns the state, and whether both of its copies are intact. If neither is, it returns
// the state of a new install, so that Apply repairs the folder.
func loadState(dir disk.Dir) (s state, intact bool, err error) {
	s, err = readState(dir, statePath)
	if err != nil {
		return s, false, err
	}
	backup, err := readState(dir, backupPath)
	if s == (state{}) {
		// The backup may be a step ahead or behind, so it cannot say that the folder is whole.
		backup.Format, backup.Release = stateFormat, 0
		return backup, false, err
	}
	return s, s == backup, err
}

// readState returns the zero state for a file that is missing or damaged.
func readState(dir disk.Dir, name string) (state, error) {
	data, err := dir.ReadFile(name, maxState)
	if err != nil && !isAbsent(err) {
		return state{}, err
	}
	return parseState(data)
}

func parseState(data []byte) (state, error) {
	var stored storedState
	err := json.Unmarshal(data, &stored)
	if stored.Format > stateFormat {
		return state{}, fmt.Errorf("%s: %w", statePath, manifest.ErrFormat)
	}
	if err != nil || stored.Checksum != stored.sum() || stored.Manifest.Check() != nil {
		return state{}, nil
	}
	return stored.state, nil
}

func (s state) sum() chunk.Hash {
	data, _ := json.Marshal(s) // None of its types can fail.
	return chunk.Sum(data)
}

func (s state) encode() []byte {
	data, _ := json.MarshalIndent(storedState{s, s.sum()}, "", "\t") // None of its types can fail.
	return append(data, '\n')
}

func (s state) save(dir disk.Dir) error {
	data := s.encode()
	if err := dir.Replace(backupPath, data, 0o666); err != nil {
		return err
	}
	return dir.WriteFile(statePath, data, 0o666)
}

func manifestPath(hash chunk.Hash) string { return manifestsPath + "/" + hash.String() }

// loadManifest returns an error that wraps [fs.ErrNotExist] if the file is missing or damaged.
func loadManifest(dir disk.Dir, name string, hash chunk.Hash) ([]manifest.Entry, error) {
	data, err := dir.ReadFile(name, manifest.MaxSize)
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	if err != nil || chunk.Sum(data) != hash {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	entries, err := manifest.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("the release's list of files: %w", err)
	}
	return entries, nil
}

// loadShipped returns the entries of every release that may have put a file in the folder, by the
// hash of its manifest.
func loadShipped(dir disk.Dir) (map[chunk.Hash][]manifest.Entry, error) {
	names, err := dir.List(manifestsPath)
	if err != nil {
		return nil, err
	}
	shipped := map[chunk.Hash][]manifest.Entry{}
	for _, name := range names {
		var hash chunk.Hash
		if hash.UnmarshalText([]byte(name)) != nil {
			continue
		}
		entries, err := loadManifest(dir, manifestPath(hash), hash)
		if err == nil {
			shipped[hash] = entries
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return shipped, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, disk.ErrUnfit)
}
