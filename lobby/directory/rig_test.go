package directory

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const secret = "0123456789abcdef"

// rig is a directory on loopback, and a client of it.
type rig struct {
	*testing.T
	served *Directory
	client lobby.Directory
}

func start(t *testing.T, config Config, expiry time.Duration) *rig {
	config.Credential = secret
	d, err := open(t.Context(), config, expiry)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Close()) })
	web := httptest.NewServer(d)
	t.Cleanup(web.Close)
	return &rig{T: t, served: d, client: lobby.Directory{URL: web.URL}}
}

// game is a registered server that demands tickets.
type game struct {
	lobby.Server
	listing  lobby.Listing
	listener *udp.Listener
}

func (r *rig) host(name, addr string, key udp.Key) *game {
	g := &game{}
	var err error
	g.listener, err = udp.Listen(addr, udp.Config{Key: key, Admission: transport.Admission{Check: g.listing.Check}})
	require.NoError(r, err)
	r.Cleanup(func() {
		g.listing.Close()
		g.listener.Close()
	})
	g.Server = lobby.Server{Name: name, Game: "pong", Addr: g.listener.Addr().String(), Key: g.listener.PublicKey()}
	require.NoError(r, g.listing.Set(g.Server))
	require.NoError(r, g.listing.Register(r.Context(), lobby.Directory{URL: r.client.URL, Credential: secret}))
	return g
}

func (r *rig) hostAnywhere(name string) *game { return r.host(name, "127.0.0.1:0", udp.GenerateKey()) }

func (r *rig) list(f lobby.Filter) (servers []lobby.Server, _ error) {
	for s, err := range r.client.List(r.Context(), f) {
		if err != nil {
			return nil, err
		}
		servers = append(servers, s)
	}
	return servers, nil
}

func (r *rig) all() []lobby.Server {
	servers, err := r.list(lobby.Filter{})
	require.NoError(r, err)
	return servers
}

func (r *rig) eventually(condition func() bool) {
	r.Helper()
	require.Eventually(r, condition, time.Minute, 50*time.Millisecond)
}

func (r *rig) ticket(s lobby.Server) udp.DialConfig {
	config, err := r.client.Ticket(r.Context(), s)
	require.NoError(r, err)
	return config
}

func (r *rig) dial(s lobby.Server, config udp.DialConfig) error {
	conn, err := udp.Dial(r.Context(), s.Addr, config)
	if err == nil {
		conn.Close(nil)
	}
	return err
}

// joins reports whether a player gets a ticket here, and gets in with it.
func (r *rig) joins(s lobby.Server) bool {
	config, err := r.client.Ticket(r.Context(), s)
	return err == nil && r.dial(s, config) == nil
}

// request calls the handler itself, as from 192.0.2.1. headers are names and values in turn.
func (r *rig) request(method, target, body string, headers ...string) *httptest.ResponseRecorder {
	request, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	r.served.ServeHTTP(w, request)
	return w
}

// beat sends one heartbeat, which nothing renews.
func (r *rig) beat(method, name, addr string, run byte, headers ...string) {
	body, _ := json.Marshal(wire.Heartbeat{Run: wire.Key{run}, Server: wire.Server{Name: name, Game: "pong", Addr: addr, Key: wire.Key{1}}})
	w := r.request(method, wire.ServersPath, string(body), append(headers, "Authorization", "bearer "+secret)...)
	require.Equal(r, http.StatusOK, w.Code, w.Body.String())
}
