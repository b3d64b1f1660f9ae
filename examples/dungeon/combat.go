package main

import (
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
)

const (
	bowRange      = 11
	hitRadius     = 0.6
	chaseRange    = 7
	skeletonSpeed = 3
	knockSpeed    = 11
	strikeTicks   = 30
	raiseTicks    = 600
)

// landArrows tests each arrow against the skeletons as its archer drew them, which is in the past.
func (r *room) landArrows() {
	for id, arrow := range arrows.All(r.m) {
		archer := r.playerOf(r.m.Owner(id))
		if archer == nil || arrow.Life == 0 {
			r.m.Despawn(id)
			continue
		}
		tip := r.placeOf(id).Vec3()
		archer.peer.RewindNear(tip, hitRadius, func() {
			for victim, skeleton := range skeletons.Within(r.m, tip, hitRadius) {
				r.m.Despawn(id)
				skeleton.HP--
				if skeleton.HP == 0 {
					r.m.Despawn(victim)
					archer.Kills++
				}
				return
			}
		})
	}
}

// chooseTarget picks the nearest skeleton in range, and has it sent to that player alone in full detail.
func (r *room) chooseTarget(p *player) {
	target := netid.None
	for id := range skeletons.Within(r.m, r.placeOf(p.id).Vec3(), bowRange) {
		target = id
		break
	}
	if target != p.Target {
		p.peer.Tune(p.Target, entity.Reset())
		p.peer.Tune(target, entity.Rate(30), entity.Tolerance(0))
		p.Target = target
	}
}

// stepSkeletons has each chase the nearest hero on foot, or else pace around its lair.
func (r *room) stepSkeletons(dt time.Duration) {
	tick := r.m.Tick()
	if tick%raiseTicks == 0 {
		r.raiseSkeletons()
	}
	for _, s := range skeletons.All(r.m) {
		goal := s.home.Add(unit(float64(tick) * dt.Seconds()).Scale(2))
		for id, hero := range heroes.Within(r.m, s.Pos.Vec3(), chaseRange) {
			if hero.Footing == onGround {
				goal = hero.Pos
				r.strike(s, r.playerOf(r.m.Owner(id)))
				break
			}
		}
		s.Pos = onLand(goal.Sub(shorten(goal.Sub(s.Pos), skeletonSpeed*dt.Seconds())), bodyRadius)
	}
}

// strike hurts a hero that is in reach. The hero's own step carries it back.
func (r *room) strike(s *Skeleton, p *player) {
	apart := p.Pos.Sub(s.Pos)
	if apart.Len() > 2*bodyRadius || r.m.Tick() < s.strikesAt {
		return
	}
	s.strikesAt = r.m.Tick() + strikeTicks
	p.Knock = apart.Scale(knockSpeed / max(apart.Len(), 0.01))
	p.HP--
	if p.HP == 0 {
		r.respawn(p)
	}
}

// raiseSkeletons fills the lairs that are empty.
func (r *room) raiseSkeletons() {
	held := map[entity.Vec2]bool{}
	for _, s := range skeletons.All(r.m) {
		held[s.home] = true
	}
	for _, lair := range r.lairs {
		if !held[lair] {
			skeletons.Spawn(r.m, &Skeleton{Pos: lair, HP: 3, home: lair})
		}
	}
}
