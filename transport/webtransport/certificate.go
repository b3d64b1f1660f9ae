package webtransport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"log/slog"
	"sync"
	"time"
)

// A browser takes a certificate by its hash only if it is valid now, and for two weeks at most. Each end of the
// period has room for a player's clock that is days off.
const (
	day        = 24 * time.Hour
	backdating = 4 * day
	lifetime   = 9 * day
	renewAfter = 4 * day
)

// certificates makes a listener's own certificates, and renews them as they are used. A new one is announced
// for ticketLife before it is presented, so that no offer is made false by a renewal.
type certificates struct {
	mu            sync.Mutex
	current, next *certificate
}

type certificate struct {
	tls.Certificate
	made time.Time // on the wall clock, which is what browsers check, and which runs on while the machine sleeps
}

// hashes returns those of the certificates that may be presented within ticketLife.
func (c *certificates) hashes(now time.Time) (hashes [][sha256.Size]byte) {
	current, next, err := c.renew(now)
	if err != nil {
		slog.Error("reckon: browsers will use WebSocket, as no certificate could be made for WebTransport", "error", err)
	}
	for _, certificate := range []*certificate{current, next} {
		if certificate != nil {
			hashes = append(hashes, sha256.Sum256(certificate.Certificate.Certificate[0]))
		}
	}
	return hashes
}

func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	current, _, err := c.renew(time.Now())
	if current == nil {
		return nil, err
	}
	return &current.Certificate, nil
}

func (c *certificates) renew(now time.Time) (current, next *certificate, err error) {
	now = now.Round(0)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next != nil && now.Sub(c.next.made).Abs() > ticketLife {
		c.current, c.next = c.next, nil
	}
	switch {
	case c.current == nil || now.Sub(c.current.made) > lifetime-day || c.current.made.Sub(now) > day:
		c.current, err = newCertificate(now) // nobody has come for days, or the clock was set
	case c.next == nil && now.Sub(c.current.made) > renewAfter:
		c.next, err = newCertificate(now)
	}
	return c.current, c.next, err
}

func newCertificate(now time.Time) (*certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// Chromium refuses a certificate without a key usage and basic constraints.
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Reckon"},
		NotBefore: now.Add(-backdating), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &certificate{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, now}, nil
}
