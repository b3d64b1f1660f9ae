// Package traverse finds paths between the members of a game that players host, through their NATs,
// and offers them as sockets for package udp.
//
// A member keeps one allocation on each TURN server, and reaches other members there from its relayed
// address to theirs. That works as soon as two members have exchanged signals. Meanwhile ICE looks
// for a direct route, which is preferred for as long as it answers. A member's address on the sockets
// is the same whichever route is in use.
//
// Nothing here authenticates or encrypts what the sockets carry. Package udp does that.
package traverse

import (
	"context"
	"crypto/fips140"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	pion "github.com/pion/transport/v5"

	"github.com/reckon/reckon/internal/transport/relay"
	"github.com/reckon/reckon/transport"
)

const (
	// MaxMembers is the size of the largest game.
	MaxMembers = 16

	// waitLimit leaves time to try a relay over UDP and then over TCP.
	waitLimit = 15 * time.Second

	// flushLimit is how long Close waits to write to a relay.
	flushLimit = 250 * time.Millisecond
)

// Why there is no path to a member. Test for them with errors.Is.
var (
	ErrNoAnswer         = errors.New("the other player did not answer")
	ErrNoPath           = errors.New("no path to the other player")
	ErrNoRelay          = errors.New("a relay is needed, and there is none")
	ErrRelayUnreachable = errors.New("the relay cannot be reached")
	ErrRelayRefused     = errors.New("the relay refused this player")
	ErrRelayFull        = errors.New("the relay is full")
	ErrBadSignal        = errors.New("the other player sent a malformed signal")
	ErrNotMember        = errors.New("not a member of the game")
)

// Server is a STUN or TURN server, with the credential for it.
type Server = relay.Server

// Path says how datagrams reach a member.
type Path uint8

// The kinds of Path.
const (
	None Path = iota
	Direct
	Relayed
)

// String returns the path's name.
func (p Path) String() string { return [...]string{"none", "direct", "relayed"}[p] }

// Config sets up a Node.
type Config struct {
	// Self is this member's ID. It is not zero.
	Self uint32

	// Servers are the only servers that the node contacts. Without any it finds only those members whose
	// own addresses it can reach, as on a LAN.
	Servers []Server

	// RelayOnly keeps this player's addresses from the other members: the node sends to its TURN servers
	// and nowhere else, and signals only its relayed addresses. Nor is it told theirs.
	RelayOnly bool

	// SameMachine says that the directory is on this machine. Two members that both say so look for
	// their direct path on loopback alone. No others use loopback.
	SameMachine bool

	// Signal sends a message of at most MaxSignal bytes to another member's HandleSignal. It must not
	// block, is called concurrently, and may keep the message. Messages may be lost, repeated or
	// reordered, and each replaces those before it.
	Signal func(to uint32, message []byte)

	// Net, unless nil, replaces the real network.
	Net pion.Net
}

// Node is one member's end of all its paths. It is safe for concurrent use.
type Node struct {
	config  Config
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// Allocations end after the routes, once those have written what they hold.
	writing      sync.WaitGroup
	relaying     context.Context
	stopRelaying context.CancelFunc

	// A peer's lock may be held while taking this one, never the reverse.
	mu       sync.RWMutex
	servers  []server
	keepers  []*keeper
	peers    map[uint32]*peer
	sockets  map[port]*socket
	lastSlot uint8
	lastSeq  uint64
}

// New starts a node. It does not wait for the network.
func New(config Config) (*Node, error) {
	switch {
	case config.Self == 0 || config.Signal == nil:
		return nil, errors.New("traverse: a node needs an ID and a way to signal")
	case fips140.Enforced():
		return nil, errors.New("STUN and TURN need MD5 and SHA-1, which GODEBUG=fips140=only forbids")
	}
	n := &Node{config: config, peers: map[uint32]*peer{}, sockets: map[port]*socket{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.relaying, n.stopRelaying = context.WithCancel(context.Background())
	if err := n.SetServers(config.Servers); err != nil {
		n.Close()
		return nil, err
	}
	return n, nil
}

// SetServers replaces the servers or their credentials. Paths through a server that stays are not
// disturbed, and one that has gone is used until the first call a minute later.
// If it fails, the servers are as they were.
func (n *Node) SetServers(list []Server) error {
	servers, err := parseServers(list)
	if err != nil {
		return err
	}
	if n.config.RelayOnly && !slices.ContainsFunc(servers, server.relays) {
		return fmt.Errorf("%w: relay-only mode is on", ErrNoRelay)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.ctx.Err() != nil {
		return transport.ErrClosed
	}
	var keepers []*keeper
	for _, s := range servers {
		if !s.relays() {
			continue
		}
		if i := slices.IndexFunc(n.keepers, func(k *keeper) bool { return k.update(s) }); i >= 0 {
			keepers = append(keepers, n.keepers[i])
			n.keepers = slices.Delete(n.keepers, i, i+1)
		} else {
			keepers = append(keepers, startKeeper(n, s))
		}
	}
	// A server that has gone is kept for a while, since other members may learn of the change later.
	for _, k := range n.keepers {
		if len(keepers) < relay.MaxServers && k.linger() {
			keepers = append(keepers, k)
		} else {
			k.stop()
		}
	}
	n.servers, n.keepers = servers, keepers
	return nil
}

// Add starts to look for a path to a member, and keeps one until Remove. The other member must add
// this one too. To add a member again does nothing.
func (n *Node) Add(member uint32) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.ctx.Err() != nil:
		return transport.ErrClosed
	case member == 0 || member == n.config.Self:
		return fmt.Errorf("%w: %d is not another member's ID", ErrNotMember, member)
	case n.peers[member] != nil:
		return nil
	case len(n.peers) == MaxMembers-1:
		return fmt.Errorf("%w: a game has at most %d members", transport.ErrFull, MaxMembers)
	}
	p := newPeer(n, member)
	n.peers[member] = p
	n.writing.Go(p.run)
	return nil
}

// Remove gives up the path to a member.
func (n *Node) Remove(member uint32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.peers[member]; p != nil {
		p.stop()
		delete(n.peers, member)
	}
}

// HandleSignal takes what a member gave to its Signal. The caller vouches for the sender. A signal from
// a member that has not been added is dropped, and is sent again once it has.
func (n *Node) HandleSignal(from uint32, message []byte) error {
	s, err := parseSignal(message)
	if p := n.peer(from); p != nil {
		p.handleSignal(s, err)
	}
	return err
}

// Path returns how datagrams now reach a member. If they do not, it returns None and the reason.
func (n *Node) Path(member uint32) (Path, error) {
	path, _, err := n.status(member)
	return path, err
}

// Wait returns nil once there is a path to a member. If there is none after 15 seconds or when ctx ends,
// it returns the reason, and the search goes on.
func (n *Node) Wait(ctx context.Context, member uint32) error {
	limit := time.NewTimer(waitLimit)
	defer limit.Stop()
	for {
		_, changed, err := n.status(member)
		if err == nil || changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-limit.C:
			_, err = n.Path(member)
			return err
		case <-ctx.Done():
			if _, err = n.Path(member); err == nil {
				return nil
			}
			return fmt.Errorf("%w (%w)", err, ctx.Err())
		}
	}
}

// status also returns a channel that is closed when the path changes, or nil if it never will.
func (n *Node) status(member uint32) (Path, <-chan struct{}, error) {
	p := n.peer(member)
	switch {
	case n.ctx.Err() != nil:
		return None, nil, transport.ErrClosed
	case p == nil:
		return None, nil, ErrNotMember
	}
	return p.status()
}

// Close ends all paths, and gives up the allocations. The node's sockets then carry nothing.
func (n *Node) Close() error {
	n.mu.Lock()
	n.stop()
	n.mu.Unlock()
	limit := time.AfterFunc(flushLimit, n.stopRelaying)
	n.writing.Wait()
	limit.Stop()
	n.stopRelaying()
	n.running.Wait()
	return nil
}

func (n *Node) peer(member uint32) *peer {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.peers[member]
}

func (n *Node) wakePeers() {
	n.mu.RLock()
	peers := slices.Collect(maps.Values(n.peers))
	n.mu.RUnlock()
	for _, p := range peers {
		p.wake()
	}
}

// nextSeq returns a rising number. It follows the clock, so that it also rises when a member comes back
// under its old ID.
func (n *Node) nextSeq() uint64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lastSeq = max(n.lastSeq+1, uint64(time.Now().UnixMilli()))
	return n.lastSeq
}
