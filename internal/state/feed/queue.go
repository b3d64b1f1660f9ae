package feed

import "github.com/reckon/reckon/internal/workers/prefetch"

// queue is a first-in, first-out list that reuses its memory.
type queue[T any] struct {
	all  []T
	head int
}

func (q *queue[T]) items() []T { return q.all[q.head:] }

func (q *queue[T]) len() int { return len(q.all) - q.head }

// push adds items. That may move those that are there.
func (q *queue[T]) push(items ...T) {
	if len(q.all)+len(items) > cap(q.all) && 4*q.head >= len(q.all) {
		q.all, q.head = q.all[:copy(q.all, q.items())], 0
	}
	q.all = append(q.all, items...)
}

func (q *queue[T]) drop(n int) {
	q.head += n
	if q.head == len(q.all) {
		q.all, q.head = q.all[:0], 0
	}
}

// prefetch prefetches the items, and the room for so many more.
func (q *queue[T]) prefetch(more int) { prefetch.Slice(q.all[q.head:min(len(q.all)+more, cap(q.all))]) }
