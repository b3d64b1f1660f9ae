// Package manifest reads and writes the list of what a release holds.
//
// A manifest is JSON Lines: a header with the format's version, then an entry for each folder, file
// and link, sorted by path.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/reckon/reckon/patch/internal/chunk"
)

const (
	format = 1

	// MaxSize is the greatest size of a manifest.
	MaxSize = 256 << 20
	// MaxEntries is the greatest number of entries.
	MaxEntries = 1_000_000
	// MaxTotal is the greatest size of all files together.
	MaxTotal = 4 << 40
)

// ErrFormat means that something was stored by a later version of the patcher.
var ErrFormat = errors.New("its format needs a newer version of this program")

// Kind says what an entry is.
type Kind string

// The kinds of entry.
const (
	Folder Kind = "folder"
	File   Kind = "file"
	Link   Kind = "link"
)

// Entry is a folder, a file or a symbolic link.
type Entry struct {
	// Path is relative to the game's folder, with forward slashes.
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
	chunk.Content
	Executable bool `json:"executable,omitzero"`
	// Target is where a link points.
	Target string `json:"target,omitzero"`
}

type header struct {
	Format int `json:"format"`
}

// Encode returns the manifest of entries that are sorted by path. It fails if Parse would.
func Encode(entries []Entry) ([]byte, error) {
	if err := Check(entries); err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	if err := encoder.Encode(header{format}); err != nil {
		return nil, err
	}
	for _, e := range entries {
		if err := encoder.Encode(e); err != nil {
			return nil, err
		}
		if out.Len() > MaxSize {
			return nil, errors.New("the list of files is over the limit of 256 MiB")
		}
	}
	return out.Bytes(), nil
}

// Parse returns a manifest's entries, and fails unless they are safe to install on any system.
func Parse(data []byte) ([]Entry, error) {
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h header
	if err := json.Unmarshal(first, &h); err != nil || h.Format < 1 {
		return nil, errors.New("it does not begin with the version of its format")
	}
	if h.Format > format {
		return nil, ErrFormat
	}
	var entries []Entry
	var c checker
	for line := range bytes.Lines(rest) {
		var e Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("line %d: %w", len(entries)+2, err)
		}
		if err := c.add(e); err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Check fails unless entries are sorted, within the limits, and safe to install on any system.
func Check(entries []Entry) error {
	var c checker
	for _, e := range entries {
		if err := c.add(e); err != nil {
			return err
		}
	}
	return nil
}

// checker compares each entry with those before it.
type checker struct {
	last    string
	total   int64
	folded  map[string]string
	folders map[string]bool
}

func (c *checker) add(e Entry) error {
	if c.folded == nil {
		c.folded, c.folders = map[string]string{}, map[string]bool{".": true}
	}
	if err := checkEntry(e); err != nil {
		return fmt.Errorf("%.200q: %w", e.Path, err)
	}
	folded := Fold(e.Path)
	twin, taken := c.folded[folded]
	c.total += e.Size
	switch {
	case e.Path <= c.last:
		return fmt.Errorf("%q is out of order, or is listed twice", e.Path)
	case taken:
		return fmt.Errorf("%+q and %+q differ only in letter case or Unicode form, so some systems cannot hold both", twin, e.Path)
	case !c.folders[path.Dir(e.Path)]:
		return fmt.Errorf("%q is not inside a folder of the release", e.Path)
	case len(c.folded) == MaxEntries:
		return fmt.Errorf("there are more than %d files and folders", MaxEntries)
	case c.total > MaxTotal:
		return errors.New("the files are over the limit of 4 TiB in all")
	}
	c.last, c.folded[folded] = e.Path, e.Path
	if e.Kind == Folder {
		c.folders[e.Path] = true
	}
	return nil
}

func checkEntry(e Entry) error {
	if err := checkPath(e.Path); err != nil {
		return err
	}
	switch e {
	case Entry{Path: e.Path, Kind: Folder}:
		return nil
	case Entry{Path: e.Path, Kind: File, Content: e.Content, Executable: e.Executable}:
		return e.Check()
	case Entry{Path: e.Path, Kind: Link, Target: e.Target}:
		return checkTarget(e.Path, e.Target)
	}
	return errors.New("it is not a regular file, a folder or a symbolic link")
}
