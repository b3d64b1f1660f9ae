package feed

import (
	"cmp"
	"slices"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/codec"
	"github.com/reckon/reckon/internal/state/interest"
	"github.com/reckon/reckon/internal/state/world"
)

// Scratch is the working memory of the feeds that run on one goroutine, and the bits that they
// share. Everything that has the size of the world is here, not in a Feed.
type Scratch struct {
	// Traffic, if not nil, counts the bits sent, by type index.
	Traffic []Traffic
	// Lags collects those of the viewers, for World.Expect.
	Lags world.Lags

	marks          interest.Marks
	marksInUse     bool // some may be set
	entering       []int32
	markers        []int32
	roots, parents []int32 // working memory for pickFamilies
	crossed        world.HashSet

	due     slotSet      // the slots that may have something to send
	codes   []bitio.Code // by slot: its cell of the news table, if that is all that is due, or else zero until it is packed
	dueBits int          // of those cells
	slow    []int32      // the other due slots
	waiting []int32      // those that compete for a short allowance
	ranked  []ranked

	picked  slotSet // the slots that are to be sent
	picks   int     // their number
	bits    int     // and the length of their bodies
	entries []pick  // those of them that the feed has encoded
	cut     slotSet // working memory for cutPacket
	packet  packetWriter
	outbox  outbox

	encodedAt []uint16        // by entity number: the low bits of the tick
	states    []*world.Entity // see prefetchStates

	shared sharedBodies
	view   codec.View
	exact  []codec.Number
	stale  []bool
}

// NewScratch returns working memory for the feeds of one world.
func NewScratch() *Scratch { return new(Scratch) }

func grown[S ~[]T, T any](list S, n int) S {
	return slices.Grow(list, max(n-len(list), 0))[:max(n, len(list))]
}

// pick is an entry that is to be sent.
type pick struct {
	slot int32
	body bodyIndex
}

// fit sizes what goes by slot.
func (s *Scratch) fit(slots int) {
	words := (slots + slotsPerWord - 1) / slotsPerWord
	if words > cap(s.due) {
		s.due, s.picked, s.codes = make(slotSet, 2*words), make(slotSet, 2*words), make([]bitio.Code, 2*words*slotsPerWord)
	}
	s.due, s.picked = s.due[:words], s.picked[:words]
}

// startPicks begins one viewer's picks.
func (s *Scratch) startPicks(tick int64) {
	s.entries, s.picks, s.bits = s.entries[:0], 0, 0
	clear(s.picked)
	s.shared.begin(tick)
}

// pickCell adds a slot's cell to the picks.
func (s *Scratch) pickCell(slot int32) {
	s.picked.add(slot)
	s.picks, s.bits = s.picks+1, s.bits+s.codes[slot].Len()
}

// pickEntry adds any other entry.
func (s *Scratch) pickEntry(slot int32, body bodyIndex) {
	s.picked.add(slot)
	s.picks, s.bits = s.picks+1, s.bits+s.shared.length(body)
	s.entries = append(s.entries, pick{slot: slot, body: body})
}

// sortEntries puts the entries in order of slot.
func (s *Scratch) sortEntries() {
	slices.SortFunc(s.entries, func(a, b pick) int { return cmp.Compare(a.slot, b.slot) })
}

// one returns 1 for true, which the compiler does without a branch.
func one(b bool) int {
	if b {
		return 1
	}
	return 0
}
