package conformance

import (
	"errors"
	"net/netip"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// The game that every client plays. Each runner has its types and steps again, from the README, which
// must change with this file.

type mover struct {
	Turn  float64     `net:"angle,smooth"`
	Tilt  entity.Quat `net:"smooth,orientation"`
	Fuel  float64     `net:"min=0,max=1,bits=8,smooth,rate=3"`
	Lap   uint8       `net:"marker"`
	Cargo []byte      `net:""`
	Load  int32       `net:"group=load"`
	Pos   entity.Vec3 `net:"position,step=0.01,tolerance=0.03,up=y"`
}

type gauge struct {
	Level float64 `net:"smooth"`
}

type kart struct {
	Speed float64     `net:"step=0.001"`
	Turn  float64     `net:"angle,smooth,orientation"`
	Pos   entity.Vec2 `net:"position,step=0.01"`
}

type pointer struct {
	Turn float64     `net:"angle,smooth,client,orientation"`
	Pos  entity.Vec2 `net:"position,step=0.01,client"`
}

type marker struct {
	Pos entity.Vec2 `net:"position,step=0.01,client"`
}

type coaster struct {
	Vel entity.Vec2 `net:"step=0.01"`
	Pos entity.Vec2 `net:"position,step=0.01"`
}

// body is a runner, a crate that it pushes, a ball that it kicks, or one of its shots.
type body struct {
	Speed  float64     `net:"step=0.001"`
	Turn   float64     `net:"angle,smooth,orientation"`
	Reload uint8       `net:""`
	Pos    entity.Vec2 `net:"position,step=0.01"`
	jammed bool        // on the server alone
}

// flag is what a client asks the server to spawn.
type flag struct {
	Height uint8       `net:""`
	Pos    entity.Vec2 `net:"position,step=0.01"`
}

type cell struct {
	Col int8
	Row string
}

type item struct {
	Name  string `net:"intern"`
	Marks []int8 `net:""`
}

// chest has a field of every kind.
type chest struct {
	Bool    bool                `net:""`
	Ranged  int32               `net:"min=-5,max=100"`
	Int64   int64               `net:""`
	Uint64  uint64              `net:""`
	Hash    uint64              `net:"bits=64"`
	Float32 float32             `net:""`
	Float64 float64             `net:""`
	Stepped float64             `net:"step=0.01"`
	Angle   float64             `net:"angle"`
	Quat    entity.Quat         `net:""`
	Ref     netid.ID            `net:""`
	Name    string              `net:"maxlen=40"`
	Tag     string              `net:"intern"`
	Bytes   []byte              `net:""`
	Padded  [4]byte             `net:""`
	Binary  netip.Addr          `net:""`
	Any     any                 `net:""`
	Pointer *cell               `net:""`
	List    []item              `net:""`
	ByName  map[string]float64  `net:"step=0.5"`
	ByCell  map[cell]uint8      `net:""`
	Set     map[uint16]struct{} `net:""`
	Slots   [2]int16            `net:""`
	Secret  int32               `net:"owner"`
	Plan    int32               `net:"team"`
	Born    int32               `net:"once"`
}

// line is the value of the events news and say.
type line struct {
	N    int32
	Text string
}

type pedal struct {
	Force int32 `net:"min=-3,max=3"`
}

var (
	parade = entity.NewSchema("parade")
	movers = []*entity.Type[mover]{
		entity.Define[mover](parade, "quick"),
		entity.Define[mover](parade, "slow", entity.Rate(2)),
		entity.Define[mover](parade, "ahead", entity.Rate(10), entity.Extrapolate),
	}
	pointers = []*entity.Type[pointer]{
		entity.Define[pointer](parade, "pointer", entity.Rate(10)),
		entity.Define[pointer](parade, "pointer ahead", entity.Extrapolate),
	}
	markers  = entity.Define[marker](parade, "marker", entity.Rate(7), entity.Snap)
	gauges   = entity.Define[gauge](parade, "gauge", entity.Rate(4))
	karts    = entity.Define[kart](parade, "kart", entity.Rate(15))
	coasters = entity.Define[coaster](parade, "coaster", entity.Simulate(coast))
	runners  = entity.Define[body](parade, "runner")
	crates   = entity.Define[body](parade, "crate")
	balls    = entity.Define[body](parade, "ball", entity.Rate(15))
	arrows   = entity.Define[body](parade, "arrow")
	stones   = entity.Define[body](parade, "stone")
	pedals   = replica.DefineInput[pedal](parade, "pedal")
	flags    = entity.Define[flag](parade, "flag")
	chests   = entity.Define[chest](parade, "chest")

	news   = replica.DefineEvent[line](parade, "news")
	spark  = replica.DefineEvent[int32](parade, "spark", replica.Unreliable())
	story  = replica.DefineEvent[string](parade, "story", replica.Compressed())
	say    = replica.DefineEvent[line](parade, "say")
	wave   = replica.DefineEvent[int32](parade, "wave", replica.Unreliable())
	double = replica.DefineCall[int32, int32](parade, "double")
	plant  = replica.DefineCall[int32, netid.ID](parade, "plant")
)

// twice answers the call double, at either end.
func twice(_ replica.From, n int32) (int32, error) {
	if n%2 != 0 {
		return 0, errors.New("odd")
	}
	return 2 * n, nil
}

func drive(k *kart, in pedal, dt time.Duration) {
	t := dt.Seconds()
	k.Speed += (float64(in.Force)*4 - k.Speed) * t
	k.Turn += k.Speed * t
	k.Pos.X += k.Speed * t
}

// predictTicks gives one end the tick steps.
func predictTicks(end entity.World) {
	replica.PredictTicks(end, runners, pedals, run)
	replica.PredictTicks(end, balls, pedals, roll)
	replica.PredictTicks(end, arrows, pedals, roll)
}

func run(r *body, in pedal, s replica.Step) {
	if !s.Missing {
		r.Speed = float64(in.Force) * 1.7
	}
	r.Pos.X += r.Speed * s.DT.Seconds()
	r.Turn += r.Speed * s.DT.Seconds()
	for _, crate := range replica.Touch(s, crates, 1.5) {
		crate.Pos.X = min(crate.Pos.X, r.Pos.X-1)
	}
	for _, ball := range replica.Touch(s, balls, 1.5) {
		ball.Speed = 3 * r.Speed
	}
	if r.Reload > 0 {
		r.Reload--
	} else if in.Force%2 != 0 && !r.jammed {
		r.Reload = 7
		replica.Spawn(s, arrows, &body{Speed: 9, Turn: r.Turn, Pos: r.Pos})
		replica.Spawn(s, stones, &body{Turn: float64(s.Tick % 3), Pos: r.Pos})
		replica.Spawn(s, coasters, &coaster{Vel: entity.Vec2{X: 4}, Pos: r.Pos})
	}
}

func roll(b *body, _ pedal, s replica.Step) {
	b.Speed -= (b.Speed + b.Pos.X) * s.DT.Seconds()
	b.Pos.X += b.Speed * s.DT.Seconds()
	b.Turn += b.Speed * s.DT.Seconds()
}

func coast(c *coaster, dt time.Duration) {
	c.Vel.X -= c.Pos.X * dt.Seconds()
	c.Pos.X += c.Vel.X * dt.Seconds()
}

func sweep(p *pointer, seconds float64) {
	p.Pos.X += 3 * seconds
	p.Turn += seconds
}
