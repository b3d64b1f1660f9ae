package patch

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARealDiskCanFillUp(t *testing.T) {
	skipIfShort(t)
	if os.Getenv("RECKON_PATCH_NAMESPACE") == "" {
		// The test runs again in a mount namespace of its own, so that its disk vanishes with it.
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestARealDiskCanFillUp$")
		child.Env = append(os.Environ(), "RECKON_PATCH_NAMESPACE=1")
		child.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := child.CombinedOutput()
		if child.ProcessState == nil || child.ProcessState.ExitCode() == 77 {
			lacking(t, "this test needs to mount a tmpfs in a user namespace: "+err.Error())
		}
		require.NoError(t, err, "%s", out)
		return
	}

	small := t.TempDir()
	if syscall.Mount("tmpfs", small, "tmpfs", 0, "size=6m") != nil {
		os.Exit(77)
	}
	defer func() { require.NoError(t, syscall.Unmount(small, 0)) }()
	w := newWorld(t)
	w.dir = filepath.Join(small, "game")
	w.install(tree{"a": noise(1, 1<<20)})

	// Once there is room, the download goes on where it stopped, in the space that it had taken.
	game := tree{"a": noise(2, 4<<20)}
	w.publish(game)
	w.fillDiskWhileDownloading(small, 2<<20)
	require.ErrorIs(t, w.refuses("MB more"), syscall.ENOSPC)
	require.NoError(t, os.Remove(filepath.Join(small, "ballast")))
	require.Less(t, w.apply(game).Downloaded, int64(2<<20))

	// A release that cannot fit is refused before it is downloaded.
	w.publish(tree{"a": noise(3, 4<<20)})
	w.served.Store(0)
	require.ErrorIs(t, w.refuses("free 3 MB more"), syscall.ENOSPC)
	require.Less(t, w.served.Load(), int64(metadataBytes))

	// What was downloaded for one release does not keep out a later one.
	w.publish(tree{"a": noise(4, 3<<19)})
	w.fillDiskWhileDownloading(small, 1<<20)
	w.install(tree{"a": noise(5, 1<<19)})
}

// fillDiskWhileDownloading takes some room on a disk once Apply has found that there is enough.
func (w *world) fillDiskWhileDownloading(disk string, size int) {
	w.config.Progress = func(p Progress) {
		if p.Stage == Searching && p.Done == 0 {
			tree{"ballast": noise(0, size)}.write(w.t, disk)
		}
	}
	require.ErrorIs(w.t, w.refuses("the disk is full"), syscall.ENOSPC)
	require.FileExists(w.t, filepath.Join(disk, "ballast"))
	w.config.Progress = nil
}
