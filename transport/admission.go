package transport

import (
	"context"
	"net"
)

// Admission decides who may join a server. The zero value lets anyone in.
//
// A client presents one credential. If both Password and Check are set, it must pass both.
type Admission struct {
	// Password, unless empty, is the credential that clients must present. Others get ErrDenied.
	Password string

	// Check, unless nil, judges a credential and names its holder, for Conn.Identity. It runs off
	// the tick, for several clients at once, and may be slow, but must return once ctx is done.
	//
	// An error that wraps one of this package's reaches the client with its text. Any other reaches
	// it as a bare ErrDenied, so that a database's complaint stays on the server.
	Check func(ctx context.Context, credential []byte, addr net.Addr) (identity string, err error)

	// MaxClients caps the open connections of a listener. Others get ErrFull. Zero means 16,384.
	MaxClients int

	// Bans, unless nil, lists the addresses that get ErrBanned. A new ban also ends the open
	// connections that it covers. Listeners can share one list.
	Bans *Bans
}
