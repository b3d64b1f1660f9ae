package inspect

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	pageRows = 50
	// The most bytes shown of one value.
	maxCell, maxValue = 120, 4096
)

// entityRow is an entity as last captured. It is only copied during the tick, and format turns it into
// text afterwards.
type entityRow struct {
	ID    netid.ID `json:"id"`
	Type  int      `json:"type"`
	Owner string   `json:"owner"`
	Zone  string   `json:"zone"`
	Team  string   `json:"team"`
	// Values has the position, if any, and then each field. Withheld marks the fields that the chosen
	// client is not sent.
	Values   []string `json:"values"`
	Withheld []bool   `json:"withheld"`

	layout *codec.Layout
	state  codec.State
	pos    [3]float64
	access codec.Access
}

func copyEntity(m *replica.Manager, e *world.Entity, viewer *replica.Peer) *entityRow {
	row := &entityRow{ID: e.ID, Type: e.Type.Index, Zone: e.Zone, Team: e.Team, layout: e.Kind.Layout, access: codec.All}
	row.state.CopyFrom(&e.State)
	row.pos, _ = (*server.Room)(m).World().Index.Position(e.Number)
	if owner := m.Owner(e.ID); owner != nil {
		row.Owner = owner.ID().String()
	}
	if viewer != nil {
		row.access = (*server.Peer)(viewer).Access(e)
	}
	return row
}

func (row *entityRow) format(limit int) {
	row.Values, row.Withheld = []string{}, []bool{}
	if row.layout.Position != nil {
		row.Values, row.Withheld = append(row.Values, positionText(row.layout.Position, row.pos)), append(row.Withheld, false)
	}
	for i := range row.layout.Fields {
		sent := row.layout.Shows(i, row.access)
		row.Values, row.Withheld = append(row.Values, valueText(row.layout.Value(&row.state, i), limit)), append(row.Withheld, !sent)
	}
}

// positionText gives a position in the game's own axes, with the decimals of its step.
func positionText(p *codec.Position, pos [3]float64) string {
	if p.YUp && p.Dims == 3 {
		pos[1], pos[2] = pos[2], pos[1]
	}
	parts := make([]string, p.Dims)
	for i := range parts {
		parts[i] = strconv.FormatFloat(pos[i], 'f', max(int(math.Ceil(-math.Log10(p.Step)-1e-9)), 0), 64)
	}
	return strings.Join(parts, ", ")
}

// valueText formats a value as JSON on the server, since JavaScript would round a 64-bit integer.
func valueText(value any, limit int) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		fmt.Fprintln(&text, value)
	}
	if whole := strings.TrimSuffix(text.String(), "\n"); len(whole) <= limit {
		return whole
	}
	return strings.ToValidUTF8(text.String()[:limit], "") + "…"
}

type entityPage struct {
	Rows []*entityRow `json:"rows"`
	Next int          `json:"next"` // where the next page starts, or 0
}

// entities lists a page of one type or, with a peer, of what that peer sees of it.
func (*Inspector) entities(ctx context.Context, r *room, query url.Values) (any, error) {
	page, kind := entityPage{Rows: []*entityRow{}}, number(query, "type")
	for next, more := number(query, "from"), true; more; {
		err := r.do(ctx, func(w *world.World) error {
			p := r.peer(query.Get("peer"))
			for n := 0; n < 4*entitiesPerJob && next < len(w.Entities) && page.Next == 0; n, next = n+1, next+1 {
				switch e := w.Entities[next]; {
				case e == nil || e.Gone || e.Type.Index != kind || p != nil && !p.Sees(e.ID):
				case len(page.Rows) == pageRows:
					page.Next = next
				default:
					page.Rows = append(page.Rows, copyEntity(r.m, e, p))
				}
			}
			more = next < len(w.Entities) && page.Next == 0
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	for _, row := range page.Rows {
		row.format(maxCell)
	}
	return page, nil
}

type entityDetail struct {
	*entityRow
	settings
	Parent   netid.ID `json:"parent"`
	Children int      `json:"children"`
	Always   bool     `json:"always"`
	Dormant  bool     `json:"dormant"`
	// Scope is why the chosen client sees it or does not.
	Scope *interest.Reason `json:"scope"`
}

func (*Inspector) entity(ctx context.Context, r *room, query url.Values) (any, error) {
	var d entityDetail
	err := r.do(ctx, func(w *world.World) error {
		e, err := findEntity(w, query.Get("id"))
		if err != nil {
			return err
		}
		p := r.peer(query.Get("peer"))
		d = entityDetail{
			entityRow: copyEntity(r.m, e, p), settings: settingsOf(e.Tuning, e.Kind.Tuned()),
			Children: len(e.Children), Always: e.Tuned.Always, Dormant: e.Tuned.Dormant,
		}
		if e.Parent != nil {
			d.Parent = e.Parent.ID
		}
		if p != nil {
			d.Scope = new(explain(w, p, e))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	d.format(maxValue)
	return d, nil
}

func findEntity(w *world.World, text string) (*world.Entity, error) {
	id, err := strconv.ParseUint(strings.TrimPrefix(text, "#"), 10, 64)
	if e := w.Get(netid.ID(id)); err == nil && e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("%w: %q is not the ID of one that exists now. The Entities view lists them", replica.ErrNoEntity, text)
}

// explain says whether a peer sees an entity, and lists the reasons in order of precedence.
func explain(w *world.World, p *replica.Peer, e *world.Entity) interest.Reason {
	viewer, seen, root := (*server.Peer)(p), p.Sees(e.ID), e
	for root.Parent != nil && root.Owner != viewer.Player() && !root.Tuned.Always {
		root = root.Parent
	}
	verdict := interest.Reason{Picks: seen, Text: "Not in scope"}
	if seen {
		verdict.Text = "In scope"
	}
	var cause interest.Reason
	switch {
	case viewer.Feed() == nil:
		verdict.Parts = []interest.Reason{{Text: "The client is loading or away, and is sent no state"}}
		return verdict
	case root.Owner == viewer.Player():
		cause = interest.Reason{Picks: true, Text: "The client owns it"}
	case root.Tuned.Always:
		cause = interest.Reason{Picks: true, Text: fmt.Sprintf("#%v is always visible", root.ID)}
	default:
		cause = viewer.View().Explain(w.Index, root.Number, seen)
	}
	if root != e {
		cause = interest.Reason{Picks: cause.Picks, Text: fmt.Sprintf("It goes with its ancestor #%v", root.ID), Parts: []interest.Reason{cause}}
	}
	for child := e; cause.Picks && child != root; child = child.Parent {
		if viewer.View().Hides(w.Index, root.Number, child.Number, root.FamilyZone()) {
			cause = interest.Reason{Text: fmt.Sprintf("Where: the game's function rejects #%v, whose ancestor #%v is in scope", child.ID, root.ID)}
		}
	}
	verdict.Parts = []interest.Reason{cause}
	if cause.Picks != seen {
		verdict.Text += ", until the next check within three ticks"
	}
	return verdict
}
