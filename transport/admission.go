package transport

import (
	"context"
	"net"
)

// Admission decides who may connect to a server. The zero value lets anyone in.
//
// A client presents one credential, which is a password or a token. If both Password and Check are set, that
// credential must pass both.
type Admission struct {
	// Password, unless empty, is the credential that clients must present. Others get ErrDenied.
	Password string

	// Check, unless nil, decides whether a credential is valid, and returns the player's identity for
	// Conn.Identity. It does not run on the game's goroutine, and is called for several clients at once. It
	// may be slow, but must return once ctx is done.
	//
	// If its error wraps one of this package's errors, the client gets that error with its text. For any
	// other error the client gets only ErrDenied, so that a database's message stays on the server.
	Check func(ctx context.Context, credential []byte, addr net.Addr) (identity string, err error)

	// MaxClients is the most open connections that a listener has. Further clients get ErrFull. The default
	// is 16,384.
	MaxClients int

	// Bans, unless nil, lists the addresses that get ErrBanned. A new ban also ends the open
	// connections that it covers. Listeners can share one list.
	Bans *Bans
}
