package inspect

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/world"
)

const (
	// pageLease is how long one request keeps the monitor running. It is longer than the pause
	// between an open page's requests.
	pageLease = 5 * time.Second
	// maxRows bounds the lists of clients and of bans.
	maxRows = 200
)

type overview struct {
	Game     string    `json:"game"`
	Room     string    `json:"room"`
	Rooms    []string  `json:"rooms"`
	Tick     int64     `json:"tick"`
	TickRate float64   `json:"tickRate"`
	Types    []typeRow `json:"types"`
	History  []sample  `json:"history"`
	// Peers is those that match the search, up to maxRows, and the chosen one in any case.
	Peers     []peerRow `json:"peers"`
	PeerCount int       `json:"peerCount"`
	Budget    *int      `json:"budget"` // that of every client, or nil if they differ
	// MeanSeconds is the time that MeanSent and the traffic of the types are the mean of.
	MeanSeconds float64  `json:"meanSeconds"`
	MeanSent    float64  `json:"meanSent"`
	Bans        []banRow `json:"bans"` // up to maxRows, or nil if the Inspector has no list
	BanCount    int      `json:"banCount"`
}

type typeRow struct {
	settings
	picture
	Name    string     `json:"name"`
	Count   int        `json:"count"`
	Placed  bool       `json:"placed"`
	Bytes   float64    `json:"bytes"`
	Updates float64    `json:"updates"`
	Fields  []fieldRow `json:"fields"` // the position first
}

type fieldRow struct {
	Name     string  `json:"name"`
	Audience string  `json:"audience"` // empty for everyone
	Bytes    float64 `json:"bytes"`
}

type peerRow struct {
	ID        string  `json:"id"`
	Identity  string  `json:"identity"`
	Addr      string  `json:"addr"`
	Connected bool    `json:"connected"`
	RTT       float64 `json:"rtt"`
	Jitter    float64 `json:"jitter"`
	Loss      float64 `json:"loss"`
	Sent      float64 `json:"sent"`
	MeanSent  float64 `json:"meanSent"`
	Received  float64 `json:"received"`
	Queued    int     `json:"queued"`
	Visible   int     `json:"visible"`
	Owned     int     `json:"owned"`
	Budget    int     `json:"budget"`
	Pressure  float64 `json:"pressure"`
}

type banRow struct {
	Target string `json:"target"`
	Until  string `json:"until"`
	Reason string `json:"reason"`
}

func (in *Inspector) overview(ctx context.Context, r *room, query url.Values) (any, error) {
	o := overview{Room: r.m.Name(), Types: []typeRow{}, History: []sample{}}
	var kinds []*world.Kind
	var peers []peerStats
	var samples []trafficSample
	var history []sample
	err := r.do(ctx, func(w *world.World) error {
		r.monitor.watch(pageLease, true)
		o.Game, o.Tick, o.TickRate = w.Store.Schema.Name(), w.Tick, w.TickRate
		kinds, peers, samples, history = w.Kinds, r.monitor.peers, r.monitor.window.samples, r.monitor.history
		for _, kind := range kinds {
			o.Types = append(o.Types, typeRow{settings: settingsOfType(kind), Name: kind.Name, Count: w.Store.Count(kind.Type)})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	mean := meanOf(samples, len(kinds))
	o.MeanSeconds, o.MeanSent, o.Budget = mean.seconds, mean.sent, commonBudget(peers)
	for i, kind := range kinds {
		o.Types[i].describe(kind.Layout, mean.types[i])
	}
	for _, open := range in.openRooms() {
		o.Rooms = append(o.Rooms, open.m.Name())
	}
	o.History, o.Peers, o.PeerCount = append(o.History, history...), peerRows(peers, query), len(peers)
	o.Bans = in.banRows()
	o.Bans, o.BanCount = o.Bans[:min(len(o.Bans), maxRows)], len(o.Bans)
	return o, nil
}

// commonBudget returns nil if the peers' budgets differ.
func commonBudget(peers []peerStats) *int {
	budget := 0
	for i := range peers {
		if i > 0 && peers[i].budget != budget {
			return nil
		}
		budget = peers[i].budget
	}
	return &budget
}

func (t *typeRow) describe(layout *codec.Layout, traffic typeTraffic) {
	t.Bytes, t.Placed, t.Fields = traffic.total, layout.Position != nil, []fieldRow{}
	t.picture, t.Updates = traffic.picture, traffic.updates
	if t.Placed {
		t.Fields = append(t.Fields, fieldRow{Name: layout.Position.Name, Bytes: traffic.position})
	}
	for i := range layout.Fields {
		row := fieldRow{Name: layout.Fields[i].Name, Audience: audience(&layout.Fields[i])}
		if i < len(traffic.fields) {
			row.Bytes = traffic.fields[i]
		}
		t.Fields = append(t.Fields, row)
	}
}

func audience(f *codec.Field) string {
	var names []string
	if f.Owner {
		names = append(names, "owner")
	}
	if f.Team {
		names = append(names, "team")
	}
	if f.Group != "" {
		names = append(names, "group "+f.Group)
	}
	return strings.Join(names, ", ")
}

// peerOrders put the largest first. Any other order is that of joining.
var peerOrders = map[string]func(*peerRow) float64{
	"rtt":      func(p *peerRow) float64 { return p.RTT },
	"loss":     func(p *peerRow) float64 { return p.Loss },
	"sent":     func(p *peerRow) float64 { return p.Sent },
	"meanSent": func(p *peerRow) float64 { return p.MeanSent },
	"received": func(p *peerRow) float64 { return p.Received },
	"pressure": func(p *peerRow) float64 { return p.Pressure },
	"visible":  func(p *peerRow) float64 { return float64(p.Visible) },
}

func peerRows(peers []peerStats, query url.Values) []peerRow {
	rows, chosen, search := []peerRow{}, []peerRow(nil), strings.ToLower(query.Get("search"))
	for i := range peers {
		f := &peers[i]
		row := peerRow{
			ID: f.id.String(), Identity: f.identity, Addr: fmt.Sprint(f.addr), Connected: f.connected,
			RTT: milliseconds(f.stats.RTT), Jitter: milliseconds(f.stats.Jitter), Loss: f.stats.Loss, Sent: f.sent, Received: f.received,
			MeanSent: f.meanSent, Queued: f.stats.Queued, Visible: f.visible, Owned: f.owned, Budget: f.budget, Pressure: f.pressure,
		}
		if row.ID == query.Get("peer") {
			chosen = []peerRow{row}
		}
		if strings.Contains(strings.ToLower(row.ID+" "+row.Identity+" "+row.Addr), search) {
			rows = append(rows, row)
		}
	}
	if key := peerOrders[query.Get("order")]; key != nil {
		slices.SortStableFunc(rows, func(a, b peerRow) int { return cmp.Compare(key(&b), key(&a)) })
	}
	rows = rows[:min(len(rows), maxRows)]
	if chosen != nil && !slices.Contains(rows, chosen[0]) {
		rows = append(rows, chosen...)
	}
	return rows
}
