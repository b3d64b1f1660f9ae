package server

import "github.com/reckon/reckon/internal/workers/prefetch"

// upcoming is the peers that are served after the present one.
//
// A peer's memory is reached through a chain of pointers, and has left the processor's cache since its last tick.
// While one peer is served, each of the next few is prefetched one link further. For sending that is done in
// several parts, since a processor has only so many loads under way.
//
// The session and the connection of a peer that has left are not read, since another room may have them by now.
type upcoming []*Peer

var sizeToSend, sizeToReceive = prefetch.SizeBefore[Peer]("inputs"), prefetch.SizeBefore[Peer]("lastInput")

func (u upcoming) prefetchPeer() {
	if len(u) > 3 {
		prefetch.Bytes(u[3], sizeToSend)
	}
	if len(u) > 0 {
		u[0].feed.PrefetchSlots()
	}
}

func (u upcoming) prefetchFeed() {
	if len(u) > 2 && !u[2].left {
		u[2].feed.PrefetchFields()
		u[2].session.PrefetchToSend()
	}
}

func (u upcoming) prefetchTables() {
	if len(u) > 1 {
		u[1].feed.PrefetchTables()
	}
}

func (u upcoming) prefetchConns() {
	if len(u) > 1 {
		u[1].prefetchConn(false)
	}
	if len(u) > 0 {
		u[0].prefetchConn(true)
	}
}

func (u upcoming) prefetchToReceive() {
	if len(u) > 5 {
		prefetch.Bytes(u[5], sizeToReceive)
	}
	if len(u) > 3 && !u[3].left {
		u[3].session.PrefetchToReceive()
		u[3].prefetchNotices(false)
	}
	if len(u) > 1 {
		u[1].prefetchNotices(true)
	}
}

func (p *Peer) prefetchNotices(near bool) {
	p.prefetchConn(near)
	if p.feed != nil {
		p.feed.PrefetchNotices(near)
	}
}

func (p *Peer) prefetchConn(near bool) {
	if conn, ok := p.link.Conn.(prefetch.Source); ok && !p.left {
		conn.Prefetch(near)
	}
}
