package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"

	"github.com/reckon/reckon/transport"
)

// offerParameter is in the query of a client that wants an offer. A server that has none ignores it.
const offerParameter = "webtransport"

const maxHashes = 4

// Offer tells a client, over its WebSocket, how to reach the same server by WebTransport.
type Offer struct {
	URL string
	// Hashes are those of the certificates that the server may present. With none, it has one from an authority.
	Hashes [][sha256.Size]byte
}

// Upgrader is how a client takes up an offer.
type Upgrader func(ctx context.Context, offer Offer) (DatagramSocket, error)

func appendOffer(dst []byte, offer Offer) []byte {
	dst = appendHeader(dst, frameOffer, 2+len(offer.Hashes)*sha256.Size+len(offer.URL))
	dst = append(dst, offerVersion, byte(len(offer.Hashes)))
	for _, hash := range offer.Hashes {
		dst = append(dst, hash[:]...)
	}
	return append(dst, offer.URL...)
}

// parseOffer reads the body of an offer frame.
func parseOffer(body []byte) (offer Offer, err error) {
	switch {
	case len(body) > 0 && body[0] != offerVersion:
		return offer, fmt.Errorf("%w: the server speaks version %d of WebTransport's protocol, and the client %d", transport.ErrVersion, body[0], offerVersion)
	case len(body) < 2 || body[1] > maxHashes || len(body) < 2+int(body[1])*sha256.Size:
		return offer, violation("an offer is malformed")
	}
	rest := body[2:]
	for range body[1] {
		offer.Hashes, rest = append(offer.Hashes, [sha256.Size]byte(rest)), rest[sha256.Size:]
	}
	offer.URL = string(rest)
	if u, err := url.Parse(offer.URL); err != nil || u.Scheme != "https" || u.Host == "" {
		return Offer{}, violation("an offer has no https URL")
	}
	return offer, nil
}
