package udp

import "github.com/reckon/reckon/internal/workers/prefetch"

// With many connections, each has left the processor's cache by its next datagram, and waiting for
// memory is most of the protocol's cost. So the next few are prefetched while one is served.

var peerSize = prefetch.SizeBefore[peer]("exchange")

// prefetchToHandle prefetches the peers after the first, each one link further. Some may be nil.
func prefetchToHandle(peers []*peer) {
	if len(peers) > 3 && peers[3] != nil {
		prefetch.Bytes(peers[3], peerSize)
	}
	if len(peers) > 2 && peers[2] != nil {
		peers[2].session.PrefetchFields()
	}
	if len(peers) > 1 && peers[1] != nil && peers[1].mu.TryLock() {
		peers[1].session.PrefetchToHandle()
		peers[1].mu.Unlock()
	}
}

var _ prefetch.Source = (*peer)(nil)

func (p *peer) Prefetch(near bool) {
	if !near {
		prefetch.Bytes(p, peerSize)
		p.session.PrefetchFields()
	} else if p.mu.TryLock() {
		p.session.PrefetchToTick()
		p.mu.Unlock()
	}
}
