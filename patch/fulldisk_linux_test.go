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
	tree{"ballast": noise(0, 2<<20)}.write(t, small)
	game := tree{"a": noise(2, 4<<20)}
	w.publish(game)
	for range 2 {
		require.ErrorIs(t, w.refuses("the disk is full"), syscall.ENOSPC)
	}
	require.NoError(t, os.Remove(filepath.Join(small, "ballast")))
	require.Less(t, w.apply(game).Downloaded, int64(2<<20))

	// A release that can never fit does not keep out a later one that can.
	w.publish(tree{"a": noise(3, 8<<20)})
	require.ErrorIs(t, w.refuses("the disk is full"), syscall.ENOSPC)
	w.install(tree{"a": noise(4, 1<<20)})
}
