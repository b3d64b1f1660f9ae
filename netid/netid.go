// Package netid defines the ID by which a server and its clients refer to an entity. Spawning an entity, with
// package entity, returns its ID.
package netid

import "strconv"

// ID identifies one entity. The server assigns it, and never gives it to another. It is below 2^53, so a
// JavaScript number holds it exactly.
//
// Use a tagged field of this type to make one entity refer to another. A client that may not see the other
// entity reads None in that field.
type ID uint64

// None is the ID of no entity.
const None ID = 0

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }
