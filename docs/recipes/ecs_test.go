package recipes_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

// storage stands for your ECS. It has a slice for each component, and a row for each entity.
type storage struct {
	place   []entity.Vec2
	health  []uint8
	changed []bool
	net     []netid.ID
}

// Mob is the part of a row that clients need.
type Mob struct {
	Pos entity.Vec2 `net:"position"`
	HP  uint8       `net:""`
	row int         // the client's own row for this mob
}

var (
	horde = entity.NewSchema("horde")
	Mobs  = entity.Define[Mob](horde, "mob", entity.Dormant(true))
)

func copyIn(m *replica.Manager, s *storage) { // the server's last system in each tick
	for row, id := range s.net {
		mob := Mob{Pos: s.place[row], HP: s.health[row]}
		if id == netid.None {
			s.net[row] = Mobs.Spawn(m, new(mob))
		} else if s.changed[row] {
			Mobs.Set(m, id, mob)
		}
		s.changed[row] = false
	}
}

func mirror(c *replica.Client, s *storage) { // once, on the client
	Mobs.OnEnter(c, func(_ netid.ID, mob *Mob) { mob.row = s.addRow() })
	Mobs.OnExit(c, func(_ netid.ID, mob *Mob, _ entity.Exit) { s.removeRow(mob.row) })
}

func copyOut(c *replica.Client, s *storage) { // in each frame, after c.Update
	for _, mob := range Mobs.All(c) {
		s.place[mob.row], s.health[mob.row] = mob.Pos, mob.HP
	}
}

func (s *storage) addRow() int {
	s.place, s.health = append(s.place, entity.Vec2{}), append(s.health, 100)
	s.changed, s.net = append(s.changed, false), append(s.net, netid.None)
	return len(s.net) - 1
}

// removeRow only marks the row, which is all that the test needs.
func (s *storage) removeRow(row int) { s.health[row] = 0 }

func TestAnECSIsCopiedToAClient(t *testing.T) {
	w := replicatest.New(t, horde, replica.Config{})
	m, server, client := w.Server, new(storage), new(storage)
	runner, sleeper := server.addRow(), server.addRow()
	w.Step = func(dt time.Duration) {
		if server.place[runner].X < 9.9 {
			server.place[runner].X += 5 * dt.Seconds()
			server.changed[runner] = true
		}
		copyIn(m, server)
	}
	c := w.Join(far, func(c *replica.Client) { mirror(c, client) })
	w.OnFrame(c, func(time.Time) {
		copyOut(c, client)
		require.Less(t, client.place[runner].X, 10.01, "the runner does not overshoot when it is no longer copied")
	})
	w.Run(3 * time.Second)
	require.InDelta(t, 10, client.place[runner].X, 0.01)

	server.health[sleeper], server.changed[sleeper] = 60, true
	w.Run(time.Second)
	require.Equal(t, []uint8{100, 60}, client.health)

	m.Despawn(server.net[sleeper])
	w.Run(time.Second)
	require.Equal(t, []uint8{100, 0}, client.health)
}
