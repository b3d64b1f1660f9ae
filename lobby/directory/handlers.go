package directory

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/lobby/internal/ticket"
	"github.com/reckon/reckon/lobby/internal/wire"
)

const (
	maxBody  = 8 << 10
	maxToken = 8 << 10
)

// refusal is an error that is sent to the caller.
type refusal struct {
	status int
	text   string
}

var (
	refuseCredential  = &refusal{http.StatusUnauthorized, "that is not the directory's credential"}
	refusePlayer      = &refusal{http.StatusUnauthorized, "the directory does not know this player"}
	refuseGone        = &refusal{http.StatusGone, "the server is not listed"}
	refuseRate        = &refusal{http.StatusTooManyRequests, "too many requests"}
	refuseUnavailable = &refusal{http.StatusServiceUnavailable, "the directory cannot reach its records in NATS"}
	refuseFull        = &refusal{http.StatusInsufficientStorage, fmt.Sprintf("the directory is full, at %d servers", maxServers)}
)

func invalid(err error) *refusal { return &refusal{http.StatusBadRequest, err.Error()} }

func (d *Directory) newRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+wire.ServersPath, d.route(d.list))
	mux.Handle("PUT "+wire.ServersPath, d.route(d.register))
	mux.Handle("DELETE "+wire.ServersPath, d.route(d.unregister))
	mux.Handle("POST "+wire.TicketsPath, d.route(d.ticket))
	mux.Handle("GET "+wire.AddressPath, d.route(d.address))
	if d.hosting != nil {
		mux.Handle("POST "+rendezvous.Path, d.hosting)
	}
	mux.HandleFunc("OPTIONS "+wire.TicketsPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}

func (d *Directory) route(handle func(*store, *http.Request) (any, *refusal)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		var reply any
		refused := refuseUnavailable
		if s := d.store.Load(); s != nil {
			reply, refused = handle(s, r)
		}
		h := w.Header()
		h.Set("Content-Type", "application/json")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		h.Set("Access-Control-Allow-Origin", "*") // no cookie counts here, so any page may ask
		if refused != nil {
			switch refused.status {
			case http.StatusUnauthorized:
				h.Set("WWW-Authenticate", "Bearer")
			case http.StatusTooManyRequests, http.StatusServiceUnavailable:
				h.Set("Retry-After", "1")
			}
			w.WriteHeader(refused.status)
			reply = wire.Refusal{Error: refused.text}
		}
		_ = json.NewEncoder(w).Encode(reply) // fails only if the caller has gone
	}
}

func (d *Directory) list(s *store, r *http.Request) (any, *refusal) {
	if !d.clients.AllowAddr(time.Now(), d.caller(r)) {
		return nil, refuseRate
	}
	q, err := wire.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, invalid(err)
	}
	return s.page(time.Now(), q), nil
}

// address is for servers alone. It has no rate, since many may start at once behind one address, and
// it costs less than a refusal would save.
func (d *Directory) address(_ *store, r *http.Request) (any, *refusal) {
	if !d.hasCredential(r) {
		return nil, refuseCredential
	}
	return wire.AddressReply{Host: d.caller(r).WithZone("")}, nil
}

func (d *Directory) ticket(s *store, r *http.Request) (any, *refusal) {
	if !d.clients.AllowAddr(time.Now(), d.caller(r)) {
		return nil, refuseRate
	}
	var request wire.TicketRequest
	if refused := readBody(r, &request); refused != nil {
		return nil, refused
	}
	identity, refused := d.identify(r)
	if refused != nil {
		return nil, refused
	}
	e := s.get(time.Now(), idOf(request.Key, request.Addr))
	if e == nil {
		return nil, refuseGone
	}
	t := ticket.Ticket{Server: request.Key, Run: e.beat.Run, Expires: e.beat.Clock + uint64(ticketLife.Milliseconds()), Identity: identity}
	return wire.TicketReply{Ticket: t.Sign(s.key)}, nil
}

func (d *Directory) identify(r *http.Request) (string, *refusal) {
	if d.config.Identify == nil {
		return "", nil
	}
	token := bearer(r)
	if len(token) > maxToken {
		return "", invalid(fmt.Errorf("the token has %d bytes, and the limit is %d", len(token), maxToken))
	}
	identity, err := d.config.Identify(r.Context(), token)
	if err != nil {
		return "", refusePlayer
	}
	if err := printable.Check("the player's identity", identity, ticket.MaxIdentity); err != nil {
		slog.Error("directory: Identify returned an identity that is too long or not printable", "error", err)
		return "", &refusal{http.StatusInternalServerError, err.Error()}
	}
	return identity, nil
}

func (d *Directory) register(s *store, r *http.Request) (any, *refusal) {
	id, beat, refused := d.readHeartbeat(r)
	switch {
	case refused != nil:
		return nil, refused
	case !s.hasRoomFor(id):
		return nil, refuseFull
	case s.write(r.Context(), id, &beat) != nil:
		return nil, refuseUnavailable
	}
	return wire.Lease{TicketKey: wire.Key(s.key.Public().(ed25519.PublicKey)), Renew: (d.expiry / 3).Milliseconds()}, nil
}

func (d *Directory) unregister(s *store, r *http.Request) (any, *refusal) {
	id, beat, refused := d.readHeartbeat(r)
	if refused != nil {
		return nil, refused
	}
	// A late request from an earlier run of the server must not remove the listing of a later run.
	if e := s.get(time.Now(), id); (e == nil || e.beat.Run == beat.Run) && s.write(r.Context(), id, nil) != nil {
		return nil, refuseUnavailable
	}
	return struct{}{}, nil
}

func (d *Directory) hasCredential(r *http.Request) bool {
	// The digests have the same length, so the time that comparing takes does not reveal the
	// credential's length.
	got, want := sha256.Sum256([]byte(bearer(r))), sha256.Sum256([]byte(d.config.Credential))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

func (d *Directory) readHeartbeat(r *http.Request) (id string, beat wire.Heartbeat, _ *refusal) {
	if !d.hasCredential(r) {
		return "", beat, refuseCredential
	}
	if refused := readBody(r, &beat); refused != nil {
		return "", beat, refused
	}
	if err := beat.Check(); err != nil {
		return "", beat, invalid(err)
	}
	beat.Server.SeenFrom(d.caller(r), beat.Hosts[:]...)
	beat.Hosts = [2]netip.Addr{}
	if beat.Check() != nil {
		return "", beat, invalid(errors.New("the directory cannot tell this server's address: give its host"))
	}
	id = idOf(beat.Server.Key, beat.Server.Addr)
	if !d.servers.Allow(time.Now(), id) {
		return "", beat, refuseRate
	}
	return id, beat, nil
}

func readBody(r *http.Request, into any) *refusal {
	body, err := io.ReadAll(r.Body)
	if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
		return &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has more than %d bytes", maxBody)}
	}
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return invalid(fmt.Errorf("the body: %w", err))
	}
	return nil
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// caller returns the address that a request came from, or the zero address if that is unknown.
func (d *Directory) caller(r *http.Request) netip.Addr {
	client, _ := d.proxies.Client(r)
	return client.Addr()
}
