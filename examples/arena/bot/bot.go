// Package bot plays the arena. bot.go is a whole client: it predicts its ship, samples its input and
// handles an event. The other files run many bots, as a load on the server.
package bot

import (
	"math"
	"math/rand/v2"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

const ticksPerPlan = 15 // on average

// Bot is a player. It knows only what its Client has been sent.
type Bot struct {
	Client *replica.Client
	Blind  bool  // it holds no entities: see NewBlind
	Err    error // why its connection ended

	read      func() // reads its socket, for a Fleet
	rng       *rand.Rand
	untilPlan int // ticks
	target    netid.ID
	goal      entity.Vec2
}

// New returns a bot that joins over conn. Call its Client's Update in every frame.
func New(conn transport.Conn, rng *rand.Rand) *Bot {
	return Fly(replica.NewClient(conn, game.Schema, replica.ClientConfig{}), rng)
}

// Fly returns a bot that plays on a new client.
func Fly(c *replica.Client, rng *rand.Rand) *Bot {
	b := &Bot{Client: c, rng: rng}
	replica.Predict(b.Client, game.Ships, game.Steer, game.Fly)
	game.Steer.Sample(b.Client, b.controls)
	game.Shots.Handle(b.Client, b.returnFire)
	return b
}

// controls returns the bot's input. The Client calls it once a tick.
func (b *Bot) controls() game.Stick {
	_, me := game.Ships.Mine(b.Client)
	if me == nil || me.HP == 0 || me.Paused {
		return game.Stick{}
	}
	b.untilPlan--
	if b.untilPlan < 0 {
		b.untilPlan = ticksPerPlan/2 + b.rng.IntN(ticksPerPlan)
		b.plan(me)
	}
	course := game.Angle(b.goal.Sub(me.Pos))
	stick := game.Stick{Thrust: game.Direction(course), Aim: course}
	if hull := b.hull(b.target); hull != nil && hull.HP > 0 {
		offset := hull.Pos.Sub(me.Pos)
		stick.Aim, stick.Fire = game.Angle(offset), offset.Len() < game.GunRange
	}
	return stick
}

// plan chooses what to shoot at and where to go.
func (b *Bot) plan(me *game.Ship) {
	if b.goal == (entity.Vec2{}) || b.goal.Dist(me.Pos) < game.TopSpeed {
		b.goal = entity.Vec2{X: b.rng.Float64(), Y: b.rng.Float64()}.Scale(me.Edge)
	}
	if hull := b.hull(b.target); hull == nil || hull.HP == 0 || hull.Pos.Dist(me.Pos) > game.GunRange {
		enemy := func(s *game.Ship) (entity.Vec2, bool) { return s.Pos, s.Team != me.Team && s.HP > 0 }
		b.target = nearest(b.Client, game.Ships, me.Pos, game.GunRange, enemy)
		if b.target == netid.None {
			b.target = nearest(b.Client, game.NPCs, me.Pos, game.GunRange, func(n *game.NPC) (entity.Vec2, bool) { return n.Pos, true })
		}
	}
	if me.HP <= game.FullHP/2 || me.Ammo <= game.FullAmmo/4 {
		ready := func(p *game.Pickup) (entity.Vec2, bool) { return p.Pos, p.Ready }
		if p := game.Pickups.Get(b.Client, nearest(b.Client, game.Pickups, me.Pos, math.Inf(1), ready)); p != nil {
			b.goal = p.Pos
		}
	}
}

// returnFire turns on an enemy whose shot ends at the bot's ship.
func (b *Bot) returnFire(from replica.From, shot game.Shot) {
	_, me := game.Ships.Mine(b.Client)
	shooter := game.Ships.Get(b.Client, from.Entity)
	if me == nil || shooter == nil || shooter.Team == me.Team {
		return
	}
	// The shooter saw this ship a moment ago, and it has flown on since.
	if end := shooter.Pos.Add(game.Direction(shot.Aim()).Scale(shot.Length())); end.Dist(me.Pos) < game.TopSpeed/2 {
		b.target = from.Entity
	}
}

func (b *Bot) hull(id netid.ID) *game.Hull {
	if s := game.Ships.Get(b.Client, id); s != nil {
		return &s.Hull
	}
	if n := game.NPCs.Get(b.Client, id); n != nil {
		return &n.Hull
	}
	return nil
}

// nearest returns the closest entity within reach that is wanted, or None.
func nearest[T any](c *replica.Client, t *entity.Type[T], from entity.Vec2, reach float64, wanted func(*T) (entity.Vec2, bool)) netid.ID {
	best := netid.None
	for id, e := range t.All(c) {
		if pos, ok := wanted(e); ok && pos.Dist(from) < reach {
			best, reach = id, pos.Dist(from)
		}
	}
	return best
}
