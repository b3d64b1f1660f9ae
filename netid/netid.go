// Package netid defines the IDs by which a server and its clients name entities.
package netid

import "strconv"

// ID names one entity. The server assigns it and never uses it again. It is below 2^53, so
// JavaScript holds it exactly.
//
// A replicated field of this type is a reference: a client that cannot see the target reads None.
type ID uint64

// None names no entity.
const None ID = 0

// String returns the ID in decimal.
func (id ID) String() string { return strconv.FormatUint(uint64(id), 10) }
