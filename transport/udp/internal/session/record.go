package session

import (
	"crypto/cipher"
	"crypto/fips140"
	"encoding/binary"

	"github.com/flynn/noise"
)

// A datagram of a session is
//
//	0, then the low 15 bits of the packet's number
//	the connection's ID, 4 bytes, from the client only
//	the packet (see packet.go), sealed with the connection's cipher
//	the cipher's tag

// Keys are what a handshake yields to one end.
type Keys struct {
	Cipher        Cipher
	Send, Receive [32]byte
}

// ID returns the connection that a client's datagram names, or false if it names none.
func ID(datagram []byte) (uint32, bool) {
	if len(datagram) < numberSize+idSize {
		return 0, false
	}
	return binary.BigEndian.Uint32(datagram[numberSize:]), true
}

// ratchet yields the key for each run of packetsPerKey packets. Earlier keys cannot be had from it.
type ratchet [32]byte

func (r *ratchet) next(c Cipher) (aead cipher.AEAD) {
	// In strict FIPS mode package udp starts no session, unless the program has exempted it.
	fips140.WithoutEnforcement(func() {
		aead = c.aead(*r)
		state := noise.UnsafeNewCipherState(noise.NewCipherSuite(noise.DH25519, c.Noise(), noise.HashSHA256), *r, 0)
		state.Rekey()
		*r = state.UnsafeKey()
	})
	return aead
}

type sealer struct {
	ratchet ratchet
	key     cipher.AEAD
	epoch   int64
	nonce   nonce
	cipher  Cipher
}

func newSealer(c Cipher, key [32]byte) sealer {
	s := sealer{ratchet: key, cipher: c}
	s.key = s.ratchet.next(s.cipher)
	return s
}

// seal encrypts in place what follows the header.
func (s *sealer) seal(datagram []byte, header int, number int64) []byte {
	for ; s.epoch < number/packetsPerKey; s.epoch++ {
		s.key = s.ratchet.next(s.cipher)
	}
	binary.BigEndian.PutUint16(datagram, uint16(number)&0x7fff)
	sealed := s.key.Seal(datagram[header:header], s.nonce.of(s.cipher, number), datagram[header:], datagram[:header])
	return datagram[:header+len(sealed)]
}

type opener struct {
	ratchet                 ratchet
	previous, current, next cipher.AEAD
	seen                    window
	nonce                   nonce
	cipher                  Cipher
}

func newOpener(c Cipher, key [32]byte) opener {
	o := opener{ratchet: key, cipher: c}
	o.current = o.ratchet.next(o.cipher)
	return o
}

// open decrypts a datagram in place, unless it is forged, replayed or too old.
func (o *opener) open(datagram []byte, header int) (plain []byte, number int64, ok bool) {
	if len(datagram) <= header+o.cipher.tagSize() || len(datagram) > MaxDatagram {
		return nil, 0, false
	}
	lowest := max(o.seen.top-replayWindow+1, 1)
	number = lowest + (int64(binary.BigEndian.Uint16(datagram))-lowest)&0x7fff
	if o.seen.has(number) {
		return nil, 0, false
	}
	key, step := o.current, number/packetsPerKey-o.seen.top/packetsPerKey
	if step < 0 {
		key = o.previous
	} else if step > 0 {
		if o.next == nil {
			o.next = o.ratchet.next(o.cipher)
		}
		key = o.next
	}
	plain, err := key.Open(datagram[header:header], o.nonce.of(o.cipher, number), datagram[header:], datagram[:header])
	if err != nil {
		return nil, 0, false
	}
	if step > 0 {
		o.previous, o.current, o.next = o.current, o.next, nil
	}
	o.seen.add(number)
	if o.seen.top%packetsPerKey >= replayWindow {
		o.previous = nil
	}
	return plain, number, true
}

// window is a set of packet numbers that remembers the last replayWindow of them.
type window struct {
	top  int64
	bits [replayWindow / 64]uint64
}

func (w *window) has(n int64) bool {
	return n > 0 && n <= w.top && n > w.top-replayWindow && w.bits[n%replayWindow/64]>>(n%64)&1 != 0
}

func (w *window) add(n int64) {
	if n-w.top >= replayWindow {
		w.top, w.bits = n, [replayWindow / 64]uint64{}
	}
	for w.top < n {
		w.top++
		w.bits[w.top%replayWindow/64] &^= 1 << (w.top % 64)
	}
	w.bits[n%replayWindow/64] |= 1 << (n % 64)
}
