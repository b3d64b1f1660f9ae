package feed

import (
	"slices"

	"github.com/reckon/reckon/internal/bitio"
	"github.com/reckon/reckon/internal/codec"
	"github.com/reckon/reckon/internal/interest"
	"github.com/reckon/reckon/internal/motion"
	"github.com/reckon/reckon/internal/schema"
	"github.com/reckon/reckon/internal/world"
	"github.com/reckon/reckon/netid"
)

// sharedLags is the longest round trip, in ticks, for which viewers share keyframes' bits.
const sharedLags = 32

// Scratch is the working memory of the feeds that run on one goroutine, and the bits that they
// share. Everything that has the size of the world is here, not in a Feed.
type Scratch struct {
	// Traffic, if not nil, counts the bits sent, by type index.
	Traffic []Traffic

	marks   interest.Marks
	numbers []int32
	crossed map[netid.ID]bool

	due     []int32 // the slots that may have something to send
	ranked  []ranked
	entries []entry
	bodies  bitio.Writer // of the entries that are more than a short keyframe
	defined []uint16     // the strings that those define
	packet  bitio.Writer

	shorts     [schema.MaxTiers][sharedLags]shortRow
	skills     []sharedSkills
	skillBits  bitio.Writer
	skillsTick int64
	view       codec.View
}

// NewScratch returns working memory for the feeds of one world.
func NewScratch() *Scratch { return &Scratch{crossed: map[netid.ID]bool{}} }

// newMarks returns a mark for each entity, all below the returned value and that plus one.
func (s *Scratch) newMarks(entities int) ([]uint64, uint64) {
	s.marks.Of = grown(s.marks.Of, entities)
	s.marks.Floor += 2
	return s.marks.Of, s.marks.Floor
}

func grown[T any](list []T, n int) []T {
	return slices.Grow(list, max(n-len(list), 0))[:max(n, len(list))]
}

// short is an encoded keyframe: its bits above its length. Zero is one not yet made.
type short uint64

const (
	lengthBits       = 8
	notShort   short = 1 << lengthBits
)

func (s short) length() uint { return uint(s & (1<<lengthBits - 1)) }

// shortRow holds this tick's keyframes, by entity number, for the viewers of one tier and lag.
type shortRow struct {
	tick   int64
	shorts []short
}

// shortKey returns an entity's new keyframe as a steady viewer gets it.
func (s *Scratch) shortKey(w *world.World, number int32, tier int, acked int64) short {
	lag := w.Tick - acked - 1
	if lag >= sharedLags {
		return makeShort(w.Entities[number], tier, acked)
	}
	row := &s.shorts[tier][lag]
	if row.tick != w.Tick {
		row.tick, row.shorts = w.Tick, grown(row.shorts, len(w.Entities))
		clear(row.shorts)
	}
	if row.shorts[number] == 0 {
		row.shorts[number] = makeShort(w.Entities[number], tier, acked)
	}
	return row.shorts[number]
}

func makeShort(e *world.Entity, tier int, acked int64) short {
	track := &e.Tiers[tier].Track
	base, _ := track.Around(acked)
	if !motion.Follows(track.Latest(), base) {
		return notShort
	}
	code, n := motion.Residual(track.Latest(), base).Short()
	if n == 0 {
		return notShort
	}
	return short(code<<lengthBits | uint64(n))
}

// sharedSkills finds in skillBits the last two encodings of an entity's skills.
type sharedSkills struct {
	tick int64
	ways [2]skillsWay
}

type skillsWay struct {
	since        int64
	from, length int
	access       codec.Access
}

// writeSharedSkills writes skills whose bits are the same for every viewer with that access.
func (s *Scratch) writeSharedSkills(w *world.World, e *world.Entity, since int64, access codec.Access) {
	if s.skillsTick != w.Tick {
		s.skillsTick, s.skills = w.Tick, grown(s.skills, len(w.Entities))
		s.skillBits.Reset()
	}
	shared := &s.skills[e.Number]
	if shared.tick != w.Tick {
		*shared = sharedSkills{tick: w.Tick}
	}
	way := &shared.ways[0]
	if way.since != since || way.access != access {
		way = &shared.ways[1]
	}
	if way.since != since || way.access != access {
		shared.ways[1], way = shared.ways[0], &shared.ways[0]
		from := s.skillBits.Len()
		s.view = codec.View{Access: access}
		e.Kind.Layout.Encode(&s.skillBits, &e.State, since, &s.view)
		*way = skillsWay{since, from, s.skillBits.Len() - from, access}
	}
	s.bodies.Copy(&s.skillBits, way.from, way.length)
}
