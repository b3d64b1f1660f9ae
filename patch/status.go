package patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/reckon/reckon/patch/internal/disk"
)

// Installed returns the number of the release that is installed in a folder. It reads one small file, and
// needs no network.
//
// It fails with [ErrIncomplete] if nothing is installed, if an update was interrupted while it was changing
// the game's files, or if [Apply] found damage and has not repaired it yet.
func Installed(dir string) (int64, error) {
	d, s, err := openInstalled(dir)
	if err != nil {
		return 0, err
	}
	return s.Release, d.Close()
}

// Verify is like [Installed], but also reads every file of the release. It fails with [ErrIncomplete] if one
// is missing or has changed.
func Verify(ctx context.Context, dir string) (int64, error) {
	d, s, err := openInstalled(dir)
	if err != nil {
		return 0, err
	}
	defer d.Close()
	entries, err := loadManifest(d, manifestPath(s.Manifest.SHA256), s.Manifest.SHA256)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("%w: its list of files is missing or damaged", ErrIncomplete)
	} else if err != nil {
		return 0, err
	}
	found, err := takeSurvey(ctx, d, entries, nil, new(meter))
	if err != nil {
		return 0, err
	}
	switch wrong := found.wrong; len(wrong) {
	case 0:
		return s.Release, nil
	case 1:
		return 0, fmt.Errorf("%w: %q is missing or has changed", ErrIncomplete, wrong[0].Path)
	default:
		return 0, fmt.Errorf("%w: %q and %d more are missing or have changed", ErrIncomplete, wrong[0].Path, len(wrong)-1)
	}
}

func openInstalled(name string) (disk.Dir, state, error) {
	dir, err := disk.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return dir, state{}, fmt.Errorf("%w: there is no folder %q", ErrIncomplete, name)
	} else if err != nil {
		return dir, state{}, err
	}
	s, err := readState(dir, statePath)
	if err == nil && s.Release == 0 {
		err = fmt.Errorf("%w: nothing has been installed, or an update or a repair has not finished", ErrIncomplete)
	}
	if err != nil {
		dir.Close()
	}
	return dir, s, err
}
