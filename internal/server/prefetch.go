package server

import "github.com/reckon/reckon/internal/workers/prefetch"

// A peer's memory is reached through a chain of pointers, and has left the processor's cache since its last tick.
// While one peer is served, each of the next few is prefetched one link further.

// prefetchToSend is called in three parts, in between the steps of the first of the peers.
func prefetchToSend(peers []*Peer, part int) {
	switch part {
	case 0:
		if len(peers) > 4 {
			prefetch.Bytes(peers[4], peerToSend)
		}
		if len(peers) > 1 {
			peers[1].feed.PrefetchSlots()
		}
	case 1:
		if len(peers) > 3 {
			p := peers[3]
			p.feed.PrefetchFields()
			p.session.PrefetchToSend()
		}
	case 2:
		if len(peers) > 2 {
			peers[2].feed.PrefetchTables()
		}
	case 3:
		if len(peers) > 2 {
			peers[2].prefetchConn(false)
		}
		if len(peers) > 1 {
			peers[1].prefetchConn(true)
		}
	}
}

func prefetchToReceive(peers []*Peer) {
	if len(peers) > 6 {
		prefetch.Bytes(peers[6], peerToReceive)
	}
	if len(peers) > 4 {
		p := peers[4]
		p.session.PrefetchToReceive()
		p.prefetchConn(false)
		if p.feed != nil {
			p.feed.PrefetchNotices(false)
		}
	}
	if len(peers) > 2 {
		p := peers[2]
		p.prefetchConn(true)
		if p.feed != nil {
			p.feed.PrefetchNotices(true)
		}
	}
}

func (p *Peer) prefetchConn(near bool) {
	if conn, ok := p.link.Conn.(prefetch.Source); ok {
		conn.Prefetch(near)
	}
}

var peerToSend, peerToReceive = prefetch.SizeBefore[Peer]("inputs"), prefetch.SizeBefore[Peer]("lastInput")
