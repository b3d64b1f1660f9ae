package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/replica"
)

func (in *Inspector) builtins() map[string]command {
	all := []command{
		{"help", "list the commands", 0, true, (*call).help},
		{"rooms", "list the open rooms", 0, true, (*call).rooms},
		{"types", "list the entity types, with their settings", 0, true, (*call).types},
		{"clients", "list the clients", 0, true, (*call).clients},
		{"show ID", "print an entity's fields", 1, true, (*call).show},
		{"why CLIENT ID", "say why a client sees an entity, or does not", 2, true, (*call).why},
		{"rate TYPE|ID HZ", "set the most updates a second; 0 is every tick", 2, false, rateSetting.run},
		{"tolerance TYPE|ID DISTANCE", "set how far a client's position may stray", 2, false, toleranceSetting.run},
		{"maxtolerance TYPE|ID DISTANCE|auto", "set how far pressure may loosen the tolerance", 2, false, maxToleranceSetting.run},
		{"priority TYPE|ID WEIGHT", "set the share of a short budget", 2, false, prioritySetting.run},
		{"reset TYPE|ID", "undo all tuning, the game's own too", 1, false, (*call).reset},
		{"budget CLIENT|all BYTES", "cap the bytes a second, as in 8k; 0 lifts the cap", 2, false, (*call).budget},
		{"kick CLIENT [REASON]", "disconnect a client", 1, false, (*call).kick},
	}
	if in.config.Bans != nil {
		all = append(all,
			command{"ban CLIENT|ADDRESS TIME [REASON]", "ban an address or a prefix: 90m, 7d or forever", 2, false, (*call).ban},
			command{"unban ADDRESS", "lift a ban", 1, false, (*call).unban},
			command{"bans", "list the bans", 0, true, (*call).bans},
		)
	}
	byName := map[string]command{}
	for _, cmd := range all {
		name, _, _ := strings.Cut(cmd.usage, " ")
		byName[name] = cmd
	}
	return byName
}

func (c *call) rooms() (string, error) {
	var rows []string
	for _, r := range c.in.openRooms() {
		rows = append(rows, strconv.Quote(r.m.Name()))
	}
	return table(rows), nil
}

func (c *call) types() (string, error) {
	rows := []string{"TYPE\tCOUNT\tRATE\tTOLERANCE\tPRIORITY\tMAX TOLERANCE"}
	err := c.inWorld(func(_ *replica.Manager, w *world.World) error {
		for _, kind := range w.Kinds {
			t := kind.Tuned()
			rows = append(rows, fmt.Sprintf("%s\t%d\t%v\t%v\t%v\t%s", kind.Name, w.Store.Count(kind.Type), t.Rate, t.Tolerance, t.Priority, formatMaxTolerance(t)))
		}
		return nil
	})
	return table(rows), err
}

func (c *call) clients() (string, error) {
	r, err := c.in.room(c.room)
	if err != nil {
		return "", err
	}
	var peers []*replica.Peer
	var stats []peerStats
	for first := true; err == nil && (first || len(stats) < len(peers)); first = false {
		err = r.do(c.ctx, func(*world.World) error {
			if first {
				peers = slices.Collect(r.m.Peers())
			}
			for _, p := range peers[len(stats):min(len(stats)+peersPerTick, len(peers))] {
				stats = append(stats, statsOf(p))
			}
			return nil
		})
	}
	rows := []string{"CLIENT\tADDRESS\tRTT\tLOSS\tSEES\tBUDGET\tPRESSURE\tIDENTITY"}
	for _, f := range stats {
		rows = append(rows, fmt.Sprintf("%v\t%v\t%.0f ms\t%.1f%%\t%d\t%d\t%.1f\t%q",
			f.id, f.addr, milliseconds(f.stats.RTT), 100*f.stats.Loss, f.visible, f.budget, f.pressure, f.identity))
	}
	return table(rows), err
}

func (c *call) show() (string, error) {
	var row *entityRow
	err := c.inWorld(func(m *replica.Manager, w *world.World) error {
		e, err := findEntity(w, c.args[0])
		if err == nil {
			row = copyEntity(m, e, nil)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	row.format(maxValue)
	var described typeRow
	described.describe(row.layout, typeTraffic{})
	rows := []string{fmt.Sprintf("%s #%v", row.layout.Name, row.ID)}
	for i, field := range described.Fields {
		rows = append(rows, field.Name+"\t"+row.Values[i])
	}
	return table(rows), nil
}

func (c *call) why() (text string, err error) {
	err = c.inWorld(func(m *replica.Manager, w *world.World) error {
		p, err := findPeer(m, c.args[0])
		if err != nil {
			return err
		}
		e, err := findEntity(w, c.args[1])
		if err == nil {
			text = explain(w, p, e).Lines()
		}
		return err
	})
	return text, err
}

func (c *call) kick() (text string, err error) {
	err = c.inWorld(func(m *replica.Manager, _ *world.World) error {
		p, err := findPeer(m, c.args[0])
		if err == nil {
			p.Kick(cmp.Or(strings.Join(c.args[1:], " "), "by an operator"))
			text = "kicked " + peerName(p.ID().String(), p.Identity())
		}
		return err
	})
	return text, err
}

// peerName names a client in an answer. Its identity is quoted, since a player may have chosen it.
func peerName(id, identity string) string {
	if identity == "" {
		return id
	}
	return strconv.Quote(identity)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// minIDPrefix is the fewest characters of an ID that name a client, so that a typing mistake names none.
const minIDPrefix = 4

// findPeer takes a client's ID, the start of that, or its identity. A whole ID comes first, so that
// a player cannot escape a kick by taking another player's ID as its identity.
func findPeer(m *replica.Manager, name string) (*replica.Peer, error) {
	var found []*replica.Peer
	lower := strings.ToLower(name)
	for p := range m.Peers() {
		switch id := p.ID().String(); {
		case id == lower:
			return p, nil
		case name != "" && p.Identity() == name, len(name) >= minIDPrefix && strings.HasPrefix(id, lower):
			found = append(found, p)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("there is no client %q in this room: it may have left. Give an ID or an identity from the list of clients", name)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%q names %d clients: give a whole ID from the list of clients", name, len(found))
}
