// Package site serves an example to browsers: its own pages, the JavaScript client at /reckon/, what
// the examples' pages share at /shared/, and a listener for WebTransport and WebSocket at /play.
package site

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"time"

	"github.com/reckon/reckon/clients/js"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/webtransport"
)

//go:embed shared
var shared embed.FS

// MaxMessage is the size of the largest message to or from a browser.
const MaxMessage = 64 << 10

// localPages matches the origin of any page that this machine serves.
var localPages = []string{"localhost", "localhost:*", "127.0.0.1", "127.0.0.1:*", `\[::1\]`, `\[::1\]:*`}

// Site is a running HTTP server. Handle adds to it.
type Site struct {
	*http.ServeMux
	// Players is for a Manager's Serve. The Manager then closes it.
	Players *webtransport.Listener
	// URL is where a browser on this machine finds the site. It ends in a slash.
	URL string
	// Loopback reports whether no other machine can.
	Loopback bool

	server *http.Server
}

// Listen serves pages at addr, which is the value of a flag -http. bans may be nil.
func Listen(addr string, pages fs.FS, bans *transport.Bans) (*Site, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("-http %s: %w: give an address of this machine and a free port (0 takes any), as in 127.0.0.1:8080", addr, err)
	}
	at := l.Addr().(*net.TCPAddr)
	config := webtransport.Config{Admission: transport.Admission{Bans: bans}, MaxMessage: MaxMessage}
	if at.IP.IsLoopback() {
		config.Origins = localPages // so that a client of your own can be served from another port
	}
	players, err := listenBeside(at, config)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	s := &Site{ServeMux: http.NewServeMux(), Players: players, URL: fmt.Sprintf("http://%v/", at), Loopback: at.IP.IsLoopback()}
	if at.IP.IsUnspecified() {
		s.URL = fmt.Sprintf("http://localhost:%d/", at.Port)
	}
	s.Handle("/", confined(http.FileServerFS(pages), players.Addr().(*net.UDPAddr).Port))
	s.Handle("/shared/", http.FileServerFS(shared))
	s.Handle("/reckon/", js.Handler("/reckon/"))
	s.Handle("/play", players)

	s.server = &http.Server{Handler: s.ServeMux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	go func() { _ = s.server.Serve(l) }() // until Close
	return s, nil
}

// listenBeside opens the UDP port with the same number as a TCP port, so that a firewall needs to be told
// only one. If that is taken, any will do.
func listenBeside(at *net.TCPAddr, config webtransport.Config) (*webtransport.Listener, error) {
	// The QUIC library warns of the system's small UDP buffers, which are enough for an example.
	if err := os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"); err != nil {
		return nil, err
	}
	if players, err := webtransport.Listen(at.String(), config); err == nil {
		return players, nil
	}
	return webtransport.Listen((&net.UDPAddr{IP: at.IP, Zone: at.Zone}).String(), config)
}

// confined has the browser refuse whatever a page asks of another origin, except for WebTransport's port.
func confined(pages http.Handler, udpPort int) http.Handler {
	policy := fmt.Sprintf("default-src 'self'; connect-src 'self' https://*:%d; frame-ancestors 'none'", udpPort)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		pages.ServeHTTP(w, r)
	})
}

// Local reports whether a request is from this machine's own user. It goes by the name asked for as
// well, since any web site can point its own name at 127.0.0.1.
func (s *Site) Local(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	ip, _ := netip.ParseAddr(host) // a name is no loopback address
	proxied := r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != ""
	return s.Loopback && !proxied && (host == "localhost" || ip.IsLoopback())
}

// Close stops serving. Close the Manager first, which tells the players why.
func (s *Site) Close() error { return s.server.Close() }
