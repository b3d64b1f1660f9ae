package traverse

import (
	"fmt"
	"slices"

	"github.com/pion/stun/v4"

	"github.com/reckon/reckon/internal/transport/relay"
)

// maxCredential is STUN's limit for a user name.
const maxCredential = 512

// server is a Server whose URLs have been read.
type server struct {
	stun               *stun.URI  // nil if it has no URL for UDP
	turn               []stun.URI // those for UDP first
	username, password string
}

func (s server) relays() bool { return len(s.turn) > 0 }

func parseServers(list []Server) ([]server, error) {
	if len(list) > relay.MaxServers {
		return nil, fmt.Errorf("%d STUN and TURN servers are more than %d", len(list), relay.MaxServers)
	}
	var servers []server
	for _, given := range list {
		if len(given.URLs) > relay.MaxURLs || len(given.Username) > maxCredential || len(given.Password) > maxCredential {
			return nil, fmt.Errorf("a STUN or TURN server has more than %d URLs, or a credential of more than %d bytes", relay.MaxURLs, maxCredential)
		}
		s := server{username: given.Username, password: given.Password}
		for _, text := range given.URLs {
			u, err := relay.ParseURL(text)
			if err != nil {
				return nil, err
			}
			if u.Proto == stun.ProtoTypeUDP && s.stun == nil {
				s.stun = &stun.URI{Scheme: stun.SchemeTypeSTUN, Host: u.Host, Port: u.Port, Proto: u.Proto}
			}
			if u.Scheme != stun.SchemeTypeSTUN {
				s.turn = append(s.turn, *u)
			}
		}
		slices.SortStableFunc(s.turn, func(a, b stun.URI) int { return int(a.Proto - b.Proto) })
		servers = append(servers, s)
	}
	return servers, nil
}

// stunServers returns two at most, since ICE opens a socket for each and they give the same answer.
func (n *Node) stunServers() (urls []*stun.URI) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, s := range n.servers {
		if s.stun != nil && len(urls) < 2 {
			urls = append(urls, s.stun)
		}
	}
	return urls
}

// allocations returns the node's allocations in order of preference, and why none of them works.
func (n *Node) allocations() (all []*allocation, err error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	err = ErrNoRelay
	var replaced []*allocation
	for i, k := range n.keepers {
		current, old, failure := k.state()
		if current != nil {
			all = append(all, current)
		}
		if old != nil {
			replaced = append(replaced, old)
		}
		if i == 0 || failure == nil {
			err = failure
		}
	}
	return append(all, replaced...), err
}
