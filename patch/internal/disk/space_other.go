//go:build unix && !(linux || darwin || freebsd)

package disk

func (root) FreeSpace() (int64, bool) { return 0, false }
