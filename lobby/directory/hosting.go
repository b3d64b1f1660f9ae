package directory

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/internal/proto/ipaddr"
	"github.com/reckon/reckon/internal/transport/relay"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/lobby/internal/limit"
)

const (
	// These limit one address's requests to create or join a game, each of which tries a code.
	guessRate  = 1
	guessBurst = 60
	// These limit all of its requests about hosted games. A whole game may be behind one address.
	hostedRate  = 200
	hostedBurst = 2000
)

// Hosting holds the settings for games that players host with package mesh. For those, a directory gives out
// codes, and passes on the messages with which the players find each other.
//
// Players behind routers also need a STUN server, which tells them their public addresses, and sometimes a
// TURN server, which relays their traffic. The zero value has neither, so only players on the same network
// can connect.
type Hosting struct {
	// Listen is the address of an embedded STUN and TURN server, such as ":3478". It takes that port on
	// both UDP and TCP. Keep the port across restarts, so that relayed games go on.
	Listen string
	// Public lists where players reach the embedded server, as "host:port" or "host". The default is the
	// host by which they reached the directory, and the port of Listen. With several directories, give
	// each the same list of all their relays.
	Public []string
	// MaxAllocations is the most members for which the embedded server relays at once. The default is
	// 16,384.
	MaxAllocations int
	// Rate is the most bytes a second that one member may send through the embedded server. The default is 1
	// MiB.
	Rate int
	// TotalRate is the most bytes a second that the embedded server relays in all. The default is 64 MiB.
	// When that is used up, each address gets an equal share.
	TotalRate int

	// Servers names existing STUN and TURN servers, such as coturn: "stun:host:3478", "turn:host:3478",
	// "turn:host:3478?transport=tcp" or "turns:host:5349".
	Servers []string
	// ServerSecret is the secret that those TURN servers use to check credentials. In coturn it is called
	// static-auth-secret.
	ServerSecret string
}

// hosting is the part of a Directory that serves package mesh.
type hosting struct {
	rendezvous.Service
	directory *Directory
	games     *gameStore
	relay     *relay.Relay
	guesses   *limit.Table
	requests  *limit.Table
}

func openHosting(d *Directory, b *bus.Bus) (_ *hosting, err error) {
	config := d.config.Hosting
	h := &hosting{directory: d, guesses: limit.New(rateBuckets, guessRate, guessBurst), requests: limit.New(rateBuckets, hostedRate, hostedBurst)}
	h.relay, err = relay.Open(relay.Config{
		Listen: config.Listen, Public: config.Public, MaxAllocations: config.MaxAllocations, Rate: config.Rate, TotalRate: config.TotalRate,
		Secret: d.config.Credential, Servers: config.Servers, ServerSecret: config.ServerSecret,
	})
	if err != nil {
		return nil, err
	}
	h.games, err = openGameStore(b, d.config.NATS.Replicas)
	if err != nil {
		return nil, errors.Join(err, h.relay.Close())
	}
	h.Service = rendezvous.Service{Store: h.games, Mailboxes: &h.games.mailboxes, Admit: h.admit, Servers: h.servers}
	return h, nil
}

// callerKey is the context key for the address, or the IPv6 /64, from which a request came.
type callerKey struct{}

func (h *hosting) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx := context.WithValue(r.Context(), callerKey{}, ipaddr.Subscriber(h.directory.caller(r)))
	h.Service.ServeHTTP(w, r.WithContext(ctx))
}

func (h *hosting) admit(r *http.Request, request *rendezvous.Request) (string, rendezvous.Reply) {
	now, caller := time.Now(), h.directory.caller(r)
	if !h.requests.AllowAddr(now, caller) || request.Guesses() && !h.guesses.AllowAddr(now, caller) {
		return "", rendezvous.Refuse(rendezvous.Busy, "this address has made too many requests: wait a few seconds")
	}
	if request.Op != rendezvous.Create && request.Op != rendezvous.Join {
		return "", rendezvous.Reply{}
	}
	identity, refused := h.directory.identify(r)
	if refused != nil {
		return "", rendezvous.Refuse(rendezvous.Denied, refused.text)
	}
	return identity, rendezvous.Reply{}
}

func (h *hosting) servers(host string, game rendezvous.Key, member uint32) (servers []rendezvous.Server) {
	id, _ := game.MarshalText() // it cannot fail
	for _, s := range h.relay.Grant(string(id), member, host) {
		servers = append(servers, rendezvous.Server(s))
	}
	return servers
}

// RelayAddr returns the address of the embedded STUN and TURN server, or the zero address if there is none.
func (d *Directory) RelayAddr() netip.AddrPort {
	if d.hosting == nil {
		return netip.AddrPort{}
	}
	return d.hosting.relay.Addr()
}
