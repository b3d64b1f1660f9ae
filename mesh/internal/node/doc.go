// Package node is the logic of one member of a game that players host: its links to the others, who
// hosts, and how the game gets from one host to the next.
//
// It starts no goroutine and does no I/O. It is handed the time, sockets and the directory's replies, so
// the simulation runs the same code as a real game.
//
// # Why there are never two hosts
//
// The directory's record lists a host and its successors, and changes only by compare-and-swap. It has no
// lease, so a game needs nothing from it while the lineup stays the same. The rest is three rules:
//
//  1. A member that answers the host's heartbeat promises not to claim the game for promiseTime.
//  2. The host begins a tick only while it holds a promise from everyone whom the record may list. To go on
//     without one, it must first have the directory remove that successor.
//  3. A successor hosts only if the directory grants a claim that it sent after its last promise ran out,
//     and it has made no promise since. It never answers an earlier term again.
//
// Either the removal or the claim reaches the record first, and the other fails. A host that hands over
// has stopped for good, and the next one needs the same promises, so that takes no directory. A directory
// that has lost the record takes it back from the host, which first gets a fresh promise from every
// successor to prove that none has taken over.
//
//	node.go        the member's state, and one step of it
//	links.go       its connections to the others
//	messages.go    what they say
//	events.go      what the game is told, and what it sends
//	directory.go   requests to the directory
//	follower.go    promises and claims
//	host.go        heartbeats, and the right to tick
//	admission.go   kicks, and the lock on the game
//	successors.go  choosing them
//	room.go        the host's room, which is a session.Placement
//	checkpoint.go  copying it to the successors
//	players.go     its end of the clients' connections
//	seat.go        the other end, which follows the host
//	leave.go       handing over, and leaving
package node
