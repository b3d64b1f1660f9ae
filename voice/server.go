package voice

import (
	"cmp"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// maxSpeakers is the highest Config.MaxSpeakers.
const maxSpeakers = 32

// Config holds the voice settings of a room. The zero value works. Its functions are called on the room's
// goroutine, many times a second, and must not change the world.
type Config struct {
	// Rule says who hears whom. The default is [InSight].
	Rule Rule
	// MaxSpeakers is the most speakers that a listener hears at once, from 1 to 32. The default is 4.
	MaxSpeakers int
	// Bitrate is the bits a second of one voice, from 6,000 to 96,000. The default is 24,000.
	Bitrate int
	// LowBitrate is the bitrate of a second, low-quality copy that each speaker sends. Listeners who are
	// short of bandwidth get that copy. The default is 8,000. If it equals Bitrate, there is no copy.
	LowBitrate int
	// FewerPackets lets frames wait up to 33 ms on the server, instead of 17 ms. At 30 ticks a second they
	// then share the packets that update the entities, which saves the server up to half of its packets.
	FewerPackets bool
	// Muted reports whether the server has muted a peer. Nobody hears that peer, and its client is told. To
	// make a mute follow the player from room to room, keep it in Peer.Data or under Peer.Identity.
	Muted func(p *replica.Peer) bool
	// Entity returns the entity from whose position a peer speaks and listens, or netid.None. From an entity
	// that another peer owns, it can only listen.
	//
	// The default is the oldest entity that the peer owns, preferring one with a position. That choice stays
	// for as long as the peer owns the entity. Set Entity if players also own things that are older than
	// their characters, such as a vehicle or a turret.
	Entity func(p *replica.Peer) netid.ID
}

func (c Config) withDefaults() Config {
	c.Rule, c.MaxSpeakers = c.Rule.orDefault(), cmp.Or(c.MaxSpeakers, 4)
	c.Bitrate = cmp.Or(c.Bitrate, max(24_000, c.LowBitrate))
	c.LowBitrate = cmp.Or(c.LowBitrate, min(8000, c.Bitrate))
	switch {
	case c.MaxSpeakers < 1 || c.MaxSpeakers > maxSpeakers:
		panic(fmt.Sprintf("reckon: a voice MaxSpeakers of %d is impossible: give 1 to %d", c.MaxSpeakers, maxSpeakers))
	case c.LowBitrate < voicewire.MinBitrate || c.Bitrate < c.LowBitrate || c.Bitrate > voicewire.MaxBitrate:
		panic(fmt.Sprintf("reckon: a voice Bitrate of %d with a LowBitrate of %d is impossible: give %d to %d bits a second, and no LowBitrate above the Bitrate",
			c.Bitrate, c.LowBitrate, voicewire.MinBitrate, voicewire.MaxBitrate))
	}
	return c
}

// Server forwards the speech in one room. Use it only on the room's goroutine.
type Server struct{ relay relay }

// Serve turns voice on in a room. It panics if the Config is invalid, or if the room already has voice.
func (c *Chat) Serve(m *replica.Manager, config Config) *Server {
	room := (*server.Room)(m)
	s := &Server{relay{config: config.withDefaults(), room: room, byPeer: map[*server.Peer]*member{}}}
	maxWait := maxPassWait
	if !config.FewerPackets {
		maxWait /= 2
	}
	room.SetRelay(c.event, &s.relay, maxWait)
	room.OnLeave(func(p *server.Peer, _ error) { s.relay.remove(p) })
	for p := range room.Peers() {
		// What its client has said so far had nobody to hear it.
		s.relay.sendControl(p, voicewire.Message{Kind: voicewire.KindAsk})
	}
	return s
}

// Relay forwards the frames that have arrived, without waiting for a tick. Manager.Run calls it for you.
//
// In a loop of your own, call it between Send and the next Receive, often enough that Relay or Send is called
// about every 17 ms. Otherwise frames wait for the next tick.
func (s *Server) Relay(now time.Time) { s.relay.room.RelayNow(now) }

// ServerStats counts the frames of speech since [Chat.Serve].
type ServerStats struct {
	Received  uint64 // frames received from speakers
	Refused   uint64 // those that were over the rate or the bitrate, from a muted peer, or meant for another room
	Forwarded uint64 // frames sent on, counted once for each listener
	Dropped   uint64 // frames not sent because a listener had no bandwidth left
}

// Stats returns the current statistics.
func (s *Server) Stats() ServerStats { return s.relay.stats }
