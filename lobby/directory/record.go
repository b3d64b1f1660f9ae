package directory

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/lobby/internal/wire"
)

// format is the version of every kind of stored value.
const format = 1

type serverRecord struct {
	Format int `json:"format"`
	wire.Heartbeat
}

type keyRecord struct {
	Format int      `json:"format"`
	Seed   wire.Key `json:"ed25519_seed"`
}

type gameRecord struct {
	Format int `json:"format"`
	rendezvous.Game
}

func parseGame(value []byte) (*rendezvous.Game, error) {
	var r gameRecord
	if err := json.Unmarshal(value, &r); err != nil {
		return nil, err
	}
	if r.Format != format {
		return nil, fmt.Errorf("a game's record has format %d, and this release reads %d", r.Format, format)
	}
	return &r.Game, r.Check()
}

func parseServer(value []byte) (wire.Heartbeat, error) {
	var r serverRecord
	if err := json.Unmarshal(value, &r); err != nil {
		return wire.Heartbeat{}, err
	}
	if r.Format != format {
		return wire.Heartbeat{}, fmt.Errorf("the record has format %d, and this release reads %d", r.Format, format)
	}
	return r.Heartbeat, r.Check()
}

func parseKey(value []byte) (ed25519.PrivateKey, error) {
	var r keyRecord
	err := json.Unmarshal(value, &r)
	if r.Format > format {
		return nil, fmt.Errorf("the signing key has format %d, and this release reads %d", r.Format, format)
	}
	if err != nil || r.Format != format || r.Seed == (wire.Key{}) {
		return nil, errors.New("the signing key is damaged: delete it from the bucket " + keysBucket + ", and a new one is made")
	}
	return ed25519.NewKeyFromSeed(r.Seed[:]), nil
}
