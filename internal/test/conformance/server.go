package conformance

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

// paradeServer plays one room. Times are seconds since the start.
type paradeServer struct {
	*replica.Manager
	conditions
	random    *rand.Rand
	last, now float64
	ownable   []netid.ID
	jumping   bool  // the kart has just been teleported
	count     int32 // numbers events and calls
}

// every reports whether this tick is the first after start plus a multiple of period.
func (s *paradeServer) every(period, start float64) bool {
	return s.now >= start && math.Floor((s.now-start)/period) != math.Floor((s.last-start)/period)
}

func (s *paradeServer) start() {
	replica.Predict(s.Manager, karts, pedals, drive)
	for _, t := range movers {
		for range s.crowd {
			t.Spawn(s, &mover{})
		}
	}
	if s.tickSteps {
		predictTicks(s.Manager)
		runners.Spawn(s, &body{})
		crates.Spawn(s, &body{Pos: entity.Vec2{X: -2}})
		balls.Spawn(s, &body{Pos: entity.Vec2{X: 3}})
	}
	gauges.Spawn(s, &gauge{})
	coasters.Spawn(s, &coaster{Pos: entity.Vec2{X: 10}})
	s.ownable = append(s.ownable, karts.Spawn(s, &kart{}), markers.Spawn(s, &marker{}))
	markers.Spawn(s, &marker{})
	for _, t := range pointers {
		s.ownable = append(s.ownable, t.Spawn(s, &pointer{}))
	}
	s.OnLeave(func(*replica.Peer, error) { s.takeBack() })
	if s.events {
		s.handleMessages()
	}
}

// takeBack keeps the entities that the room needs from leaving with the player.
func (s *paradeServer) takeBack() {
	for _, id := range s.ownable {
		s.Disown(id)
	}
}

func (s *paradeServer) step(dt time.Duration) {
	s.last, s.now = s.now, s.now+dt.Seconds()
	for _, t := range movers {
		s.move(t)
	}
	_, g := gauges.First(s)
	g.Level = math.Max(math.Sin(s.now), 0)
	for _, c := range coasters.All(s) {
		coast(c, dt)
		if s.every(3, 2) {
			c.Vel.X = -2
		}
	}
	if s.jumps {
		s.jump()
	} else {
		s.changeOwners()
	}
	s.changeDetail()
	if s.tickSteps {
		s.act(dt)
	}
	id, k := karts.First(s)
	if owned := s.Owner(id) != nil; !owned && !s.jumps {
		drive(k, pedal{2}, dt)
	} else if owned && s.every(1, 0.3) {
		k.Pos.Y, k.Turn = k.Pos.Y+0.5, k.Turn+0.3 // which the client cannot have predicted
	}
	for id, m := range markers.All(s) {
		if s.Owner(id) == nil {
			m.Pos = entity.Vec2{X: m.Pos.X + 2*dt.Seconds(), Y: math.Max(math.Sin(2*s.now), 0)}
		}
	}
	for _, t := range pointers {
		if id, p := t.First(s); s.Owner(id) == nil {
			sweep(p, dt.Seconds())
		}
	}
	if s.riders {
		s.ride()
	}
	if s.fields {
		s.fillChests()
	}
	if s.events {
		s.talk()
	}
}

// move has each mover run in circles, stop, change its rate, teleport, and in the end make way for another.
func (s *paradeServer) move(t *entity.Type[mover]) {
	rates := []float64{30, 3, 12, 1, 20}
	for id, m := range t.All(s) {
		phase := float64(id) * 0.37
		// It moves for three seconds in every four.
		run := 3*math.Floor((s.now+phase)/4) + math.Min(math.Mod(s.now+phase, 4), 3)
		sin, cos := math.Sincos(run * 1.3)
		if s.every(5, 1+math.Mod(phase, 5)) {
			m.Lap++
			s.Teleport(id)
		}
		m.Pos = entity.Vec3{X: 4*cos + 20*float64(m.Lap), Y: math.Abs(sin), Z: 4*sin + phase}
		m.Turn, m.Fuel = math.Remainder(run*2+float64(m.Lap), 2*math.Pi), math.Min(math.Mod(run/3, 1.2), 1)
		m.Tilt = entity.Quat{X: 0.6 * sin, Y: 0.8 * sin, W: cos}
		if id%2 == 0 && s.every(2.3, 1+math.Mod(phase, 2)) {
			s.Tune(id, entity.Rate(rates[int(s.now+phase)%len(rates)]))
		}
	}
	if s.every(4.5, 4.5) {
		id, _ := t.First(s)
		s.Despawn(id)
		t.Spawn(s, &mover{})
	}
	if t == movers[0] && s.every(100, 9.5) {
		t.Spawn(s, &mover{Cargo: make([]byte, 1500)}) // too large for a packet
	}
}

// act gives the client the runner but for a while, does what it cannot predict, and clears its shots away.
func (s *paradeServer) act(dt time.Duration) {
	id, r := runners.First(s)
	r.jammed = math.Mod(s.now, 4) > 3
	if s.every(3, 2.2) {
		r.Pos.Y += 0.2
	}
	for p := range s.Peers() {
		if s.now > 7.6 && s.now < 8.8 {
			s.Disown(id)
		} else {
			p.Own(id)
		}
		for owned := range p.Owned() {
			shot := arrows.Get(s, owned) != nil || stones.Get(s, owned) != nil || coasters.Get(s, owned) != nil
			if shot && s.every(1.3, 0) {
				s.Despawn(owned)
			}
		}
	}
	for _, d := range stones.All(s) {
		d.Pos.X += 6 * dt.Seconds()
	}
}

// changeOwners gives the kart, the pointers and a marker to the client, and takes them back, by turns.
func (s *paradeServer) changeOwners() {
	if !s.every(2.5, 1.5) {
		return
	}
	for p := range s.Peers() {
		for _, id := range s.ownable {
			if s.Owner(id) == nil {
				p.Own(id)
			} else {
				s.Disown(id)
			}
		}
	}
}

// jump gives the client the kart once a second, teleports it, and takes it back at once or a little later.
func (s *paradeServer) jump() {
	const period, jumpAt = 30, 20
	id, k := karts.First(s)
	phase, wait := s.Tick()%period, s.Tick()/period%4
	if s.delay > 0 {
		wait *= 3
	}
	for p := range s.Peers() {
		if phase == 1 {
			p.Own(id)
		}
	}
	if phase == jumpAt {
		k.Pos.X += 100
		s.Teleport(id)
	}
	if phase == jumpAt+wait {
		s.Disown(id)
	}
	s.jumping = phase >= jumpAt && phase < jumpAt+wait+2
}

// changeDetail has a mover become a marker and whole again, and be shown and tuned for the peer in between.
func (s *paradeServer) changeDetail() {
	id, m := movers[0].First(s)
	m.Load = int32(s.now)
	for p := range s.Peers() {
		switch {
		case s.every(4, 1):
			p.Show(id, "load")
			p.Tune(id, entity.Rate(5))
		case s.every(4, 2):
			p.Show(id)
			p.Tune(id, entity.Reset())
		case s.every(4, 3):
			p.See(scope.Any(scope.Not(scope.Entities(id)), scope.Markers(scope.Everything())))
		case s.every(4, 4):
			p.See(scope.Everything())
		}
	}
}
