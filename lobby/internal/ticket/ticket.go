// Package ticket signs and redeems join tickets. A ticket is this, in unpadded URL-safe base64:
//
//	 1  version
//	32  the server's key
//	32  the server's run
//	 8  when it expires, in milliseconds on that run's clock, big-endian
//	16  a random serial
//	 n  the player's identity
//	64  the Ed25519 signature of signedAs and all of the above
package ticket

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport"
)

// MaxIdentity is the most bytes in a player's identity.
const MaxIdentity = 256

const (
	version   = 1
	signedAs  = "reckon join ticket\x00"
	fixedSize = 1 + 32 + 32 + 8 + 16
	minSize   = fixedSize + ed25519.SignatureSize
)

var encoding = base64.RawURLEncoding

// Errors wrap one of package transport's, so their text reaches the client.
var (
	errNotTicket = fmt.Errorf("%w: this server needs a ticket from its directory", transport.ErrDenied)
	errForged    = fmt.Errorf("%w: the ticket is not signed by this server's directory", transport.ErrDenied)
	errOther     = fmt.Errorf("%w: the ticket is for another server", transport.ErrDenied)
	errRestarted = fmt.Errorf("%w: the ticket is for another run of this server", transport.ErrDenied)
	errExpired   = fmt.Errorf("%w: the ticket has expired", transport.ErrDenied)
	errUsed      = fmt.Errorf("%w: the ticket has been used", transport.ErrDenied)
	errBusy      = fmt.Errorf("%w: too many players have just joined", transport.ErrFull)
)

// Ticket lets one player into one run of one server, once.
type Ticket struct {
	Server, Run wire.Key
	Expires     uint64
	Identity    string

	serial [16]byte
}

// Sign returns the ticket as text, under a new serial.
func (t Ticket) Sign(key ed25519.PrivateKey) string {
	rand.Read(t.serial[:])
	body := slices.Concat([]byte{version}, t.Server[:], t.Run[:], binary.BigEndian.AppendUint64(nil, t.Expires), t.serial[:], []byte(t.Identity))
	return encoding.EncodeToString(append(body, ed25519.Sign(key, append([]byte(signedAs), body...))...))
}

// Parse returns the ticket in text, if signer signed it.
func Parse(signer wire.Key, text []byte) (Ticket, error) {
	if len(text) > encoding.EncodedLen(minSize+MaxIdentity) {
		return Ticket{}, errNotTicket
	}
	b, err := encoding.AppendDecode(nil, text)
	if err != nil || len(b) < minSize || b[0] != version {
		return Ticket{}, errNotTicket
	}
	body, signature := b[:len(b)-ed25519.SignatureSize], b[len(b)-ed25519.SignatureSize:]
	// The zero key is a point of small order, under which anyone can sign.
	if signer == (wire.Key{}) || !ed25519.Verify(signer[:], append([]byte(signedAs), body...), signature) {
		return Ticket{}, errForged
	}
	return Ticket{
		Server: wire.Key(body[1:]), Run: wire.Key(body[33:]), Expires: binary.BigEndian.Uint64(body[65:]),
		serial: [16]byte(body[73:]), Identity: string(body[fixedSize:]),
	}, nil
}
