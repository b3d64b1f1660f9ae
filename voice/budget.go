package voice

import (
	"math"
	"time"

	"github.com/reckon/reckon/transport"
)

// Voice takes at most these shares of a peer's budget, and of its link's rate. State fits itself to what is
// left. A transport keeps half for state, so a share below that leaves room for events too.
const budgetShare, linkShare = 0.42, 0.35

// What voice costs beside its frames, in bytes.
const (
	frameOverhead   = 5
	descriptionSize = 22
	messageOverhead = 11 // that of the transport included

	passesPerSecond = 30
	messagesCost    = passesPerSecond * messageOverhead // each second
	// quickCost is what quick passes add each second, with the headers of their packets.
	quickCost = 2 * passesPerSecond * (messageOverhead + 15)
)

const (
	// burstTime is how long's worth of its share a listener may be sent at once.
	burstTime = 400 * time.Millisecond
	// maxQueued is how many bytes of voice may wait in a connection. Any more would be stale when they left.
	maxQueued = 2 << 10
	// upgradeMargin is the bytes a second to spare with which a listener goes back from a speaker's copy to the full
	// bitrate, so that it does not follow every change of a link's rate.
	upgradeMargin = 400

	unlimited = math.MaxInt32 / 16
)

// speakerCost returns the bytes a second that each speaker adds.
func speakerCost(bitrate int) int {
	return bitrate/8 + framesPerSecond*frameOverhead + passesPerSecond*descriptionSize/describeEvery
}

// listening is a member as a listener.
type listening struct {
	slots []slot
	quick bool // it has the bytes for quick passes

	credit     float64 // the bytes that it may be sent now
	measuredAt time.Time
	queued     int    // bytes of voice that cannot have left its connection yet
	sent       uint64 // all that had left it at measuredAt
}

// measure returns the bytes a second of voice that a listener can take, and adds them to its credit.
//
// However slow a link seems, it is offered one speaker. Its rate is an estimate, which a busy client can bring
// down, and which rises again only as the link is used.
func (m *member) measure(config *Config, now time.Time) (share int) {
	conn, budget := m.peer.Conn(), m.peer.Session().Budget
	share = unlimited
	if budget != 0 {
		share = min(share, int(float64(budget)*budgetShare))
	}
	if rate := sendRate(conn, now); rate != 0 && rate != budget {
		share = min(share, max(int(float64(rate)*linkShare), messagesCost+speakerCost(config.LowBitrate)))
	}
	earned := float64(share) * max(now.Sub(m.measuredAt), 0).Seconds()
	m.credit, m.measuredAt = min(m.credit+earned, float64(share)*burstTime.Seconds()), now

	// Voice leaves first, so whatever has been sent was voice, as long as any was waiting.
	stats := conn.Stats()
	m.queued = min(m.queued-int(min(stats.BytesSent-m.sent, uint64(m.queued))), stats.Queued)
	m.sent = stats.BytesSent
	if m.queued > maxQueued {
		m.credit = 0
	}
	return share
}

// chooseBitrates spends what a listener has left, once each of its speakers has the low bitrate, on giving them the
// full one. Those who have it already come first, since a change can be heard.
func (l *listening) chooseBitrates(config *Config, left int) {
	extra := speakerCost(config.Bitrate) - speakerCost(config.LowBitrate)
	for i := range l.slots {
		if s := &l.slots[i]; !s.low && left >= extra {
			left -= extra
		} else {
			s.low = true
		}
	}
	for i := range l.slots {
		if s := &l.slots[i]; s.low && left >= extra+upgradeMargin {
			s.low, left = false, left-extra
		}
	}
	l.quick = left >= quickCost
}

// warnOfBudget says once that the game's own budget leaves a listener no room for a speaker.
func (r *relay) warnOfBudget(l *member) {
	if !r.warnedOfBudget {
		r.warnedOfBudget = true
		least := int(math.Ceil(float64(messagesCost+speakerCost(r.config.LowBitrate)) / budgetShare))
		r.room.Server().Logger().Warn("reckon: a peer hears no voice, because its budget is too small: raise the budget, or lower voice.Config.LowBitrate", "budget", l.peer.Session().Budget, "least", least)
	}
}

// sendRate returns the bytes a second that a connection can keep sending, or 0 if no limit is known.
func sendRate(conn transport.Conn, now time.Time) int {
	if estimator, ok := conn.(transport.RateEstimator); ok {
		return estimator.SendRate(now)
	}
	return 0
}

// spend reports whether a listener may be sent so many bytes now, and if so counts them.
func (l *listening) spend(bytes int) bool {
	if l.credit < float64(bytes) {
		return false
	}
	l.credit -= float64(bytes)
	return true
}
