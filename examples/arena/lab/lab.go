// Package lab serves the arena to browsers, with the inspector and the page's network lab: sliders
// for a player's link, and for the rate and tolerance of entities.
package lab

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/examples/internal/site"
	"github.com/reckon/reckon/replica"
)

// The limits of the sliders.
const (
	MinBudget  = 1000 // bytes a second, the least that Peer.SetBudget takes
	MaxLatency = 500  // ms
	maxLoss    = 0.5
	maxBudget  = 1 << 30
)

// LinkRequest sets the caller's own link.
type LinkRequest struct {
	Latency float64 // ms, each way
	Loss    float64
	Budget  int // bytes a second; zero is as many as -budget allows
}

// The calls that the page makes.
var (
	LinkCall = replica.DefineCall[LinkRequest, bool](game.Schema, "link", replica.MaxSize(256), replica.MaxRate(30))
	TuneCall = replica.DefineCall[TuneRequest, bool](game.Schema, "tune", replica.MaxSize(512), replica.MaxRate(30))

	errNoToken = errors.New("this needs the inspector's token: open the link that the arena printed")
)

// Lab is the server's side of the page.
type Lab struct {
	*game.Game
	Site  *site.Site
	Token string // the inspector's, which tuning and the true positions need too

	players  *link.Lagging
	config   game.Config // its Budget is the highest that a player may choose, unless zero
	watchers []func()    // requests for the true positions, waiting for the end of this tick
}

func (l *Lab) acceptsToken(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(l.Token)) == 1
}

func (l *Lab) setLink(from replica.From, r LinkRequest) (bool, error) {
	most := cmp.Or(l.config.Budget, maxBudget)
	r.Budget = cmp.Or(r.Budget, l.config.Budget)
	err := errors.Join(checkRange("latency", r.Latency, 0, MaxLatency), checkRange("loss", r.Loss, 0, maxLoss),
		checkRange("budget", float64(cmp.Or(r.Budget, most)), MinBudget, float64(most)))
	if err != nil {
		return false, err
	}
	if !l.players.Set(from.Peer.Addr(), time.Duration(r.Latency*float64(time.Millisecond)), r.Loss) {
		return false, errors.New("only a browser's link can be set: for bots, use -latency and -loss")
	}
	from.Peer.SetBudget(r.Budget)
	return true, nil
}

func checkRange(name string, value, least, most float64) error {
	if value >= least && value <= most {
		return nil
	}
	return fmt.Errorf("%s %v: give from %v to %v", name, value, least, most)
}
