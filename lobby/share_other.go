//go:build !unix && !windows

package lobby

func sharePort(uintptr) error { return nil }
