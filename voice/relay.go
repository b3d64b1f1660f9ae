package voice

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

const (
	// A full pass comes after minPassWait to maxPassWait. A room whose ticks are that far apart has one in each.
	minPassWait, maxPassWait = 28 * time.Millisecond, 34 * time.Millisecond
	// minQuickWait is the least time from any pass to a quick one.
	minQuickWait = 10 * time.Millisecond

	// A speaker is described in a listener's first firstDescriptions messages with its frames, in as many after
	// a change, and then in one of every describeEvery, in case all of those were lost.
	firstDescriptions, describeEvery = 3, 16
	// maxMessage keeps a message within one datagram, with room for state beside it.
	maxMessage = 800
)

// relay implements server.Relay. It works in passes, of two kinds.
//
// A full pass, about 30 times a second, chooses each listener's speakers, and sends it the frames that they
// have sent since the last. A quick pass in between sends those that have arrived so far ahead of that, to the
// listeners who have the bytes for more packets.
type relay struct {
	config             Config
	room               *server.Room
	members            []*member
	byPeer             map[*server.Peer]*member
	joined             uint64 // members so far
	passes             uint64 // full ones
	passAt, fullPassAt time.Time
	stats              ServerStats

	speakers  []*member // those who speak in this pass, in falling order of weight
	newcomers []*member // of those, the ones who did not in the last, or on another channel

	warnedOfBudget, warnedOfEntity bool

	// Working memory.
	in, out       voicewire.Message
	outSize       int
	encoded       []byte
	radio, nearby shortlist
}

// Handle implements server.Relay.
func (r *relay) Handle(p *server.Peer, body []byte, now time.Time) error {
	if err := r.in.Parse(body); err != nil {
		return err
	}
	m, current := r.byPeer[p], r.in.Epoch == p.Session().Epoch
	switch r.in.Kind {
	case voicewire.KindListen:
		if current {
			r.handleListen(p, m)
		}
	case voicewire.KindSpeak:
		r.stats.Received++
		if !current || m == nil || !m.present() || !m.admit(&r.in, now) {
			r.stats.Refused++
		}
	default:
		return fmt.Errorf("a client sent a voice message of kind %d", r.in.Kind)
	}
	return nil
}

// handleListen takes what a client wants to hear. m is nil the first time.
func (r *relay) handleListen(p *server.Peer, m *member) {
	if m == nil {
		r.joined++
		m = &member{peer: p, number: r.joined, speech: newSpeech(&r.config)}
		r.members, r.byPeer[p] = append(r.members, m), m
	}
	if m.epoch != r.in.Epoch {
		m.told, m.listening = status{}, listening{}
	}
	m.epoch, m.deaf, m.mutes = r.in.Epoch, r.in.Deaf, r.in.Mutes
}

// remove forgets a peer that has left. Its listeners drop it in the next pass.
func (r *relay) remove(p *server.Peer) {
	if m := r.byPeer[p]; m != nil {
		m.speaking = false
		delete(r.byPeer, p)
		r.members = slices.DeleteFunc(r.members, func(other *member) bool { return other == m })
	}
}

// Forward implements server.Relay.
func (r *relay) Forward(now time.Time, inTick bool) {
	full := now.Sub(r.fullPassAt).Abs() >= minPassWait
	if dt := r.room.World().Interval(); dt >= minPassWait && dt <= maxPassWait {
		full = inTick
	}
	if full {
		r.fullPass(now)
	} else if !r.config.FewerPackets && now.Sub(r.passAt) >= minQuickWait {
		r.quickPass(now)
	}
}

func (r *relay) fullPass(now time.Time) {
	elapsed := min(max(now.Sub(r.fullPassAt), 0), time.Second)
	r.passes, r.passAt, r.fullPassAt = r.passes+1, now, now
	clear(r.speakers)
	clear(r.newcomers)
	r.speakers, r.newcomers = r.speakers[:0], r.newcomers[:0]
	for _, m := range r.members {
		r.updateSpeaker(m, now, elapsed)
	}
	slices.SortFunc(r.speakers, byWeight)
	slices.SortFunc(r.newcomers, byWeight)
	for _, m := range r.members {
		if len(r.speakers) == 0 || m.deaf || !m.present() {
			m.slots = nil
			continue
		}
		if !m.speaking {
			r.locate(m)
		}
		r.choose(m, now)
		for i := range m.slots {
			r.addFrames(m, &m.slots[i])
			m.slots[i].sent = 0
		}
		r.sendFrames(m)
	}
	for _, m := range r.members {
		m.frames, m.data, m.switched = m.frames[:0], m.data[:0], false
		r.tell(m)
	}
}

func byWeight(a, b *member) int {
	return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.number, b.number))
}

func (r *relay) quickPass(now time.Time) {
	r.passAt = now
	for _, s := range r.speakers {
		s.speaking = s.speaking && s.present() && !r.isMuted(s)
	}
	for _, l := range r.members {
		if !l.quick || len(l.slots) == 0 || l.deaf || !l.present() {
			continue
		}
		for i := range l.slots {
			slot := &l.slots[i]
			if s := slot.speaker; len(s.frames) > slot.sent && s.speaking && !s.switched && r.judge(l, s) == slot.hearing {
				r.addFrames(l, slot)
			}
		}
		r.sendFrames(l)
	}
}

func (r *relay) isMuted(m *member) bool {
	return r.config.Muted != nil && r.config.Muted((*replica.Peer)(m.peer))
}

// updateSpeaker works out whether a member speaks in this pass.
func (r *relay) updateSpeaker(m *member, now time.Time, elapsed time.Duration) {
	present := m.present()
	m.muted = present && r.isMuted(m)
	if m.muted {
		r.stats.Refused += uint64(len(m.frames))
	}
	known := m.speaking && !m.switched
	m.update(present && !m.muted, now, elapsed)
	if !m.speaking {
		return
	}
	r.locate(m)
	r.warnOfEntity(m)
	r.speakers = append(r.speakers, m)
	if !known {
		r.newcomers = append(r.newcomers, m)
	}
}

// warnOfEntity says once that a speaker has no entity, if seconds of speech have reached nobody.
func (r *relay) warnOfEntity(m *member) {
	if m.entity == nil && r.stats.Forwarded == 0 && r.stats.Received > 3*framesPerSecond && len(r.members) > 1 && !r.warnedOfEntity {
		r.warnedOfEntity = true
		r.room.Server().Logger().Info("reckon: nobody hears a speaker who has no entity: give its peer one with Own, or use a voice rule that needs no sight, such as Everyone", "room", r.room.Name())
	}
}

// addFrames adds to a listener's message the frames of a slot's speaker that it has yet to be sent.
func (r *relay) addFrames(l *member, slot *slot) {
	s := slot.speaker
	if s.switched {
		slot.sent = 0
	}
	frames := s.frames[slot.sent:]
	slot.sent = len(s.frames)
	if len(frames) == 0 {
		return
	}
	described := slot.describe(l)
	for _, f := range frames {
		if slot.low {
			f.Data = f.Copy
		}
		bytes := frameOverhead + len(f.Data)
		if described {
			f.Described, f.Description, bytes = true, slot.told, bytes+descriptionSize
		}
		if r.outSize+bytes > maxMessage {
			r.sendFrames(l)
		}
		cost := bytes
		if r.outSize == 0 {
			cost += messageOverhead
		}
		if !l.spend(cost) {
			r.stats.Dropped++
			continue
		}
		f.Speaker = s.number
		r.out.Frames, r.outSize, described = append(r.out.Frames, f), r.outSize+bytes, false
	}
	if described {
		slot.messages-- // The description was dropped with its frames.
	}
}

// describe reports whether the speaker is to be described in this message. The listener is told of no entity
// that its client does not have.
func (s *slot) describe(l *member) bool {
	speaker := s.speaker
	d := voicewire.Description{Player: speaker.player(), Channel: speaker.channel, Radio: s.hearing == byRadio}
	if s.hearing == inPerson || l.seesWhole(speaker) {
		d.Entity = speaker.entity.ID
	}
	if d != s.told {
		s.told, s.messages = d, 0
	}
	s.messages++
	return s.messages <= firstDescriptions || s.messages%describeEvery == 0
}

// sendFrames sends the frames that have been put together.
func (r *relay) sendFrames(l *member) {
	count := uint64(len(r.out.Frames))
	if count == 0 {
		return
	}
	r.out.Kind, r.out.Epoch = voicewire.KindHear, l.epoch
	r.encoded = r.out.Append(r.encoded[:0])
	r.out.Frames, r.outSize = r.out.Frames[:0], 0
	if l.peer.SendRelayed(r.encoded, hearDelivery) != nil {
		r.stats.Dropped += count
		return
	}
	r.stats.Forwarded += count
	l.queued += len(r.encoded)
}

// tell tells a member's client of a change in its status.
func (r *relay) tell(m *member) {
	s := status{m.muted, r.config.Bitrate, r.config.LowBitrate}
	if s != m.told && m.present() && r.sendControl(m.peer, voicewire.Message{Kind: voicewire.KindStatus, Muted: s.muted, Bitrate: s.bitrate, LowBitrate: s.lowBitrate}) {
		m.told = s
	}
}

// sendControl sends a message that must arrive, and reports false if it has to be tried again.
func (r *relay) sendControl(p *server.Peer, message voicewire.Message) bool {
	message.Epoch = p.Session().Epoch
	r.encoded = message.Append(r.encoded[:0])
	return !errors.Is(p.SendRelayed(r.encoded, controlDelivery), transport.ErrQueueFull)
}
