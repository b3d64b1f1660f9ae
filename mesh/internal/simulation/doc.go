// Package simulation plays hosted games on virtual time. The members, their rooms, their clients and the
// directory's rules are the real ones, over the real UDP protocol. Only the sockets, the way to the directory
// and the clock are replaced, so one seed replays any failure.
//
// An odd seed brings one fault at a time, and checks what is promised for it: how soon play goes on, and
// how much is undone. An even seed brings many at once, and checks what must hold whatever happens:
//
//   - No host begins a tick after a later one has.
//   - No network ID names two entities, and no player changes its ID or its entity without being told.
//   - Reliable events and messages arrive once and in order, or the game is told.
//   - Once the faults are over, each member plays on in step with one host, or has been told why not.
//     The game survives if the directory still lists a host or a successor that is alive.
package simulation
