package webtransport

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/transport/web"
)

// ticketLife is how long a client has to take up an offer.
const ticketLife = time.Minute

// offers tells clients where the UDP port is, and gives each a ticket for it.
//
// The ticket shows that the client has been through the HTTP server. So the UDP port is no way around the check
// of origins, nor around whatever the game has put in front of the handler. It names its page's origin, so a
// program cannot fetch one for a page that would be refused.
type offers struct {
	host, port   string // of Config.PublicAddress
	local        netip.AddrPort
	certificates *certificates // nil if the game has given its own
	key          [32]byte
	epoch        time.Time
}

func newOffers(publicAddress string) (*offers, error) {
	o := &offers{epoch: time.Now()}
	rand.Read(o.key[:])
	if publicAddress == "" {
		return o, nil
	}
	var err error
	o.host, o.port, err = net.SplitHostPort(publicAddress)
	port, badPort := strconv.ParseUint(cmp.Or(o.port, "1"), 10, 16)
	u, badHost := url.Parse("https://" + publicAddress)
	if cmp.Or(err, badPort, badHost) != nil || port == 0 || u.Host != publicAddress {
		return nil, fmt.Errorf(`PublicAddress %q is not like "play.example.com:4433", "203.0.113.7:" or ":4433"`, publicAddress)
	}
	return o, nil
}

// make returns the offer for a WebSocket's request.
func (o *offers) make(r *http.Request) web.Offer {
	address := net.JoinHostPort(o.hostFor(r), cmp.Or(o.port, strconv.Itoa(int(o.local.Port()))))
	expires := strconv.FormatInt(int64((time.Since(o.epoch)+ticketLife)/time.Second), 10)
	offer := web.Offer{URL: "https://" + address + o.ticket(expires, r)}
	if o.certificates != nil {
		offer.Hashes = o.certificates.hashes(time.Now())
	}
	return offer
}

func (o *offers) hostFor(r *http.Request) string {
	host := (&url.URL{Host: r.Host}).Hostname()
	switch {
	case o.host != "":
		return o.host
	case !strings.EqualFold(host, "localhost") || o.certificates == nil:
		return host
	case o.local.Addr().IsUnspecified():
		return "127.0.0.1"
	}
	// That name has two addresses. Over TCP a browser tries both, but over QUIC only the first.
	return o.local.Addr().Unmap().String()
}

// ticket returns the path that a page of the request's origin may open until a time, in seconds since the epoch.
func (o *offers) ticket(expires string, r *http.Request) string {
	mac := hmac.New(sha256.New, o.key[:])
	mac.Write([]byte(expires + "/" + r.Header.Get("Origin")))
	return "/" + expires + "/" + hex.EncodeToString(mac.Sum(nil))
}

// honours reports whether a request for a session has a ticket that is ours, its own, and still valid.
func (o *offers) honours(r *http.Request) bool {
	expires, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	seconds, err := strconv.ParseInt(expires, 10, 64)
	return err == nil && hmac.Equal([]byte(r.URL.Path), []byte(o.ticket(expires, r))) && int64(time.Since(o.epoch)/time.Second) <= seconds
}
