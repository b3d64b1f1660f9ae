package traverse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pion/stun/v4"
)

const (
	// A session that is quiet sends to its own relayed address. That keeps the NAT's mapping, and shows
	// when the server has forgotten the allocation.
	keeperInterval = 250 * time.Millisecond
	echoAfter      = time.Second
	missedEchoes   = 6

	// A session that works is replaced before the server's limits on its age and its channels.
	renewAfter     = time.Hour
	renewAddresses = 64

	// replacedLife is how long a replaced allocation is kept for members to learn of the new one.
	replacedLife = 30 * time.Second
	lingerLimit  = time.Minute

	unreachablePause = 500 * time.Millisecond
	refusedPause     = 5 * time.Second
	renewalPause     = 30 * time.Second
)

// keeper keeps an allocation on one TURN server. It makes a new session when the last fails or grows old,
// and gives up the old one only when the new one works.
type keeper struct {
	node *Node
	stop context.CancelFunc

	mu       sync.Mutex
	server   server
	current  *allocation // nil until the first session
	replaced *allocation
	err      error     // why current does not work
	end      time.Time // set once the server is no longer listed

	// These belong to the goroutine.
	retry      time.Time
	refused    string // the user name with which the last try was refused
	replacedAt time.Time
}

func startKeeper(n *Node, s server) *keeper {
	ctx, stop := context.WithCancel(n.relaying)
	k := &keeper{node: n, stop: stop, server: s, err: fmt.Errorf("%w: %s has yet to answer", ErrRelayUnreachable, s.turn[0].Host)}
	n.running.Go(func() { k.run(ctx) })
	return k
}

// update takes new credentials, and reports whether they are for this keeper's server.
func (k *keeper) update(s server) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	same := slices.Equal(s.turn, k.server.turn)
	if same {
		k.server, k.end = s, time.Time{}
	}
	return same
}

// linger lets the keeper of a server that is no longer listed go on for a while. It returns false once
// that is over.
func (k *keeper) linger() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.end.IsZero() {
		k.end = time.Now().Add(lingerLimit)
	}
	return time.Now().Before(k.end)
}

func (k *keeper) state() (current, replaced *allocation, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.current, k.replaced, k.err
}

func (k *keeper) run(ctx context.Context) {
	ticker := time.NewTicker(keeperInterval)
	defer ticker.Stop()
	for {
		k.step(ctx, time.Now())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			for _, a := range []*allocation{k.current, k.replaced} {
				if a != nil {
					a.session.Load().close()
				}
			}
			return
		}
	}
}

func (k *keeper) step(ctx context.Context, now time.Time) {
	if k.replaced != nil && now.Sub(k.replacedAt) > replacedLife {
		k.install(k.current, nil)
	}
	var old *session
	if k.current != nil {
		old = k.current.session.Load()
	}
	works := old != nil && old.works()
	k.mu.Lock()
	server := k.server
	if works {
		k.err = nil
	} else if k.err == nil {
		k.err = fmt.Errorf("%w: %s has stopped answering", ErrRelayUnreachable, server.turn[0].Host)
		k.retry = now
	}
	k.mu.Unlock()

	urls := server.turn
	switch {
	case now.Before(k.retry) && (k.refused == "" || k.refused == server.username):
		return
	case !works, old.addresses() > renewAddresses, now.Sub(old.opened) > renewAfter && old.username != server.username:
	case old.overTCP && urls[0].Proto == stun.ProtoTypeUDP:
		urls = urls[:1] // UDP may have failed only for a while
	default:
		return
	}
	err := k.connect(ctx, server, urls)
	pause := renewalPause
	k.refused = ""
	if err != nil && !works {
		pause = unreachablePause
		if !errors.Is(err, ErrRelayUnreachable) {
			pause, k.refused = refusedPause, server.username
		}
		k.mu.Lock()
		k.err = err
		k.mu.Unlock()
	}
	k.retry = time.Now().Add(pause)
}

// connect tries each URL over IPv4 and IPv6, until the server answers.
func (k *keeper) connect(ctx context.Context, server server, urls []stun.URI) (err error) {
	for _, url := range urls {
		networks := []string{"udp4", "udp6"}
		if url.Proto == stun.ProtoTypeTCP {
			networks = []string{"tcp"} // for which the dialer tries both
		}
		for _, network := range networks {
			failure := k.open(ctx, server, url, network)
			if !errors.Is(failure, ErrRelayUnreachable) {
				return failure
			}
			if err == nil {
				err = failure
			}
		}
	}
	return err
}

func (k *keeper) open(ctx context.Context, server server, url stun.URI, network string) error {
	s, err := openSession(ctx, k.node, server, url, network)
	if err != nil {
		return err
	}
	a := k.current
	if a == nil || a.addr != s.addr {
		a = newAllocation(k.node, s.addr)
	}
	if err := s.start(ctx, a.receive); err != nil {
		s.close()
		return fmt.Errorf("%w: %s does not forward between its own addresses", err, url.Host)
	}
	if old := a.session.Swap(s); old != nil {
		k.node.running.Go(func() { old.closeAfter(ctx, time.Second) }) // what it has sent may be on the way
	} else {
		k.replacedAt = time.Now()
		k.install(a, k.current)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.err = nil
	return nil
}

// install sets the allocations that peers see, and closes the one that had been replaced.
func (k *keeper) install(current, replaced *allocation) {
	if k.replaced != nil {
		k.replaced.session.Load().close()
	}
	k.mu.Lock()
	k.current, k.replaced = current, replaced
	k.mu.Unlock()
	k.node.wakePeers()
}
