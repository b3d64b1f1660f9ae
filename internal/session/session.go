// Package session keeps track of players apart from their connections. It accepts connections,
// joins them to rooms, lets them resume, and carries players and entities between rooms. A player's
// reliable events go with it, in a [Stream].
//
// Where a room lives, and how to get there, is up to a [Placement]. This package reads no clock: it
// is handed the time.
package session

import (
	"crypto/sha256"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

// MaxRoomName is the most bytes in a room's name.
const MaxRoomName = 256

// Hash stands for a secret, so that neither a stored record nor the time of a look-up reveals it.
type Hash [sha256.Size]byte

// HashOf returns the hash of a secret.
func HashOf(secret string) Hash { return sha256.Sum256([]byte(secret)) }

// Session is one player from joining to leaving, in whichever room and on whichever connection.
type Session struct {
	ID       uuid.UUID
	Hash     Hash // of the secret with which the client resumes
	Identity string
	Stream   Stream

	// These belong to the goroutine of the room that the player is in.
	Epoch    uint64                // counts the welcomes sent
	LastSeq  uint64                // the latest state packet sent on the present connection
	Serial   uint64                // numbers calls and grants, so that none is taken for one of an earlier room
	Input    uint64                // the latest input frame applied, in any room
	Budget   int                   // in bytes a second, or 0 for none
	Limiters map[int]*rate.Limiter // by message type; kept here so that neither a move nor a resume refills them
	Backlog  Backlog

	ReadAhead ReadAhead // kept here, since a connection goes on from room to room

	welcomed      transport.Conn // the connection of the latest welcome
	welcomedEpoch uint64         // and its epoch
	since         uint64         // the epoch in which the stream last restarted
	lostCount     bool           // the stream's state is from a checkpoint, and may be out of date

	// These are guarded by the Registry's mutex.
	room    *Inbox   // nil once the session has ended, and while it is in transit
	transit *Transit // set while it is between two rooms
	latest  Connection
	secret  string // empty for a player from another server, until its client has resumed here
}

// Connection is one of a session's connections, and how far its client had got when it made it.
type Connection struct {
	Conn     transport.Conn
	Epoch    uint64 // of the client's latest welcome
	Received uint64 // messages of the server's stream
}

// maxEpoch is far beyond any true epoch. It keeps a client's claim from making the count overflow.
const maxEpoch = 1 << 48

// BeginEpoch counts a welcome that is about to be sent on c. If that connection is new, it leaves the
// stream detached, and ready to go on from where the client is.
//
// It reports true if the stream had to restart instead. That is so if the session went on at a server
// which has since been lost, since nobody then knows which messages were handled there.
func (s *Session) BeginEpoch(c Connection) (restarted bool) {
	s.Epoch++
	if _, pending := c.Conn.(*PendingConn); pending {
		return false
	}
	if s.welcomed != c.Conn {
		s.welcomed, s.LastSeq, s.Backlog = c.Conn, 0, Backlog{}
		s.Epoch = max(s.Epoch, min(c.Epoch, maxEpoch)+1)
		if c.Epoch < s.since {
			c.Received = 0 // The client missed the welcome that told of the last restart.
		}
		s.Stream.Detach()
		restarted = s.lostCount || c.Epoch > s.welcomedEpoch || !s.Stream.Align(c.Received)
	}
	if restarted {
		s.Stream.Restart(true)
		s.since, s.lostCount = s.Epoch, false
	}
	s.welcomedEpoch = s.Epoch
	return restarted
}

// Describe fills in the parts of a welcome that are about the session. It follows BeginEpoch on a real
// connection.
func (s *Session) Describe(w *wire.Welcome) {
	w.Epoch, w.Player, w.Secret, w.After = s.Epoch, s.ID, s.secret, s.LastSeq
	w.Received, w.Since = s.Stream.Received(), s.since
}
