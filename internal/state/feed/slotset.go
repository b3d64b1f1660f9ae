package feed

import (
	"math/bits"
)

const slotsPerWord = 64

// slotSet has a bit for each slot.
type slotSet []uint64

func (s slotSet) add(slot int32) { s[uint32(slot)/slotsPerWord] |= 1 << (uint32(slot) % slotsPerWord) }

func (s slotSet) remove(slot int32) {
	s[uint32(slot)/slotsPerWord] &^= 1 << (uint32(slot) % slotsPerWord)
}

func (s slotSet) has(slot int32) bool {
	return s[uint32(slot)/slotsPerWord]>>(uint32(slot)%slotsPerWord)&1 != 0
}

func (s slotSet) count() (count int) {
	for _, word := range s {
		count += bits.OnesCount64(word)
	}
	return count
}

// all yields the slots in order.
func (s slotSet) all(yield func(slot int32) bool) {
	for at, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(int32(at*slotsPerWord + bits.TrailingZeros64(word))) {
				return
			}
		}
	}
}

// slotRange is the slots of a set that one packet holds.
type slotRange struct {
	first int32 // the slot that bit 0 of the set stands for
	slots slotSet
}

// all yields the slots in order, each after its place in that order.
func (r slotRange) all(yield func(i int, slot int32) bool) {
	i := 0
	for slot := range r.slots.all {
		if !yield(i, r.first+slot) {
			return
		}
		i++
	}
}
