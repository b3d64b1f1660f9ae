package transport

import "errors"

// These errors say why a connection was refused or has ended. Test for them with errors.Is.
var (
	// ErrClosed means that one end closed the connection, and gave no other reason.
	ErrClosed = errors.New("connection closed")
	// ErrShutdown means that the server, or its room, was closed.
	ErrShutdown = errors.New("server shut down")
	// ErrTimeout means that the other end was silent for too long, or never answered.
	ErrTimeout = errors.New("connection timed out")
	// ErrKicked means that the game removed the player. The error's text has the reason.
	ErrKicked = errors.New("kicked")
	// ErrFull means that the server has no place for another client.
	ErrFull = errors.New("server is full")
	// ErrBanned means that a ban covers the client.
	ErrBanned = errors.New("banned")
	// ErrDenied means that the server refused the client, as for a wrong password.
	ErrDenied = errors.New("access denied")
	// ErrWrongKey means that the server could not prove that it is the one which the client expected.
	ErrWrongKey = errors.New("server's key is not the pinned key")
	// ErrVersion means that the two ends speak different versions of a protocol.
	ErrVersion = errors.New("wrong version")
	// ErrProtocol means that one end sent something malformed, or went past a limit.
	ErrProtocol = errors.New("peer broke the protocol or a limit")
)

// ErrInsecure means that a client refused to dial, because others could have read its secret. Either the
// server's identity could not be checked, or the connection would not have been encrypted. The error's text
// says what to do.
var ErrInsecure = errors.New("insecure connection refused")

// These errors say why a send failed. The transport does not end the connection over them, although the code
// that uses it may.
var (
	ErrQueueFull = errors.New("send queue is full")
	ErrTooLarge  = errors.New("message is too large")
)
