package webtransport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/reckon/reckon/internal/transport/web"
	"github.com/reckon/reckon/transport"
)

// DialConfig sets up a client. The zero value is ready.
type DialConfig struct {
	// Credential, AllowInsecure, Timeout and MaxMessage are as in ws.DialConfig. Whoever answers at the URL names
	// the WebTransport server, so a credential still needs wss, a server on loopback, or AllowInsecure.
	Credential    []byte
	AllowInsecure bool
	Timeout       time.Duration
	MaxMessage    int

	// TLS says which authorities are trusted, for wss and for a UDP port that has a certificate from one.
	// Nil means the system's.
	TLS *tls.Config
}

// Dial connects by WebTransport to the Listener at a ws:// or wss:// URL, and waits to be admitted. It is for
// bots and tests, which want what browsers get; other Go clients do better with package udp.
//
// It does not fall back to WebSocket. A server that offers no WebTransport gives errors.ErrUnsupported, a UDP port
// that cannot be reached ErrTimeout, and a wrong certificate ErrWrongKey. The context bounds the wait, not the connection.
func Dial(ctx context.Context, address string, config DialConfig) (transport.Conn, error) {
	return web.Dial(ctx, address, config.forWebSocket(), config.upgrade)
}

// Connect is Dial without the wait: the connection's first event is Connected, or else Closed with
// the reason. Until Connected, ServerTime is the zero time.
func Connect(address string, config DialConfig) transport.Conn {
	return web.Connect(address, config.forWebSocket(), config.upgrade)
}

func (c DialConfig) forWebSocket() web.DialConfig {
	config := web.DialConfig{Credential: c.Credential, AllowInsecure: c.AllowInsecure, Timeout: c.Timeout, MaxMessage: c.MaxMessage}
	if c.TLS != nil {
		config.HTTPClient = &http.Client{Transport: &http.Transport{TLSClientConfig: c.TLS, DisableKeepAlives: true}}
	}
	return config
}

var errWrongHash = errors.New("the certificate is not one that the server offered")

func (c DialConfig) upgrade(ctx context.Context, offer web.Offer) (web.DatagramSocket, error) {
	secure := new(tls.Config)
	if c.TLS != nil {
		secure = c.TLS.Clone()
	}
	if len(offer.Hashes) > 0 {
		secure.InsecureSkipVerify = true // the hash takes an authority's place
		secure.VerifyConnection = func(state tls.ConnectionState) error {
			if !slices.Contains(offer.Hashes, sha256.Sum256(state.PeerCertificates[0].Raw)) {
				return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: errWrongHash}
			}
			return nil
		}
	}
	secure.NextProtos = []string{http3.NextProtoH3}

	s := new(socket)
	dialer := &wt.Transport{TLSClientConfig: secure, QUICConfig: quicConfig(cmp.Or(c.Timeout, web.DefaultTimeout)), Config: &sessionLimits}
	dialer.DialAddr = func(ctx context.Context, address string, secure *tls.Config, config *quic.Config) (conn *quic.Conn, err error) {
		s.conn, err = quic.DialAddr(ctx, address, secure, config)
		return s.conn, err
	}
	response, session, err := dialer.Dial(ctx, offer.URL, nil)
	if err != nil {
		return nil, dialError(response, err)
	}
	s.session = session
	s.stream, err = session.OpenStreamSync(ctx)
	if err != nil {
		s.Abort()
		return nil, broken(err)
	}
	return s, nil
}

func dialError(response *http.Response, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: %w", transport.ErrWrongKey, err)
	}
	if response != nil {
		return fmt.Errorf("%w: the UDP port refused the ticket with status %d, so it may be another server's", transport.ErrDenied, response.StatusCode)
	}
	return broken(err)
}
