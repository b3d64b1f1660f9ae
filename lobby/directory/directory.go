// Package directory is the server that lists games on the internet and signs their join tickets.
// Games reach it through package lobby, and "reckon lobby" runs one. Import it to serve one yourself,
// which is how tickets come to carry your players' identities. It can also serve the games that players
// host with package mesh.
//
// Its records are in NATS JetStream. Directories that share a NATS account are interchangeable.
package directory

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/internal/transport/proxy"
	"github.com/reckon/reckon/lobby/internal/limit"
	"github.com/reckon/reckon/lobby/internal/wire"
)

const (
	// defaultExpiry is three heartbeats, so that two can be lost.
	defaultExpiry = 15 * time.Second
	// ticketLife counts from the server's last heartbeat, so it must be well over the expiry.
	ticketLife    = 30 * time.Second
	minCredential = 16
	reopenPause   = 250 * time.Millisecond

	// These limit the requests per second, and in a burst, from one address or for one server. Many
	// players can be behind one address.
	requestRate  = 20
	requestBurst = 100
	rateBuckets  = 1 << 14
)

// Config sets up a Directory. Only Credential is required.
type Config struct {
	// Credential is the secret that a server needs to register: 16 or more ASCII characters, without
	// spaces. Its holders are trusted: each can replace any listing.
	Credential string

	// Identify, unless nil, names the player who asks for a ticket, in up to 256 bytes of printable
	// text. token is the Credential of the client's lobby.Directory. The game server reads the name
	// from Peer.Identity. An error refuses the ticket, and its text stays here. It is called
	// concurrently. Without it anyone gets a ticket, with an empty identity. It likewise names, or refuses,
	// a player who hosts or joins a game with package mesh.
	Identify func(ctx context.Context, token string) (identity string, err error)

	// TrustedProxies lists the reverse proxies in front of the directory, as ws.Config's setting of
	// this name does: addresses, prefixes such as "10.0.0.0/8", and "unix". For a request from one of
	// them, the caller is the last in X-Forwarded-For that is not on the list.
	TrustedProxies []string

	// BehindProxy also trusts whoever connects to the directory, for a proxy whose address is not
	// known. Set it only if nothing else can connect.
	BehindProxy bool

	// Hosting, unless nil, lets players host games and join them by a code.
	Hosting *Hosting

	NATS NATS
}

// NATS says where the records are kept. The zero value embeds a NATS, for this directory alone.
type NATS struct {
	// URL names an existing NATS with JetStream, or several with commas between.
	URL string
	// CredsFile is the path of a .creds file for URL.
	CredsFile string
	// Token is presented to URL.
	Token string
	// Replicas is how many servers of a NATS cluster keep the records, up to 5. The default is 1.
	Replicas int
	// Dir is where the embedded NATS keeps its data, so that a restart forgets no hosted game. Without
	// it, a game whose host dies while the directory is down cannot be taken over.
	Dir string
}

// Directory is an http.Handler. Serve it over TLS, from an http.Server with timeouts.
type Directory struct {
	config  Config
	expiry  time.Duration
	proxies *proxy.Trusted
	bus     *bus.Bus
	store   atomic.Pointer[store] // nil while NATS is unreachable
	hosting *hosting              // nil unless it is configured
	routes  http.Handler
	clients *limit.Table
	servers *limit.Table
	stop    context.CancelFunc
	stopped chan struct{}
}

// Open connects to NATS, or starts it, and reads the records. ctx bounds the reading.
func Open(ctx context.Context, config Config) (*Directory, error) {
	d, err := open(ctx, config, defaultExpiry)
	if err != nil {
		return nil, fmt.Errorf("directory: %w", err)
	}
	return d, nil
}

func open(ctx context.Context, config Config, expiry time.Duration) (*Directory, error) {
	if len(config.Credential) < minCredential {
		return nil, fmt.Errorf("the credential has %d characters, and needs at least %d", len(config.Credential), minCredential)
	}
	if err := wire.CheckCredential(config.Credential); err != nil {
		return nil, err
	}
	if n := config.NATS.Replicas; n < 0 || n > 5 || (n > 1 && config.NATS.URL == "") {
		return nil, fmt.Errorf("%d replicas are impossible: a NATS cluster keeps 1 to 5, and an embedded NATS one", n)
	}
	proxies, err := proxy.Parse(config.TrustedProxies)
	if err != nil {
		return nil, err
	}
	proxies.AnyPeer = config.BehindProxy
	where := bus.Config{URL: config.NATS.URL, CredsFile: config.NATS.CredsFile, Token: config.NATS.Token, Dir: config.NATS.Dir}
	if where.URL == "" {
		where.Token = rand.Text() // or any user of this machine could read the signing key
	}
	b, err := bus.Open(where)
	if err != nil {
		return nil, err
	}
	d := &Directory{
		config: config, expiry: expiry, proxies: proxies, bus: b, stopped: make(chan struct{}),
		clients: limit.New(rateBuckets, requestRate, requestBurst), servers: limit.New(rateBuckets, requestRate, requestBurst),
	}
	s, err := openStore(ctx, b.JS, expiry, config.NATS.Replicas)
	if err != nil {
		b.Close()
		return nil, err
	}
	if config.Hosting != nil {
		d.hosting, err = openHosting(d, b)
		if err != nil {
			s.close()
			b.Close()
			return nil, err
		}
	}
	d.routes = d.newRoutes()
	d.store.Store(s)
	life, stop := context.WithCancel(context.Background())
	d.stop = stop
	go d.keepOpen(life, s)
	return d, nil
}

// keepOpen opens a new store whenever NATS fails, since NATS may come back without the records.
func (d *Directory) keepOpen(ctx context.Context, s *store) {
	defer close(d.stopped)
	for {
		err := s.follow(ctx)
		d.store.Store(nil)
		s.close()
		if ctx.Err() != nil {
			return
		}
		slog.Warn("directory: cannot reach its records in NATS, so listing, registering and tickets are on hold", "error", err)
		for err != nil {
			select {
			case <-time.After(reopenPause):
				s, err = openStore(ctx, d.bus.JS, d.expiry, d.config.NATS.Replicas)
			case <-ctx.Done():
				return
			}
		}
		d.store.Store(s)
		slog.Info("directory: can reach its records again")
	}
}

// ServeHTTP answers the paths below /v1/. To serve them elsewhere, use http.StripPrefix.
func (d *Directory) ServeHTTP(w http.ResponseWriter, r *http.Request) { d.routes.ServeHTTP(w, r) }

// Close stops any embedded relay, disconnects from NATS, and stops that if it is embedded.
func (d *Directory) Close() (err error) {
	d.stop()
	<-d.stopped
	if d.hosting != nil {
		err = d.hosting.relay.Close()
	}
	return errors.Join(err, d.bus.Close())
}
