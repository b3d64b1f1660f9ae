package world

import "github.com/reckon/reckon/netid"

// References sums up the entities that the fields of one refer to, in one word: up to four hashes of their IDs.
// A viewer that gains or loses sight of an entity can so find those that may refer to it without reading any.
type References uint64

// referenceHash is a part of References. It is never zero.
type referenceHash uint16

const (
	hashBits = 16
	// manyReferences stands for more than fit. No hash has all bits set.
	manyReferences = ^References(0)
)

func hashOf(id netid.ID) referenceHash { return referenceHash(uint64(id)%(1<<hashBits-2) + 1) }

// HashSet is a set of hashes.
type HashSet [1 << hashBits / 64]uint64

// Add adds the hash of an ID.
func (s *HashSet) Add(id netid.ID) { s[hashOf(id)/64] |= 1 << (hashOf(id) % 64) }

// Remove removes it, and perhaps others.
func (s *HashSet) Remove(id netid.ID) { s[hashOf(id)/64] = 0 }

// MayInclude reports whether one of the references may be to an entity in a set.
func (r References) MayInclude(s *HashSet) bool {
	for rest := r; rest != 0; rest >>= hashBits {
		if hash := referenceHash(rest); s[hash/64]>>(hash%64)&1 != 0 {
			return true
		}
	}
	return r == manyReferences
}

func (r References) with(id netid.ID) References {
	if r>>(64-hashBits) != 0 {
		return manyReferences
	}
	return r<<hashBits | References(hashOf(id))
}

func referencesOf(e *Entity) (r References) {
	e.Kind.Layout.Refs(&e.State, func(id netid.ID) { r = r.with(id) })
	return r
}
