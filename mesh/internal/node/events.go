package node

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
)

const (
	// maxUnread is how much of one member's messages may wait for the game, each counted as eventCost more
	// than its size. Past it the link is not read, so that the sender's queue fills and nothing is lost.
	maxUnread = 16 << 20
	eventCost = 256
	// maxUnreadInAll bounds what members that have come and gone can leave behind.
	maxUnreadInAll = 64 << 20
)

// EventKind is mesh.EventKind.
type EventKind uint8

// The kinds of event, as in package mesh.
const (
	Joined EventKind = iota + 1
	Left
	Message
	HostChanged
	Closed
)

// Event is what mesh.Event documents.
type Event struct {
	Kind     EventKind
	Member   rendezvous.Member
	Data     []byte
	Delivery transport.Delivery
	Err      error
}

type queuedEvent struct {
	Event
	sender *member // to which it is charged, or nil
}

func (n *Node) emit(e Event) {
	if n.departure.err != nil {
		return // Closed was the last.
	}
	sender := n.member(e.Member.ID)
	n.events = append(n.events, queuedEvent{e, sender})
	n.charge(&n.events[len(n.events)-1], 1)
}

// charge counts an event as unread, or with a sign of -1 as read.
func (n *Node) charge(e *queuedEvent, sign int) {
	cost := sign * (len(e.Data) + eventCost)
	n.unread += cost
	if e.sender != nil {
		e.sender.unread += cost
	}
}

// limitEventsOf drops the events of a member that has gone, if the game is far behind. If the game has been
// told that the member joined, it is told that it left.
func (n *Node) limitEventsOf(m *member) {
	if n.unread <= maxUnreadInAll {
		return
	}
	var first EventKind
	var kept []queuedEvent
	for _, e := range n.events {
		if e.sender != m || e.Kind == HostChanged {
			kept = append(kept, e)
			continue
		}
		if first == 0 && e.Kind != Joined {
			left := Event{Kind: Left, Member: m.Member, Err: fmt.Errorf("%w: the member's last messages were dropped, because Receive was not called in time", transport.ErrQueueFull)}
			kept = append(kept, queuedEvent{Event: left})
			n.charge(&kept[len(kept)-1], 1)
		}
		first = cmp.Or(first, e.Kind)
		n.charge(&e, -1)
	}
	n.events = kept
}

// Receive returns the next event, or false if none is waiting.
func (n *Node) Receive() (Event, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.events) == 0 {
		return Event{}, false
	}
	e := n.events[0]
	n.events[0], n.events = queuedEvent{}, n.events[1:]
	n.charge(&e, -1)
	return e.Event, true
}

// Send sends a message of the game's to one member.
func (n *Node) Send(to uint32, data []byte, how transport.Delivery) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkSend(how); err != nil {
		return err
	}
	m := n.member(to)
	if m == nil || !m.linked || m.gone() {
		return fmt.Errorf("%w: %d", ErrNotMember, to)
	}
	return n.sendTo(m, data, how)
}

// Broadcast sends a message of the game's to every member that is connected.
func (n *Node) Broadcast(data []byte, how transport.Delivery) (err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.checkSend(how); err != nil {
		return err
	}
	for _, m := range n.members {
		if m.linked && !m.gone() {
			if failure := n.sendTo(m, data, how); !errors.Is(failure, ErrNotMember) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

func (n *Node) checkSend(how transport.Delivery) error {
	if how.Channel >= ControlChannel || how.Mode > transport.UnreliableSequenced || how.Priority < transport.Low || how.Priority > transport.High {
		return fmt.Errorf("mesh: %+v is not a valid Delivery: members can use the channels 0 to %d", how, ControlChannel-1)
	}
	return n.departure.err
}

func (n *Node) sendTo(m *member, data []byte, how transport.Delivery) error {
	switch err := m.link.Send(data, how); {
	case err == nil:
		m.link.Flush(n.now)
		return nil
	case errors.Is(err, transport.ErrQueueFull) || errors.Is(err, transport.ErrTooLarge):
		return fmt.Errorf("to member %d: %w", m.ID, err)
	default: // The link has ended, and Left will follow.
		return fmt.Errorf("%w: %d: %w", ErrNotMember, m.ID, err)
	}
}
