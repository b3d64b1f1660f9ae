package udp

import (
	"crypto/ecdh"
	"crypto/fips140"
	"crypto/rand"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/reckon/reckon/internal/proto/textfile"
)

// Key is a server's private key. Printing one shows only its public half.
type Key struct {
	private *ecdh.PrivateKey
}

// PublicKey is the half of a Key that clients pin. As text, it is 64 hexadecimal digits.
type PublicKey [32]byte

var errFIPS = errors.New("UDP's handshake uses X25519, which GODEBUG=fips140=only forbids: " +
	"use package ws over TLS, run with fips140=on, or make this call inside fips140.WithoutEnforcement")

// checkFIPS guards every way into this package's cryptography. What lies behind it runs on timers too,
// which do not inherit a caller's exemption, and so exempts itself.
func checkFIPS() error {
	if fips140.Enforced() {
		return errFIPS
	}
	return nil
}

// GenerateKey returns a new key. Under GODEBUG=fips140=only it returns the zero Key, and Save and
// Listen say why.
func GenerateKey() Key {
	private, _ := ecdh.X25519().GenerateKey(rand.Reader) // it fails in no other case
	return Key{private}
}

// Public returns the key for clients to pin. That of the zero Key is zero.
func (k Key) Public() PublicKey {
	if k.private == nil {
		return PublicKey{}
	}
	return PublicKey(k.private.PublicKey().Bytes())
}

// String names the key by its public half.
func (k Key) String() string { return "private key of " + k.Public().String() }

const pemType = "PRIVATE KEY"

// Save writes the key to a new file that only its owner can read, as X25519 in PKCS #8 and PEM. It
// fails if the file exists, since a key that is overwritten locks out every client that pins it.
func (k Key) Save(path string) error {
	if err := checkFIPS(); err != nil {
		return fmt.Errorf("save key: %w", err)
	}
	if k.private == nil {
		return errors.New("save key: the key is empty; make one with GenerateKey")
	}
	der, err := x509.MarshalPKCS8PrivateKey(k.private)
	if err != nil {
		return fmt.Errorf("save key: %w", err)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("save key: %w", err)
	}
	if err := errors.Join(pem.Encode(f, &pem.Block{Type: pemType, Bytes: der}), f.Sync(), f.Close()); err != nil {
		os.Remove(path)
		return fmt.Errorf("save key: %w", err)
	}
	return nil
}

// LoadKey reads a key that Save wrote, or "openssl genpkey -algorithm x25519". A missing file gives
// an error that matches fs.ErrNotExist.
func LoadKey(path string) (Key, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Key{}, fmt.Errorf("load key: %w", err)
	}
	key, err := parseKey(text)
	if err != nil {
		return Key{}, fmt.Errorf("load key: %s: %w", path, err)
	}
	return key, nil
}

func parseKey(text []byte) (Key, error) {
	if err := checkFIPS(); err != nil {
		return Key{}, err
	}
	clean, err := textfile.CleanPEM(text)
	if err != nil {
		return Key{}, err
	}
	block, _ := pem.Decode(clean)
	if block == nil {
		return Key{}, fmt.Errorf("there is no whole block that starts with -----BEGIN %s-----", pemType)
	}
	if block.Type != pemType {
		return Key{}, fmt.Errorf("the file holds a %q, not a %q", block.Type, pemType)
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if err != nil {
		return Key{}, fmt.Errorf("the key is damaged: %w", err)
	}
	private, ok := parsed.(*ecdh.PrivateKey)
	if !ok {
		return Key{}, fmt.Errorf("the key is a %T, not an X25519 key", parsed)
	}
	return Key{private}, nil
}

// ParsePublicKey reads what PublicKey.String wrote, in either case and with any space around it.
func ParsePublicKey(text string) (PublicKey, error) {
	var key PublicKey
	b, err := hex.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	// The text stays out of the errors: it may be the private key, pasted by mistake.
	if err != nil || len(b) != len(key) {
		return key, errors.New("a server's public key is 64 hexadecimal digits, and this is not")
	}
	if PublicKey(b) == key {
		return key, errors.New("a server's public key cannot be all zeros, which would pin nothing")
	}
	return PublicKey(b), nil
}

// String returns the key in hexadecimal.
func (p PublicKey) String() string { return hex.EncodeToString(p[:]) }

// MarshalText returns the key as String does.
func (p PublicKey) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a key as ParsePublicKey does.
func (p *PublicKey) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePublicKey(string(text))
	return err
}
