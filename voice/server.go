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

// Config sets up the voice of a room. The zero value works. Its functions are called on the room's
// goroutine, many times a second, and must not change the world.
type Config struct {
	// Rule says who hears whom. The default, and the meaning of a zero Rule, is InSight.
	Rule Rule
	// MaxSpeakers is how many a listener hears at once, from 1 to 32. The default is 4.
	MaxSpeakers int
	// Bitrate is the bits a second of a voice, from 6,000 to 96,000. The default is 24,000.
	Bitrate int
	// LowBitrate is that of a second copy which each speaker sends, for the listeners who are short of bytes. The
	// default is 8,000. If it equals Bitrate there is no copy.
	LowBitrate int
	// FewerPackets has frames wait up to 33 ms on the server, where it is 17. At 30 ticks a second they then
	// all leave with the state, which saves the server up to half of its packets.
	FewerPackets bool
	// Muted reports whether the server silences a peer, whose client is then told. Keep the answer in
	// Peer.Data or under Peer.Identity, and it follows the player from room to room.
	Muted func(p *replica.Peer) bool
	// Entity returns the entity from which a peer speaks and listens, or netid.None. The default is the
	// oldest that it owns, preferring one with a position, for as long as it owns that. From another peer's
	// entity it only listens.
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

// Server relays the voice of one room. It belongs to the room's goroutine.
type Server struct{ relay relay }

// Serve gives a room voice. It panics on an impossible Config, and if the room has voice already.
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

// Relay passes on the frames that have arrived, without a tick. Manager.Run does so as often as is needed.
// A game with a loop of its own calls it between Send and the next Receive, so that one of the two is
// called every 17 ms or so. Otherwise frames wait for the tick.
func (s *Server) Relay(now time.Time) { s.relay.room.RelayNow(now) }

// ServerStats counts frames since Serve.
type ServerStats struct {
	Received  uint64 // from speakers
	Refused   uint64 // of those: over the rate or the bitrate, from a muted peer, or meant for another room
	Forwarded uint64 // to listeners, counted once for each
	Dropped   uint64 // for a listener who had no bytes left for them
}

// Stats returns the present figures.
func (s *Server) Stats() ServerStats { return s.relay.stats }
