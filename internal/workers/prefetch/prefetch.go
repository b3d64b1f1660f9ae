// Package prefetch asks the processor to load memory into its cache ahead of use.
//
// A server visits each of its entities and viewers once a tick, and by then they have left the cache. To wait
// for one cache line takes as long as a thousand instructions. A prefetch does not wait, and it has no effect
// on what a program does: it cannot fault, and it is no read that could race with a write.
package prefetch

import "reflect"

// Bytes prefetches so many bytes from a pointer on, up to 4 KB. Give it the pointer to a struct, not that to a
// field: to take a field's address checks the pointer by reading from it, which waits.
func Bytes(pointer any, count int) { lines(pointer, pointer, count-1) }

// Range prefetches from one pointer up to another, such as two fields of a struct.
func Range(first, last any) { lines(first, last, 0) }

// Line prefetches the cache line that a pointer points into.
func Line(pointer any) { lines(pointer, pointer, 0) }

// SizeBefore returns the bytes of a struct that come before one of its fields.
func SizeBefore[T any](field string) int {
	f, ok := reflect.TypeFor[T]().FieldByName(field)
	if !ok {
		panic("prefetch: no field " + field)
	}
	return int(f.Offset)
}

// Slice prefetches the elements of a slice.
func Slice[T any](s []T) {
	if len(s) > 0 {
		lines(&s[0], &s[len(s)-1], 0)
	}
}

// Tail prefetches the room for so many more elements at the end of a slice.
func Tail[T any](s []T, more int) { Slice(s[len(s):min(len(s)+more, cap(s))]) }

// Source is a value that knows which of its memory is about to be used. The caller must be allowed to read it.
type Source interface {
	// Prefetch is called twice. The first time, near is false, and it prefetches only its own fields. The
	// second time it can read those, and so prefetches what they point to.
	Prefetch(near bool)
}
