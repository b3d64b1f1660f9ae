package node

import (
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/transport"
)

// A client gives up for good if its server shuts down under it, and a redirect may name the only
// server that it can still find. So a drain waits for each client that is on its way in, and sends it on.
//
//	the client is   from when                        until when             the drain waits at most
//	invited         a pass is registered for it      it presents the pass   clientWait
//	admitted        its credential is accepted       its hello has come     clientWait
//	being routed    its hello has come               it has joined a room, or has been redirected or refused

const clientWait = 2 * time.Second

var (
	errBadPass = fmt.Errorf("%w: the one-time pass for changing servers has been used, or has expired", transport.ErrDenied)
	// errServerLeaving is a timeout, so that the client tries another server.
	errServerLeaving = fmt.Errorf("%w: this server is leaving the cluster", transport.ErrTimeout)
)

// pass admits one client that another server has redirected here.
type pass struct {
	identity    string
	stopWaiting func() // may be called more than once
}

// waitForClient makes a drain wait until the function that it returns is called, or clientWait has passed.
// In the second case expired is called.
func (n *Node) waitForClient(expired func()) (stop func()) {
	finished, waiting := n.errand(), true
	var cancel func()
	stop = func() {
		if waiting {
			waiting = false
			cancel()
			finished()
		}
	}
	cancel = n.loop.After(clientWait, func() {
		expired()
		stop()
	})
	return stop
}

func (n *Node) addPass(hash session.Hash, identity string) {
	if known := n.passes[hash]; known != nil { // the request has been repeated
		known.identity = identity
		return
	}
	n.passes[hash] = &pass{identity, n.waitForClient(func() {})}
	n.loop.After(session.Wait, func() { delete(n.passes, hash) })
}

// redeem uses a pass up, and admits its holder.
func (n *Node) redeem(hash session.Hash) (identity string, err error) {
	p := n.passes[hash]
	switch {
	case p == nil:
		return "", errBadPass
	case n.state >= leaving:
		return "", errServerLeaving
	}
	delete(n.passes, hash)
	n.expectHello()
	p.stopWaiting()
	return p.identity, nil
}

// admit lets in a client whose credential is good, unless the server has given up all of its rooms.
// Otherwise new clients could keep a drain from ever ending.
func (n *Node) admit() error {
	if n.state >= draining && len(n.rooms) == 0 {
		return errServerLeaving
	}
	n.expectHello()
	return nil
}

func (n *Node) expectHello() { n.unrouted = append(n.unrouted, n.waitForClient(n.helloEnded)) }

// helloEnded counts the oldest expected hello as come, or given up on. Only their number matters.
func (n *Node) helloEnded() {
	if len(n.unrouted) > 0 {
		stopWaiting := n.unrouted[0]
		n.unrouted = n.unrouted[1:]
		stopWaiting()
	}
}
