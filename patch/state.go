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
	lockPath  = manifest.StateFolder + "/lock"
	// manifestsPath has the manifest of every release that may have put a file in the folder, named
	// by its hash. There is more than one only while an update is unfinished.
	manifestsPath = manifest.StateFolder + "/manifests"
	// stagingPath has the new files until all are ready.
	stagingPath = manifest.StateFolder + "/staging"
	// keptPath has a numbered folder for each run that moved something of the player's out of the way.
	keptPath = manifest.StateFolder + "/kept"

	stateFormat = 1
	maxState    = 2 << 20
)

// state is the content of state.json.
//
//	Release   Meaning                                          Left by
//	0         Nothing is installed, or it may be a mixture.    the end of a commit
//	above 0   The folder holds that release.                   the start of a commit, or finding damage
type state struct {
	Format   int        `json:"format"`
	Release  int64      `json:"release"`
	Manifest chunk.Hash `json:"manifest,omitzero"`
	// Reported is the number of the last folder in keptPath that the caller has been told of.
	Reported int   `json:"reported,omitzero"`
	Trust    trust `json:"trust"`
}

// loadState takes a missing or damaged file for that of a new install, so that Apply repairs it.
func loadState(dir disk.Dir) (state, error) {
	data, err := dir.ReadFile(statePath, maxState)
	if err != nil && !isAbsent(err) {
		return state{}, err
	}
	return parseState(data)
}

func parseState(data []byte) (state, error) {
	var s state
	err := json.Unmarshal(data, &s)
	if s.Format > stateFormat {
		return state{}, fmt.Errorf("%s: %w", statePath, manifest.ErrFormat)
	}
	if err != nil || s.Format < 1 || s.Release < 0 || s.Reported < 0 {
		return state{Format: stateFormat}, nil
	}
	return s, nil
}

func (s state) save(dir disk.Dir) error {
	data, err := json.MarshalIndent(s, "", "\t")
	if err != nil {
		return err
	}
	return dir.WriteFile(statePath, append(data, '\n'), 0o666)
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

// loadShipped returns the entries of every release that may have put a file in the folder.
func loadShipped(dir disk.Dir) ([]manifest.Entry, error) {
	names, err := dir.List(manifestsPath)
	if err != nil {
		return nil, err
	}
	var shipped []manifest.Entry
	for _, name := range names {
		var hash chunk.Hash
		if hash.UnmarshalText([]byte(name)) != nil {
			continue
		}
		entries, err := loadManifest(dir, manifestPath(hash), hash)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		shipped = append(shipped, entries...)
	}
	return shipped, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, disk.ErrUnfit)
}
