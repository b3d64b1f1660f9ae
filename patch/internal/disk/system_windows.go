package disk

import (
	"errors"

	"golang.org/x/sys/windows"
)

// HasExecutableBit reports whether this system marks files as executable.
const HasExecutableBit = false

// ErrFull is this system's error for a full disk.
const ErrFull = windows.ERROR_DISK_FULL

// IsFull reports whether an error means that there is no more room on the disk.
func IsFull(err error) bool {
	return errors.Is(err, ErrFull) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL)
}

func (r root) FreeSpace() (int64, bool) {
	name, err := windows.UTF16PtrFromString(r.Name() + `\`) // A network share's name needs the backslash.
	var free uint64
	if err != nil || windows.GetDiskFreeSpaceEx(name, &free, nil, nil) != nil {
		return 0, false
	}
	return int64(free), true
}

// SyncFolder does nothing, since Windows cannot sync a folder that is open for reading.
func (Dir) SyncFolder(string) error { return nil }

func tryLock(f File) (bool, error) {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func hasOneLink(f File) bool {
	var info windows.ByHandleFileInformation
	return windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info) == nil && info.NumberOfLinks == 1
}
