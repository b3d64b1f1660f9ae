package client

import (
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/netid"
)

const (
	// maxEventWait is how long an event waits for its tick to be drawn, and maxEntityWait how long for an
	// entity that the server says is on its way. After that a reliable one is handled without it.
	maxEventWait  = time.Second
	maxEntityWait = 30 * time.Second
	// maxEventBytes bounds the events that wait, each counted as eventCost more than its body.
	maxEventBytes = 64 << 20
	eventCost     = 256
)

// patience is what an event may go on waiting for.
type patience uint8

const (
	untilTick    patience = iota // its tick and its entity
	untilEntity                  // its entity alone, since the epoch is over
	untilNothing                 // the session is over
)

// eventQueue holds the server's events until their tick is drawn, and their entity has entered.
type eventQueue struct {
	waiting []heldEvent
	bytes   int
	blocked map[netid.ID]bool // working memory of deliverEvents
	missed  map[netid.ID]missedEntity
}

type heldEvent struct {
	wire.Message
	index  int // the client's own
	since  time.Time
	leftAt uint64 // if the server has said so: the tick at which its entity left scope
}

// missedEntity is the server's news that an entity's enter may never come.
type missedEntity struct {
	tick   uint64
	at     time.Time
	events int // how many were waiting when the news came
}

func (q *eventQueue) add(message wire.Message, index int, now time.Time) error {
	message.Body = slices.Clone(message.Body)
	q.waiting = append(q.waiting, heldEvent{Message: message, index: index, since: now})
	q.bytes += len(message.Body) + eventCost
	if q.bytes > maxEventBytes {
		return fmt.Errorf("the events that wait for their tick or their entity are over %d MiB", maxEventBytes>>20)
	}
	return nil
}

// stopWaitingFor has the events so far about an entity wait only for the tick at which it left scope.
// The next deliverEvents applies that.
func (q *eventQueue) stopWaitingFor(id netid.ID, tick uint64, now time.Time) {
	if q.missed == nil {
		q.missed = map[netid.ID]missedEntity{}
	}
	q.missed[id] = missedEntity{tick, now, len(q.waiting)}
}

func (q *eventQueue) applyMissed() {
	for i := 0; i < len(q.waiting) && len(q.missed) > 0; i++ {
		e := &q.waiting[i]
		if missed := q.missed[e.Entity]; i < missed.events && !e.Unseen {
			e.Unseen, e.leftAt, e.since = true, missed.tick, missed.at
		}
	}
	clear(q.missed)
}

// carryOver keeps the events that still wait for an epoch that begins at the given tick.
func (q *eventQueue) carryOver(tick int64) {
	for i := range q.waiting {
		e := &q.waiting[i]
		e.Message, e.leftAt = e.CarriedOver(tick), 0
	}
}

// deliverEvents calls the handlers of the events that are due. A reliable one never overtakes another
// about the same entity, or about none.
func (c *Client) deliverEvents(until patience) {
	c.announceRoom()
	q := &c.events
	q.applyMissed()
	if q.blocked == nil {
		q.blocked = map[netid.ID]bool{}
	}
	clear(q.blocked)
	var due []heldEvent
	q.waiting = slices.DeleteFunc(q.waiting, func(e heldEvent) bool {
		overdue := until == untilNothing || c.link.Now.Sub(e.since) > maxEntityWait && (c.synced || !e.Unseen)
		switch {
		case e.Unreliable && c.isDue(&e, until), !e.Unreliable && !q.blocked[e.Entity] && (overdue || c.isDue(&e, until)):
			due = append(due, e)
		case !e.Unreliable:
			q.blocked[e.Entity] = true
			return false
		case !overdue && until == untilTick:
			return false
		}
		q.bytes -= len(e.Body) + eventCost
		return true
	})
	for i := range due {
		c.failOnError(c.dispatchAs(due[i].index, &due[i].Message))
	}
}

// DeliverWaitingEvents calls the handlers of all the events that still wait, when nothing more will arrive.
func (c *Client) DeliverWaitingEvents() {
	c.guard.Enter("Update")
	defer c.guard.Leave()
	c.deliverEvents(untilNothing)
}

// isDue reports whether an event has nothing more to wait for.
func (c *Client) isDue(e *heldEvent, until patience) bool {
	m := c.epoch.Mirror
	tickIsLate := until != untilTick || c.link.Now.Sub(e.since) > maxEventWait
	switch {
	case m.Reached(e.Entity, int64(e.Tick)):
		return true
	case e.Entity == netid.None || m.Get(e.Entity) != nil:
		return tickIsLate
	}
	return e.Unseen && c.synced && (tickIsLate || m.Reached(netid.None, int64(max(e.Tick, e.leftAt))))
}
