package session

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"

	"github.com/flynn/noise"
	"golang.org/x/crypto/chacha20poly1305"
)

// Cipher is what seals a connection's handshake and its records. A hello names it by this number.
type Cipher uint8

// The ciphers.
const (
	AESGCM Cipher = iota
	ChaChaPoly

	// Ciphers is how many there are.
	Ciphers
)

// gcmTagSize is shorter than GCM's full tag. Poly1305's is kept whole, as libraries check no other size.
const gcmTagSize = 12

// String returns the name that the cipher has in Noise.
func (c Cipher) String() string { return c.Noise().CipherName() }

// Noise returns the cipher as a handshake uses it.
func (c Cipher) Noise() noise.CipherFunc {
	if c == ChaChaPoly {
		return noise.CipherChaChaPoly
	}
	return noise.CipherAESGCM
}

func (c Cipher) tagSize() int {
	if c == ChaChaPoly {
		return chacha20poly1305.Overhead
	}
	return gcmTagSize
}

// aead returns the cipher as records use it. The constructors fail only for a key or a tag of another size.
func (c Cipher) aead(key [32]byte) (aead cipher.AEAD) {
	if c == ChaChaPoly {
		aead, _ = chacha20poly1305.New(key[:])
		return aead
	}
	block, _ := aes.NewCipher(key[:])
	aead, _ = cipher.NewGCMWithTagSize(block, gcmTagSize)
	return aead
}

type nonce [12]byte

// of writes a packet's number in the byte order that Noise gives the cipher.
func (n *nonce) of(c Cipher, number int64) []byte {
	if c == ChaChaPoly {
		binary.LittleEndian.PutUint64(n[4:], uint64(number))
	} else {
		binary.BigEndian.PutUint64(n[4:], uint64(number))
	}
	return n[:]
}
