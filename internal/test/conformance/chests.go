package conformance

import (
	"math"
	"math/rand/v2"
	"net/netip"

	"github.com/reckon/reckon/entity"
)

// fillChests changes a few fields of each chest, and who may see which.
func (s *paradeServer) fillChests() {
	const count = 2
	for chests.Len(s) < count {
		chests.Spawn(s, &chest{Born: int32(s.Tick())})
	}
	for id, c := range chests.All(s) {
		for range s.random.IntN(3) {
			s.changeField(c)
		}
		if s.random.IntN(20) > 0 {
			continue
		}
		s.SetTeam(id, oneOf(s.random, "red", "blue"))
		s.Disown(id)
		for p := range s.Peers() {
			p.SetTeams("red")
			if s.random.IntN(2) == 0 {
				p.Own(id)
			}
		}
	}
	id, c := chests.First(s)
	if s.every(100, 3) {
		c.Bytes = make([]byte, 1300) // too large for a packet
	}
	if s.every(100, 4.5) {
		s.Despawn(id)
	}
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

// toggle removes a key from a map that has it, or else sets it.
func toggle[K comparable, V any](m *map[K]V, key K, value V) {
	if _, ok := (*m)[key]; ok {
		delete(*m, key)
		return
	}
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (s *paradeServer) changeField(c *chest) {
	r := s.random
	text, n := oneOf(r, "", "red", "blue", "hé😀", "a \"b\"\n\\"), r.Int32N(106)-5
	oneOf(r,
		func() { c.Bool, c.Ranged = !c.Bool, n },
		func() { c.Int64 = oneOf[int64](r, math.MinInt64, math.MaxInt64, -1, 0, r.Int64()) },
		func() { c.Uint64, c.Hash = oneOf[uint64](r, math.MaxUint64, 1<<53+1, 0), r.Uint64() },
		func() { c.Float32, c.Float64 = r.Float32()*1000, r.NormFloat64() },
		func() { c.Stepped, c.Angle = r.NormFloat64()*100, r.NormFloat64()*4 },
		func() {
			c.Quat = entity.Quat{X: r.NormFloat64(), Y: r.NormFloat64(), Z: r.NormFloat64(), W: r.NormFloat64()}
		},
		func() { c.Ref = oneOf(r, 0, firstOf(s, movers[0]), firstOf(s, movers[1])) },
		func() { c.Name = text },
		func() { c.Tag = text },
		func() { c.Bytes, c.Padded = []byte(text), [4]byte{byte(n), 0, byte(n % 2)} },
		func() {
			c.Binary = oneOf(r, netip.Addr{}, netip.IPv6Loopback(), netip.AddrFrom4([4]byte{192, 0, 2, byte(n)}))
		},
		func() { c.Any = oneOf[any](r, nil, text, []any{n, text, nil}) },
		func() { c.Pointer = oneOf(r, nil, &cell{int8(n), text}) },
		func() { c.List = append(c.List, item{text, make([]int8, n&3)}) },
		func() { c.List = append(c.List, item{Name: text}) },
		func() {
			if len(c.List) > 0 {
				i := r.IntN(len(c.List))
				c.List[i].Marks = []int8{int8(n), -128}
				c.List = c.List[:max(i+1, len(c.List)/2)]
			}
		},
		func() { toggle(&c.ByName, text, float64(n)/2) },
		func() { toggle(&c.ByCell, cell{int8(n%2 - 1), oneOf(r, "", "x")}, uint8(n)) },
		func() { toggle(&c.Set, oneOf[uint16](r, 0, 3, 900, 65535), struct{}{}) },
		func() { c.Slots[n&1] = int16(n * 300) },
		func() { c.Secret, c.Plan, c.Born = n, -n, n },
	)()
}
