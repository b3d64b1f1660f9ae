package netsim

import (
	"container/heap"
	"net/netip"
	"time"
)

// event is a timer or a datagram on its way.
type event struct {
	at    time.Duration
	order uint64 // breaks ties, first come first served
	index int    // in the agenda, or -1

	call func() // a timer's

	from, to netip.AddrPort
	data     []byte
	inbound  bool // it has reached the receiver's link
}

// agenda holds events in order of time, and recycles datagrams.
type agenda struct {
	events eventHeap
	order  uint64
	spare  []*event
}

func (a *agenda) schedule(e *event, at time.Duration) {
	a.order++
	e.at, e.order = at, a.order
	if e.index >= 0 {
		heap.Fix(&a.events, e.index)
	} else {
		heap.Push(&a.events, e)
	}
}

func (a *agenda) cancel(e *event) {
	if e.index >= 0 {
		heap.Remove(&a.events, e.index)
	}
}

// next removes the earliest event, if it is due by the given time.
func (a *agenda) next(by time.Duration) *event {
	if len(a.events) == 0 || a.events[0].at > by {
		return nil
	}
	return heap.Pop(&a.events).(*event)
}

// post schedules a copy of a datagram.
func (a *agenda) post(at time.Duration, from, to netip.AddrPort, data []byte, inbound bool) {
	var e *event
	if n := len(a.spare); n > 0 {
		e, a.spare = a.spare[n-1], a.spare[:n-1]
	} else {
		e = &event{index: -1}
	}
	e.from, e.to, e.data, e.inbound = from, to, append(e.data[:0], data...), inbound
	a.schedule(e, at)
}

func (a *agenda) recycle(e *event) { a.spare = append(a.spare, e) }

type eventHeap []*event

func (h eventHeap) Len() int { return len(h) }

func (h eventHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h eventHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *eventHeap) Push(x any) {
	e := x.(*event)
	e.index = len(*h)
	*h = append(*h, e)
}

func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = nil
	*h, e.index = (*h)[:last], -1
	return e
}
