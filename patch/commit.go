package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/reckon/reckon/patch/internal/disk"
	"github.com/reckon/reckon/patch/internal/manifest"
)

// committer moves staged files into place. Each of its steps is one rename or removal, which the
// survey of a later run makes sense of, so it needs no journal.
type committer struct {
	dir    disk.Dir
	found  *survey
	wanted []manifest.Entry
	// installed has the entries of the last release that was whole.
	installed []manifest.Entry
	// number names this run's folders for what it moves out of the way.
	number           int
	written, removed int
}

func (c *committer) run() error {
	spelling := map[string]string{}
	for _, e := range c.wanted {
		spelling[manifest.Fold(e.Path)] = e.Path
	}
	for _, name := range slices.Backward(c.found.dropped) {
		if err := c.drop(name, spelling[manifest.Fold(name)]); err != nil {
			return fmt.Errorf("removing %q: %w", name, err)
		}
	}
	for _, e := range c.found.wrong {
		if err := c.place(e); err != nil {
			return fmt.Errorf("installing %q: %w", e.Path, err)
		}
	}
	// All folders are synced, since an interrupted run may have changed any of them.
	for _, e := range c.wanted {
		if e.Kind == manifest.Folder {
			if err := c.dir.SyncFolder(e.Path); err != nil {
				return err
			}
		}
	}
	return c.dir.SyncFolder(".")
}

// drop removes what only an earlier release had, unless the player has changed it or put something
// in it. respelled is a path of the new release that differs only in case or Unicode form, if any.
func (c *committer) drop(name, respelled string) error {
	it := c.found.items[name]
	if twin := c.found.items[respelled]; twin != nil && os.SameFile(it.info, twin.info) {
		// To this file system they are one name.
		if path.Base(name) == path.Base(respelled) {
			return nil
		}
		return c.dir.Rename(name, respelled)
	}
	info, err := c.dir.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir() && it.shipped:
		_, err := removeIfEmpty(c.dir, name)
		return err
	case it.disposable(info):
		c.removed++
		return c.dir.Remove(name)
	}
	return nil
}

func (c *committer) place(e manifest.Entry) error {
	if err := c.makeWay(e); err != nil {
		return err
	}
	if e.Kind == manifest.Folder {
		return c.dir.MakeFolder(e.Path)
	}
	c.written++
	return c.dir.Rename(stagedPath(e), e.Path)
}

// makeWay clears an entry's path, unless what is there can stay or can be renamed over.
func (c *committer) makeWay(e manifest.Entry) error {
	info, err := c.dir.Lstat(e.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir() && e.Kind == manifest.Folder:
		return nil
	case info.IsDir():
		if removed, err := removeIfEmpty(c.dir, e.Path); removed || err != nil {
			return err
		}
	case c.found.items[e.Path].disposable(info):
		if e.Kind == manifest.Folder {
			c.removed++
			return c.dir.Remove(e.Path)
		}
		return nil
	}
	folder := keptPath
	if info.Mode().IsRegular() && hasFile(c.installed, e.Path) {
		folder = changedPath
	}
	return moveAside(c.dir, e.Path, fmt.Sprintf("%s/%d/%s", folder, c.number, e.Path))
}

// hasFile reports whether the entries of a manifest have a file at a path.
func hasFile(entries []manifest.Entry, name string) bool {
	i, ok := slices.BinarySearchFunc(entries, name, func(e manifest.Entry, name string) int { return strings.Compare(e.Path, name) })
	return ok && entries[i].Kind == manifest.File
}

func removeIfEmpty(dir disk.Dir, folder string) (bool, error) {
	names, err := dir.List(folder)
	if err != nil || len(names) > 0 {
		return false, err
	}
	return true, dir.Remove(folder)
}
