//go:build linux || darwin || freebsd

package disk

import "golang.org/x/sys/unix"

func (r root) FreeSpace() (int64, bool) {
	var stat unix.Statfs_t
	// Some FUSE and network file systems report no blocks at all, and others a boundless number.
	if unix.Statfs(r.Name(), &stat) != nil || stat.Blocks == 0 {
		return 0, false
	}
	free := float64(stat.Bavail) * float64(stat.Bsize)
	return int64(max(0, min(free, 1<<62))), true
}
