package lab

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/web"
	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/examples/internal/site"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
)

// Setup is what the page needs to know of the game, beyond what is replicated.
type Setup struct {
	Edge                              float64
	Sectors                           int // along each side
	ViewRadius, LeaveRadius, GunRange float64
	Budget                            int
	Rates                             map[string]float64
	Token                             string // the inspector's, given only to a browser that is on this machine, or that has shown it
	Levels                            int    `json:",omitempty"` // in a cluster
}

// NewSetup returns the setup of a match, without a token.
func NewSetup(c game.Config) Setup {
	m := game.NewMap(c)
	return Setup{
		Edge: m.Edge, Sectors: m.Across, Budget: c.Budget, Rates: c.Rates,
		ViewRadius: game.ViewRadius, LeaveRadius: game.LeaveRadius, GunRange: game.GunRange,
	}
}

// Serve opens a game, its lab and the inspector to browsers at addr. Call it before the Manager's
// Run, and call AfterStep in each tick. bans is the list that the game's other listeners use.
func Serve(addr string, g *game.Game, c game.Config, bans *transport.Bans) (*Lab, error) {
	s, err := site.Listen(addr, web.Files, bans)
	if err != nil {
		return nil, err
	}
	inspector := inspect.New(g.Manager, inspect.Config{Bans: bans})
	l := &Lab{Game: g, Site: s, Token: inspector.Token(), players: &link.Lagging{Listener: s.Players}, config: c}
	g.Manager.Serve(l.players)
	g.ServeVoice()
	LinkCall.Handle(g.Manager, l.setLink)
	TuneCall.Handle(g.Manager, l.tune)

	setup := NewSetup(c)
	s.Handle("/inspect/", inspector)
	s.HandleFunc("GET /truth", l.serveTruth)
	s.HandleFunc("GET /figures", l.serveFigures)
	s.HandleFunc("GET /setup", func(w http.ResponseWriter, r *http.Request) {
		answer := setup
		if s.Local(r) || l.acceptsToken(tokenOf(r)) {
			answer.Token = l.Token
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(answer) // fails if the browser has gone
	})
	return l, nil
}

// PrintLinks writes the URLs of the game and the inspector.
func (l *Lab) PrintLinks(w io.Writer) {
	fmt.Fprintln(w, "arena: play at", l.Site.URL)
	if !l.Site.Loopback {
		fmt.Fprintf(w, "arena: play and tune the server at %s#token=%s\n", l.Site.URL, l.Token)
	}
	fmt.Fprintf(w, "arena: inspect at %sinspect/?token=%s\n", l.Site.URL, l.Token)
}
