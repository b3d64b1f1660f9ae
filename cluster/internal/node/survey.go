package node

import (
	"log/slog"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
)

// SurveyInterval is how often a cluster looks for work that a failure has left undone.
const SurveyInterval = 30 * time.Second

// surveyRegularly leaves the survey to the live server with the lowest number.
func (n *Node) surveyRegularly() {
	if n.state >= leaving {
		return
	}
	clear(n.hints)
	again := func() { n.loop.After(SurveyInterval, n.surveyRegularly) }
	if candidates := n.candidates(); len(candidates) > 0 && candidates[0].Number == n.lease.Number {
		n.survey(true, again)
	} else {
		again()
	}
}

// Survey does at once what is otherwise done every SurveyInterval.
func (n *Node) Survey(done func()) { n.loop.Do(func() { n.survey(true, done) }) }

// survey reopens the checkpointed rooms that have lost their server, and if asked deletes the
// records that nobody needs. What fails is done by a later survey, or when a client asks.
func (n *Node) survey(tidy bool, done func()) {
	var rooms []journal.Room
	idle := map[string]bool{}
	n.journal.Rooms(func(record journal.Room, done func(error)) {
		n.isOwned(loop.Never, record, func(owned bool, err error) {
			rooms, idle[record.Name] = append(rooms, record), !owned
			if err == nil && !owned && record.Durable && !record.Closed {
				n.reopen(record.Name)
			}
			done(err)
		})
	}, func(err error) {
		if err != nil || !tidy {
			done()
			return
		}
		n.journal.Tidy(rooms, idle, func(err error) {
			if err != nil && n.state < leaving {
				n.log(slog.LevelWarn, "old records could not be deleted from NATS", "error", err)
			}
			done()
		})
	})
}

func (n *Node) reopen(room string) {
	n.reach(loop.Never, request{Room: room}, func(_ reply, err error) {
		if err != nil && n.state < leaving {
			n.log(slog.LevelWarn, "a room could not be reopened", "room", room, "error", err)
		}
	})
}
