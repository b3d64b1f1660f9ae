//go:build unix

package usage

import (
	"syscall"
	"time"
)

// CPU returns the processor time that this process has used, on all of its threads.
func CPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
