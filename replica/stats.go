package replica

import (
	"time"

	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/transport"
)

// Stats holds the current statistics of a [Manager].
type Stats struct {
	Peers, Entities int
	Visible         int           // the entities in scope, summed over the peers
	TickTime        time.Duration // how long Run's last tick took, including the game's step function
	SkippedTicks    int64         // the ticks that Run has skipped because it fell behind
}

// Stats returns the current statistics.
func (m *Manager) Stats() Stats { return Stats(m.room().Stats()) }

// Traffic says how many bytes one entity type has cost, and how precisely it is being sent.
type Traffic struct {
	// Type is the name of the entity type.
	Type string
	// Bytes is the total. The part that is not in Fields went on saying which entity and which fields each
	// update was for.
	Bytes int64
	// Fields holds the bytes for each field, including the position, by the field's name.
	Fields map[string]int64
	// Updates counts the times that a peer was sent a new entity, a position or changed fields. It is
	// usually below what the rates in Levels allow, because an entity that keeps its course needs no update.
	Updates int64
	// Levels lists the levels that have entities on them now. The declared level comes first, then the
	// distance tiers, and then the coarser steps.
	Levels []Level
	// Waiting is how many of those entities are waiting for bandwidth, either to enter or to be updated.
	Waiting int
}

// Level is a rate and a tolerance at which some entities of a type are sent. The level whose Step and Tier
// are both 0 is the one that the game declared or tuned.
type Level struct {
	// Step is from 1 to 12 if the level is in use because a peer is short of bandwidth. A higher step is
	// coarser. See [Peer.Pressure].
	Step int
	// Tier is from 1 to 3 if the level is one of the type's distance tiers. See entity.Tier.
	Tier int
	// Entities is the number of entities on this level. An entity counts once for each peer that gets it on
	// this level.
	Entities int
	// Rate is the most updates a second, and Tolerance is how far a position may be from the truth. Each is
	// the mean over those entities.
	Rate, Tolerance float64
}

// Traffic returns what has been sent to all peers together. It has one element for each entity type, in the
// order in which the types were defined.
//
// Counting slows the server down, so it begins only with the first call, and the bytes and updates are those
// since then. Each call visits every entity in every peer's scope.
func (m *Manager) Traffic() []Traffic { return trafficFrom(m.room().Traffic()) }

// Traffic is like [Manager.Traffic], for this peer alone. It counts from its own first call, and slows down
// only the sending to this peer.
func (p *Peer) Traffic() []Traffic { return trafficFrom(p.peer().Traffic()) }

func trafficFrom(counted []server.Traffic) []Traffic {
	all := make([]Traffic, len(counted))
	for i, t := range counted {
		all[i] = Traffic{Type: t.Type, Bytes: t.Bytes, Fields: t.Fields, Updates: t.Updates, Waiting: t.Waiting}
		for _, level := range t.Levels {
			all[i].Levels = append(all[i].Levels, Level(level))
		}
	}
	return all
}

// ClientStats holds the current statistics of a [Client].
type ClientStats struct {
	transport.Stats
	// Delay is how far [Client.Tick] runs behind the newest state that has arrived.
	Delay time.Duration
	// Corrections counts the times, in this room, that the server's result differed from where a step
	// function on the client had put an entity.
	Corrections uint64
}

// Stats returns the current statistics.
func (c *Client) Stats() ClientStats { return ClientStats(c.core().Stats()) }
