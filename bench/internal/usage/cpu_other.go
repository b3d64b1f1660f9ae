//go:build !unix

package usage

import "time"

// CPU is zero where there is no getrusage.
func CPU() time.Duration { return 0 }
