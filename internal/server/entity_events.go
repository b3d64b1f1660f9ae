package server

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/transport"
)

// An event about an entity goes to the peers that have the entity in scope. Who those are is decided:
//
//	for                                              by          when
//	a peer that is sent state                        its feed    at the end of the tick
//	a peer that is loading or away                   its rule    at the end of the tick
//	a peer that moves on or is kicked                its rule    at that moment
//	an entity that is removed, and is in no feed     the rule    at that moment
//
// A reliable event then goes into the session's stream at once, and it is the client that waits for the
// entity to enter. So the client has to be told if that will not happen: by the event's Unseen flag, or
// later by a Missed message.

// eventOverhead is about the bytes that this protocol and a transport add to an event's value.
const eventOverhead = 10

var unreliable = transport.Delivery{Mode: transport.Unreliable}

// entityEvents is this tick's events about entities.
type entityEvents struct {
	events   []entityEvent
	byEntity map[netid.ID][]int   // indexes of events
	removed  map[*Peer][]netid.ID // entities that were in a peer's scope when they went, and are not in its feed
	round    int                  // counts the ticks
	unsent   atomic.Bool          // there are reliable events; read by other goroutines
}

type entityEvent struct {
	message wire.Message
	entity  *world.Entity
}

func (a *entityEvents) add(e *world.Entity, message wire.Message) {
	if a.byEntity == nil {
		a.byEntity, a.removed = map[netid.ID][]int{}, map[*Peer][]netid.ID{}
	}
	a.byEntity[e.ID] = append(a.byEntity[e.ID], len(a.events))
	a.events = append(a.events, entityEvent{message, e})
	if !message.Unreliable {
		a.unsent.Store(true)
	}
}

func (a *entityEvents) reset() {
	clear(a.events)
	clear(a.byEntity)
	clear(a.removed)
	a.events = a.events[:0]
	a.round++
	a.unsent.Store(false)
}

// beginSending reports whether there are events, and the peer has yet to be sent its share of them.
func (a *entityEvents) beginSending(p *Peer) bool {
	if len(a.events) == 0 || p.eventRounds > a.round {
		return false
	}
	p.eventRounds = a.round + 1
	return true
}

// beforeRemoval notes who has an entity or its descendants in scope, while rules can still be asked.
func (a *entityEvents) beforeRemoval(r *Room, root *world.Entity) {
	if len(a.events) == 0 {
		return
	}
	for _, e := range root.Family(nil) {
		if a.byEntity[e.ID] == nil {
			continue
		}
		for _, p := range r.peers {
			feedDecides := p.feed != nil && p.feed.Scoped() && e.Captured()
			if p.present() && !feedDecides && p.hasInScope(e) {
				a.removed[p] = append(a.removed[p], e.ID)
			}
		}
	}
}

// beforeFeedCloses notes which of the entities that have gone in this tick a peer's feed still has.
func (a *entityEvents) beforeFeedCloses(p *Peer) {
	for _, event := range a.events {
		if e := event.entity; e.Gone && p.feed.SeesWhole(e.ID) {
			a.removed[p] = append(a.removed[p], e.ID)
		}
	}
}

// hasInScope asks the peer's rule about an entity that is in the world.
func (p *Peer) hasInScope(e *world.Entity) bool {
	return p.room.world.InScope(e, &p.player, p.view, p.SeesWhole)
}

// pick returns, in the order of their sending, the indexes of the events about some entities.
func (a *entityEvents) pick(into []int, lists ...[]netid.ID) []int {
	for _, ids := range lists {
		for _, id := range ids {
			into = append(into, a.byEntity[id]...)
		}
	}
	slices.Sort(into)
	return slices.Compact(into)
}

// sendByRule sends the tick's reliable events so far to a peer whose feed will not finish the tick.
func (a *entityEvents) sendByRule(p *Peer) {
	if !a.beginSending(p) {
		return
	}
	var inScope []netid.ID
	for i, event := range a.events {
		e := event.entity
		if !event.message.Unreliable && a.isFirstReliable(i) && (e.Gone && p.SeesWhole(e.ID) || !e.Gone && p.hasInScope(e)) {
			inScope = append(inScope, e.ID)
		}
	}
	for _, i := range a.pick(nil, inScope, a.removed[p]) {
		if message := a.events[i].message; !message.Unreliable {
			message.Unseen = true
			p.sendInStream(message)
		}
	}
}

// isFirstReliable reports whether the event at an index is the tick's first reliable one about its entity.
func (a *entityEvents) isFirstReliable(index int) bool {
	same := a.byEntity[a.events[index].entity.ID]
	return same[slices.IndexFunc(same, func(i int) bool { return !a.events[i].message.Unreliable })] == index
}

// send sends a peer the events about the entities that its feed has in scope, or had until they went.
// picked is working memory.
func (a *entityEvents) send(p *Peer, picked *[]int) {
	if !p.present() {
		return
	}
	if !p.feed.Postponed() {
		p.sendPostponedEvents()
	}
	p.checkAwaited()
	if !a.beginSending(p) {
		return
	}
	*picked = a.pick((*picked)[:0], p.feed.Mentioned(), a.removed[p])
	for _, i := range *picked {
		message, e := a.events[i].message, a.events[i].entity
		known := p.feed.Knows(e.ID)
		switch {
		case e.Gone:
			// Its enter may have been lost, or never sent. The event waits for its tick all the same.
			message.Unseen = true
		case !p.feed.SeesWhole(e.ID), message.Unreliable && !known:
			continue
		case !message.Unreliable && !p.feed.Entered(e.ID):
			p.awaited = append(p.awaited, e.ID)
		}
		if message.Unreliable {
			p.sendUnreliable(message)
		} else {
			p.sendInStream(message)
		}
	}
}

// checkAwaited forgets the entities that have entered, and tells the client of those that never will.
func (p *Peer) checkAwaited() {
	if len(p.awaited) == 0 {
		return
	}
	slices.Sort(p.awaited)
	p.awaited = slices.DeleteFunc(slices.Compact(p.awaited), func(id netid.ID) bool {
		if p.feed.SeesWhole(id) {
			return p.feed.Entered(id)
		}
		p.sendInStream(wire.Message{Kind: wire.KindMissed, Entity: id, Tick: uint64(p.room.world.Tick)})
		return true
	})
}

// sendInStream sends a message that the game cannot try again, so a peer that cannot take it is
// disconnected.
func (p *Peer) sendInStream(message wire.Message) {
	_, err := p.session.Stream.Send(message)
	if errors.Is(err, transport.ErrQueueFull) || errors.Is(err, transport.ErrTooLarge) {
		p.end(err)
	}
}

// sendUnreliable sends an event, or leaves it for the next packet if the tick's state has been left.
func (p *Peer) sendUnreliable(message wire.Message) {
	p.feed.CountEvent(len(message.Body) + eventOverhead)
	if p.feed.Postponed() {
		p.postponedEvents = append(p.postponedEvents, message)
	} else {
		p.sendWithEffects(message)
	}
}

// sendWithEffects sends an unreliable event, unless the changes that it should show with wait for bytes.
func (p *Peer) sendWithEffects(message wire.Message) {
	if !p.feed.FieldsWait(message.Entity) {
		_ = p.link.Send(message, unreliable) // it may be lost
	}
}

// sendPostponedEvents sends the unreliable events that have waited for this tick's packet. They take
// its tick, so that they show together with the changes that waited with them.
func (p *Peer) sendPostponedEvents() {
	for _, message := range p.postponedEvents {
		message.Tick = uint64(p.room.world.Tick)
		p.sendWithEffects(message)
	}
	clear(p.postponedEvents)
	p.postponedEvents = p.postponedEvents[:0]
}
