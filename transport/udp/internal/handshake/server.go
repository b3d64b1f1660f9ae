package handshake

import (
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"time"

	"github.com/reckon/reckon/transport/udp/internal/session"
)

// cookieEpoch is how often cookies change. One is good in its own epoch and the next.
const cookieEpoch = 10 * time.Second

// Offer is what a client puts in every hello of one handshake, and so names that handshake.
type Offer struct {
	Key    [keySize]byte
	Cipher session.Cipher
}

// CookieChecker answers hellos from addresses that are not yet proven, and keeps nothing about them. It is
// not safe for concurrent use.
type CookieChecker struct {
	mac     hash.Hash
	start   time.Time
	scratch [128]byte
}

// NewCookieChecker returns a checker with a secret of its own.
func NewCookieChecker(now time.Time) *CookieChecker {
	var secret [32]byte
	rand.Read(secret[:])
	return &CookieChecker{mac: hmac.New(sha256.New, secret[:]), start: now}
}

// ParseHello returns the offer in a hello. That of another version has only a key.
func ParseHello(datagram []byte) (offer Offer, ok bool) {
	if len(datagram) < leastHello || datagram[0] != typeHello || string(datagram[1:][:len(magic)]) != magic {
		return offer, false
	}
	offer.Key = [keySize]byte(datagram[helloStart:])
	if datagram[helloStart-1] != Version {
		return offer, true
	}
	offer.Cipher = session.Cipher(datagram[helloStart+keySize])
	return offer, len(datagram) == helloSize && offer.Cipher < session.Ciphers
}

// Check takes a hello that passed ParseHello. It returns nil if that proves its address, or else a
// reply that is shorter than the hello, and valid until the next call.
func (s *CookieChecker) Check(now time.Time, from netip.AddrPort, hello []byte) (reply []byte) {
	offer := hello[helloStart:][:keySize+1]
	if hello[helloStart-1] != Version {
		return append(append(append(s.scratch[:0], typeVersion), offer[:echoSize]...), Version)
	}
	epoch := uint64(now.Sub(s.start) / cookieEpoch)
	var cookie [cookieSize]byte
	for _, epoch := range [...]uint64{epoch - 1, epoch} {
		cookie = s.cookie(epoch, from, offer)
		if hmac.Equal(cookie[:], hello[helloSize-cookieSize:]) {
			return nil
		}
	}
	return append(append(append(s.scratch[:0], typeCookie), offer[:echoSize]...), cookie[:]...)
}

func (s *CookieChecker) cookie(epoch uint64, from netip.AddrPort, offer []byte) [cookieSize]byte {
	addr := from.Addr().As16()
	b := binary.BigEndian.AppendUint64(s.scratch[:0], epoch)
	b = binary.BigEndian.AppendUint16(append(b, addr[:]...), from.Port())
	s.mac.Reset()
	s.mac.Write(append(b, offer...))
	return [cookieSize]byte(s.mac.Sum(s.scratch[:0]))
}

// Welcome does the key exchange with a client whose address is proven. It fails for a weak key.
func Welcome(static *ecdh.PrivateKey, offer Offer, terms Terms) (datagram []byte, keys session.Keys, err error) {
	return welcome(newCurve(static), offer, terms)
}

func welcome(curve curve, offer Offer, terms Terms) (datagram []byte, keys session.Keys, err error) {
	state := curve.start(offer.Cipher)
	if _, _, _, err := state.ReadMessage(nil, offer.Key[:]); err != nil {
		return nil, keys, err
	}
	datagram, receive, send, err := state.WriteMessage(append([]byte{typeWelcome}, offer.Key[:echoSize]...), terms.encode())
	if err != nil {
		return nil, keys, err
	}
	return datagram, session.Keys{Cipher: offer.Cipher, Send: send.UnsafeKey(), Receive: receive.UnsafeKey()}, nil
}
