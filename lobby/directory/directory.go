// Package directory is the web service through which players find game servers on the internet. It also signs
// the tickets with which they join those servers, and it can introduce the players of a game that uses
// package mesh. Games talk to it through package lobby.
//
// The command "reckon lobby" runs one. Import this package instead if tickets should carry your players'
// identities. Call [Open] with an Identify function, and serve the resulting [Directory] over HTTPS.
//
// A directory keeps its records in NATS, a messaging server, and by default runs one inside its own process.
// Directories that share a NATS account are interchangeable. docs/directory.md is the manual.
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

// Config holds the settings of a [Directory]. Only Credential is required.
type Config struct {
	// Credential is the secret that a game server needs in order to register. It has 16 or more ASCII
	// characters, and no spaces. Whoever has it can replace any listing, so never ship it in a client.
	Credential string

	// Identify, unless nil, checks a player's token and returns who the player is, in up to 256 bytes of
	// printable text. The token is the Credential of the client's lobby.Directory, and the game reads the
	// result from Peer.Identity.
	//
	// It is called, concurrently, for each player who asks for a ticket, or who hosts or joins a game with
	// package mesh. An error refuses the player, who is not told the error's text. Without Identify, anyone
	// gets a ticket, with an empty identity.
	Identify func(ctx context.Context, token string) (identity string, err error)

	// TrustedProxies lists the reverse proxies in front of the directory. Each entry is an address, a prefix
	// such as "10.0.0.0/8", or "unix", as in ws.Config. For a request from such a proxy, the caller's
	// address is the last one in X-Forwarded-For that is not on this list.
	TrustedProxies []string

	// BehindProxy treats whoever connects to the directory as a trusted proxy. It is for a proxy whose
	// address is not known. Set it only if nothing but the proxy can connect.
	BehindProxy bool

	// Hosting, unless nil, lets players host games and join them by a code.
	Hosting *Hosting

	NATS NATS
}

// NATS says where the records are kept. The zero value runs a NATS server inside this process, for this
// directory alone.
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

// Open returns a directory. It connects to NATS or starts an embedded one, and reads the records. ctx limits
// only that reading.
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

// Close stops the embedded relay, if there is one, and disconnects from NATS. If NATS is embedded, it stops
// that too.
func (d *Directory) Close() (err error) {
	d.stop()
	<-d.stopped
	if d.hosting != nil {
		err = d.hosting.relay.Close()
	}
	return errors.Join(err, d.bus.Close())
}
