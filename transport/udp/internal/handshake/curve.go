package handshake

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/subtle"
	"io"

	"github.com/flynn/noise"

	"github.com/reckon/reckon/transport/udp/internal/session"
)

// curve is X25519 for one handshake. Noise's own works out the public key anew for each exchange,
// which doubles the cost; this keeps the standard library's keys.
type curve struct {
	static, ephemeral *ecdh.PrivateKey
}

func newCurve(static *ecdh.PrivateKey) curve {
	ephemeral, _ := ecdh.X25519().GenerateKey(rand.Reader) // fails only in strict FIPS mode, which package udp checks for
	return curve{static, ephemeral}
}

func pairOf(key *ecdh.PrivateKey) noise.DHKey {
	return noise.DHKey{Private: key.Bytes(), Public: key.PublicKey().Bytes()}
}

func (c curve) GenerateKeypair(io.Reader) (noise.DHKey, error) { return pairOf(c.ephemeral), nil }

// DH fails for a public key of low order, with which the secret would be known to all.
func (c curve) DH(private, public []byte) ([]byte, error) {
	remote, err := ecdh.X25519().NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(private, c.ephemeral.Bytes()) == 1 {
		return c.ephemeral.ECDH(remote)
	}
	return c.static.ECDH(remote)
}

func (curve) DHLen() int     { return keySize }
func (curve) DHName() string { return noise.DH25519.DHName() }

// start begins Noise_NX_25519_*_SHA256. The side with no static key is the client. Noise hashes the
// cipher's name into every key, so ends that differ in it share none.
func (c curve) start(cipher session.Cipher) *noise.HandshakeState {
	config := noise.Config{
		CipherSuite: noise.NewCipherSuite(c, cipher.Noise(), noise.HashSHA256),
		Pattern:     noise.HandshakeNX,
		Prologue:    append([]byte(magic), Version),
		Initiator:   c.static == nil,
	}
	if c.static != nil {
		config.StaticKeypair = pairOf(c.static)
	}
	state, _ := noise.NewHandshakeState(config) // fails only for a preshared key
	return state
}
