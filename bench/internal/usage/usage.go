// Package usage reads what this process has used.
package usage

import "runtime"

// Memory collects the garbage, and returns the bytes of heap and stacks that are left.
func Memory() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only sets pooled values aside
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
