//go:build unix

package disk

import (
	"errors"

	"golang.org/x/sys/unix"
)

// HasExecutableBit reports whether this system marks files as executable.
const HasExecutableBit = true

// ErrFull is this system's error for a full disk.
const ErrFull = unix.ENOSPC

// IsFull reports whether an error means that there is no more room on the disk.
func IsFull(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, unix.EDQUOT)
}

// SyncFolder makes the names in a folder durable.
func (d Dir) SyncFolder(name string) error {
	f, err := d.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // Some network file systems cannot sync a folder.
	}
	return err
}

func tryLock(f File) (bool, error) {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return err == nil, err
}

func hasOneLink(f File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(f.Fd()), &stat) == nil && stat.Nlink == 1
}
