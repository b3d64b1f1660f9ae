package main

import (
	"slices"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
)

const bagSize = 6

// saddle is where a rider sits, in its horse's frame.
var saddle = entity.Vec2{X: -0.2}

// use acts on whatever is at hand, when a player presses Use.
func (r *room) use(p *player) {
	here := r.placeOf(p.id)
	if p.Footing != onGround {
		if onLand(here, bodyRadius).Dist(here) <= reach {
			r.getOff(p)
		}
		return
	}
	if here.Dist(stairs) <= reach {
		r.takeStairs(p)
		return
	}
	for id, chest := range chests.Within(r.m, here.Vec3(), reach) {
		if !chest.Locked {
			r.search(p, id, chest)
			return
		}
	}
	for id, raft := range rafts.Within(r.m, here.Vec3(), halfDeck+reach) {
		r.getOn(p, id, onRaft, onDeck(here.Sub(raft.Pos)))
		return
	}
	for id := range horses.Within(r.m, here.Vec3(), reach) {
		if r.m.Owner(id) == nil {
			r.getOn(p, id, onHorse, saddle)
			p.peer.Own(id) // so that the player's inputs steer it
			p.horse = id
			return
		}
	}
}

func (r *room) getOn(p *player, carrier netid.ID, footing Footing, offset entity.Vec2) {
	p.Pos, p.Footing, p.Knock = offset, footing, entity.Vec2{}
	report(r.m.Attach(p.id, carrier))
}

func (r *room) getOff(p *player) {
	report(r.m.Detach(p.id))
	r.m.Disown(p.horse)
	p.Pos, p.Footing, p.horse = onLand(p.Pos, bodyRadius), onGround, netid.None
}

// takeStairs sends a player to the other room, with all that it owns but its arrows.
func (r *room) takeStairs(p *player) {
	for id := range p.peer.Owned() {
		if arrows.Get(r.m, id) != nil {
			r.m.Despawn(id)
		}
	}
	p.peer.Move(r.next, report)
}

// search opens a chest for one player, or takes an item if it is open already.
func (r *room) search(p *player, id netid.ID, chest *Chest) {
	if p.chest != id {
		p.chest = id
		p.peer.Show(id, "contents")
		return
	}
	if len(chest.Loot) == 0 || len(p.Bag) == bagSize {
		return
	}
	item := items.Spawn(r.m, &Item{Name: chest.Loot[0]})
	report(r.m.SetParent(item, p.id)) // so that it is saved with the hero
	p.peer.Own(item)
	p.Bag, chest.Loot = append(p.Bag, item), chest.Loot[1:]
}

// stepChest works the lock, closes the chest for those who have left it, and refills it unseen.
func (r *room) stepChest() {
	id, chest := chests.First(r.m)
	_, crate := crates.First(r.m)
	chest.Locked = crate.Pos.Dist(plate) > 1.2
	watched := false
	for _, p := range r.players {
		if p.chest == id && (chest.Locked || r.placeOf(p.id).Dist(chest.Pos) > reach+1) {
			p.chest = netid.None
			p.peer.Show(id)
		}
		watched = watched || p.chest == id
	}
	if !watched && len(chest.Loot) == 0 {
		chest.Loot = slices.Clone(r.loot)
	}
}
