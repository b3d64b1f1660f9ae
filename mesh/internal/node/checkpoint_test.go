package node

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/replica"
)

type drone struct {
	Pos     entity.Vec2 `net:"position"`
	HP      int         `net:""`
	Heading float64
}

// BenchmarkCheckpoint takes and compresses one checkpoint of a world in which some entities have moved
// since the last.
func BenchmarkCheckpoint(b *testing.B) {
	for _, size := range [][2]int{{1000, 100}, {1000, 1000}, {10_000, 1000}} {
		b.Run(fmt.Sprintf("%d/moving=%d", size[0], size[1]), func(b *testing.B) {
			schema, random := entity.NewSchema("drones"), rand.New(rand.NewPCG(1, 1))
			drones := entity.Define[drone](schema, "drone")
			m, err := replica.NewManager(schema, replica.Config{})
			require.NoError(b, err)
			all := make([]*drone, size[0])
			move := func(d *drone) {
				d.Pos, d.Heading = entity.Vec2{X: 100 * random.Float64(), Y: 100 * random.Float64()}, random.Float64()
			}
			for i := range all {
				all[i] = &drone{HP: 100}
				move(all[i])
				drones.Spawn(m, all[i])
			}
			room := &Room{world: (*server.Room)(m)}
			base, err := room.capture(false)
			require.NoError(b, err)
			var sent *delta
			for b.Loop() {
				for i := 0; i < len(all); i += size[0] / size[1] {
					move(all[i])
				}
				next, err := room.capture(false)
				require.NoError(b, err)
				sent, err = compress(next, base)
				require.NoError(b, err)
				base = next
			}
			b.ReportMetric(float64(len(base.data)), "B/whole")
			b.ReportMetric(float64(len(sent.Data)), "B/sent")
		})
	}
}
