package patch

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/patch/internal/disk"
)

// A game may rewrite a shipped file on every start, so the copies in changedPath are limited.
const (
	recentCopies = 10
	maxOldCopy   = 64 << 20
)

// moveAside durably moves something that is in the release's way.
func moveAside(dir disk.Dir, from, to string) error {
	if err := dir.MakeFolder(path.Dir(to)); err != nil {
		return err
	}
	if err := dir.Rename(from, to); err != nil {
		return err
	}
	for folder := path.Dir(to); folder != "."; folder = path.Dir(folder) {
		if err := dir.SyncFolder(folder); err != nil {
			return err
		}
	}
	return nil
}

// listRuns returns the numbers of the folders in keptPath or changedPath, in order.
func listRuns(dir disk.Dir, folder string) ([]int, error) {
	names, err := dir.List(folder)
	var numbers []int
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// listKept returns what the runs whose numbers are above after moved out of the way, and the highest
// number that has been used.
func listKept(dir disk.Dir, after int) (kept []string, last int, err error) {
	visit := func(name string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrPermission) || err == nil && !info.IsDir() {
			kept = append(kept, name)
			return nil
		}
		return err
	}
	last = after
	for _, folder := range []string{keptPath, changedPath} {
		numbers, err := listRuns(dir, folder)
		if err != nil {
			return nil, 0, err
		}
		for _, number := range numbers {
			if number <= after {
				continue
			}
			last = max(last, number)
			if err := dir.Walk(path.Join(folder, strconv.Itoa(number)), visit); err != nil {
				return nil, 0, err
			}
		}
	}
	return kept, last, nil
}

// pruneChanged deletes old copies from changedPath. The newest copy of each file stays. So do its
// first copy and its recent ones, unless they are large.
func pruneChanged(dir disk.Dir) error {
	copies, err := listChanged(dir)
	if err != nil {
		return err
	}
	for _, files := range copies {
		for i, f := range files[:len(files)-1] {
			if f.size <= maxOldCopy && (i == 0 || i >= len(files)-recentCopies) {
				continue
			}
			if err := removeCopy(dir, f.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// listChanged returns the copies in changedPath, oldest first, by the path that they came from.
func listChanged(dir disk.Dir) (map[string][]localFile, error) {
	numbers, err := listRuns(dir, changedPath)
	if err != nil {
		return nil, err
	}
	copies := map[string][]localFile{}
	for _, number := range numbers {
		folder := path.Join(changedPath, strconv.Itoa(number))
		err := dir.Walk(folder, func(name string, info fs.FileInfo, err error) error {
			if err == nil && info.Mode().IsRegular() {
				origin := strings.TrimPrefix(name, folder)
				copies[origin] = append(copies[origin], localFile{name, info.Size()})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return copies, nil
}

// removeCopy removes a file from changedPath, and the folders that this leaves empty.
func removeCopy(dir disk.Dir, name string) error {
	if err := dir.Remove(name); err != nil {
		return err
	}
	// Remove fails for a folder that is not empty.
	for folder := path.Dir(name); folder != changedPath && dir.Remove(folder) == nil; {
		folder = path.Dir(folder)
	}
	return nil
}
