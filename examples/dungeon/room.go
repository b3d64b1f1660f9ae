package main

import (
	"errors"
	"log"
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
)

const (
	sight = 20 // metres within which a player sees things whole
	reach = 2  // and within which a hero can use them
)

// Places that are the same in both rooms.
var (
	entrance = entity.Vec2{X: 4, Y: 9}
	plate    = entity.Vec2{X: 16, Y: 4} // the chest is unlocked while a crate is on it
	stairs   = entity.Vec2{X: 61, Y: 9}
)

// level is what sets a room apart.
type level struct {
	name, next string // the stairs lead to next
	loot       []string
	lairs      []entity.Vec2 // each has a skeleton
}

var levels = []level{
	{"camp", "crypt", []string{"lantern", "rope", "apple"}, []entity.Vec2{{X: 48, Y: 4}, {X: 52, Y: 14}}},
	{"crypt", "camp", []string{"crown", "ruby", "old map"}, []entity.Vec2{{X: 20, Y: 14}, {X: 45, Y: 4}, {X: 47, Y: 13}, {X: 55, Y: 9}}},
}

// room is the server's side of one level.
type room struct {
	level
	m       *replica.Manager
	roster  *roster
	players []*player // the party: all who have a hero here
}

// player is a peer that has a hero.
type player struct {
	*Hero
	id    netid.ID
	peer  *replica.Peer
	horse netid.ID // the one that it rides
	chest netid.ID // the one that it has open
}

// openRooms opens every level. The caller ticks them.
func openRooms(rooms *replica.Rooms) ([]*room, error) {
	var opened []*room
	all := newRoster()
	for _, l := range levels {
		m, err := rooms.Open(l.name)
		if err != nil {
			return nil, err
		}
		r := &room{level: l, m: m, roster: all}
		r.setUp()
		opened = append(opened, r)
	}
	return opened, nil
}

func (r *room) setUp() {
	m := r.m
	rafts.Spawn(m, &Thing{Pos: raftAt(0)})
	crates.Spawn(m, &Thing{Pos: entity.Vec2{X: 10, Y: plate.Y}})
	chests.Spawn(m, &Chest{Pos: entity.Vec2{X: 20, Y: 2}, Locked: true, Open: true, Loot: slices.Clone(r.loot)})
	horses.Spawn(m, &Horse{Pos: entity.Vec2{X: 8, Y: 12}})
	horses.Spawn(m, &Horse{Pos: entity.Vec2{X: 6, Y: 15}})
	r.raiseSkeletons()

	predict(m)
	controls.Handle(m, func(peer *replica.Peer, in Controls) {
		if p := r.playerOf(peer); p != nil && in.Use {
			r.use(p)
		}
	})
	enter.Handle(m, r.enter)
	m.OnJoin(func(peer *replica.Peer) {
		peer.See(scope.Near(entrance.Vec3(), sight))
		for id := range peer.Owned() {
			if heroes.Get(m, id) != nil { // it has come by the stairs
				r.welcome(peer, id)
			}
		}
	})
	m.OnLeave(r.leave)
}

// enter gives a peer the hero of a name: the one that was saved, or else a new one.
func (r *room) enter(from replica.From, name string) (netid.ID, error) {
	if r.playerOf(from.Peer) != nil {
		return netid.None, errors.New("you have a hero already")
	}
	id, err := r.roster.checkOut(r.m, name)
	if err != nil {
		return netid.None, err
	}
	from.Peer.Own(id)
	for _, item := range heroes.Get(r.m, id).Bag {
		from.Peer.Own(item)
	}
	r.welcome(from.Peer, id)
	return id, nil
}

func (r *room) welcome(peer *replica.Peer, id netid.ID) {
	p := &player{Hero: heroes.Get(r.m, id), id: id, peer: peer}
	r.players = append(r.players, p)
	r.respawn(p)
	r.setScopes()
}

func (r *room) respawn(p *player) {
	p.Pos = entrance.Add(unit(float64(p.id)))
	p.HP, p.Knock, p.Target = 5, entity.Vec2{}, netid.None
	r.m.Teleport(p.id)
}

func (r *room) leave(peer *replica.Peer, reason error) {
	p := r.playerOf(peer)
	if p == nil {
		return
	}
	r.players = slices.DeleteFunc(r.players, func(other *player) bool { return other == p })
	r.setScopes()
	if !errors.Is(reason, replica.ErrMoved) {
		r.getOff(p) // or the horse would go with its owner
		report(r.roster.checkIn(r.m, p.id))
	}
}

// setScopes shows each player what is near, but for the others' bags, and the rest of the party as markers.
func (r *room) setScopes() {
	var party []netid.ID
	for _, p := range r.players {
		party = append(party, p.id)
	}
	for _, p := range r.players {
		near := scope.All(scope.Around(p.id, sight), scope.Not(scope.Types(items)))
		p.peer.See(scope.Any(near, scope.Markers(scope.Entities(party...))))
	}
}

func (r *room) playerOf(peer *replica.Peer) *player {
	if i := slices.IndexFunc(r.players, func(p *player) bool { return p.peer == peer }); i >= 0 {
		return r.players[i]
	}
	return nil
}

// step is the room's tick. Heroes, horses, crates and arrows have already been moved, by their steps.
func (r *room) step(dt time.Duration) {
	_, raft := rafts.First(r.m)
	raft.Pos = raftAt(time.Duration(r.m.Tick()) * dt)
	r.stepChest()
	r.landArrows()
	r.stepSkeletons(dt)
	for _, p := range r.players {
		r.chooseTarget(p)
	}
}

// raftAt returns where the raft is at a time. It goes to and fro, and waits a moment at each bank.
func raftAt(t time.Duration) entity.Vec2 {
	const period = 12 // seconds
	across := clamp(-1.3*math.Cos(2*math.Pi*t.Seconds()/period), -1, 1)
	return entity.Vec2{X: riverX + across*(halfRiver-halfDeck-bodyRadius), Y: height / 2}
}

// placeOf returns where an entity is in the world, attached or not.
func (r *room) placeOf(id netid.ID) entity.Vec2 {
	at, _ := r.m.WorldPosition(id)
	return at.Vec2()
}

// report logs an error that the game can play on after.
func report(err error) {
	if err != nil {
		log.Println("dungeon:", err)
	}
}
