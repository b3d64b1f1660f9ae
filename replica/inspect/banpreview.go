package inspect

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

const (
	// previewTimeout is how long a ban waits for the rooms to say whom it covers.
	previewTimeout = 2 * time.Second
	// maxNamed is how many of those clients are named.
	maxNamed = 20
)

// banPreview says whom a ban would disconnect, in all rooms.
type banPreview struct {
	Target      string         `json:"target"`
	Count       int            `json:"count"`
	Clients     []bannedClient `json:"clients"`     // the first maxNamed
	SilentRooms int            `json:"silentRooms"` // those that did not answer in time
}

type bannedClient struct {
	ID       string `json:"id"`
	Identity string `json:"identity"`
	Room     string `json:"room"`
}

func (in *Inspector) previewBan(ctx context.Context, r *room, query url.Values) (any, error) {
	c := call{in: in, ctx: ctx, room: r.m.Name()}
	return c.preview(query.Get("target"))
}

// preview takes a client of the chosen room, an address or a prefix.
func (c *call) preview(target string) (banPreview, error) {
	prefix, err := c.banTarget(target)
	if err != nil {
		return banPreview{}, err
	}
	preview := banPreview{Target: prefix.String(), Clients: []bannedClient{}}
	if prefix.Addr().Is4() && prefix.IsSingleIP() {
		preview.Target = prefix.Addr().String()
	}

	ctx, cancel := context.WithTimeout(c.ctx, previewTimeout)
	defer cancel()
	rooms := c.in.openRooms()
	covered, errs := make([][]bannedClient, len(rooms)), make([]error, len(rooms))
	var asking sync.WaitGroup
	for i, r := range rooms {
		asking.Go(func() {
			errs[i] = r.do(ctx, func(*world.World) error {
				covered[i] = clientsIn(r.m, prefix)
				return nil
			})
		})
	}
	asking.Wait()
	for i, clients := range covered {
		if errs[i] != nil {
			preview.SilentRooms++
		}
		preview.Count += len(clients)
		preview.Clients = append(preview.Clients, clients[:min(len(clients), maxNamed-len(preview.Clients))]...)
	}
	return preview, nil
}

func (c *call) banTarget(target string) (prefix netip.Prefix, err error) {
	if prefix, err := ipaddr.ParseTarget(target); err == nil {
		return prefix, nil
	}
	err = c.inWorld(func(m *replica.Manager, _ *world.World) error {
		p, err := findPeer(m, target)
		if err != nil {
			return fmt.Errorf("%w, or an address such as 203.0.113.7 or 203.0.113.0/24", err)
		}
		prefix, err = ipaddr.ParseTarget(fmt.Sprint(p.Addr()))
		if err != nil {
			return fmt.Errorf("this client is connected by %q, which is no IP address to ban: kick it instead", fmt.Sprint(p.Addr()))
		}
		return nil
	})
	return prefix, err
}

func clientsIn(m *replica.Manager, prefix netip.Prefix) (clients []bannedClient) {
	for p := range m.Peers() {
		if host, ok := ipaddr.ParseHost(fmt.Sprint(p.Addr())); ok && prefix.Contains(host.Addr().WithZone("")) {
			clients = append(clients, bannedClient{p.ID().String(), p.Identity(), m.Name()})
		}
	}
	return clients
}

// consequence ends the answer to a ban.
func (p banPreview) consequence() (text string) {
	var names []string
	for _, client := range p.Clients {
		names = append(names, peerName(client.ID, client.Identity))
	}
	if p.Count > len(names) {
		names = append(names, "…")
	}
	if p.Count > 0 {
		text = fmt.Sprintf(", which disconnects %s: %s", counted(p.Count, "client"), strings.Join(names, ", "))
	}
	if p.SilentRooms > 0 {
		text += fmt.Sprintf("; %s did not answer, and may lose clients too", counted(p.SilentRooms, "room"))
	}
	return text
}
