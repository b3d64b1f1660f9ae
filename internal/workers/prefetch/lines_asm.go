//go:build amd64 || arm64

package prefetch

// lines prefetches from one pointer up to extra bytes past another, or 4 KB if that is less.
//
//go:noescape
func lines(first, last any, extra int)
