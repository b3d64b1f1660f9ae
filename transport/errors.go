package transport

import "errors"

// Why a connection was refused or ended. Test for them with errors.Is.
var (
	ErrClosed   = errors.New("connection closed")
	ErrShutdown = errors.New("server shut down")
	ErrTimeout  = errors.New("connection timed out")
	ErrKicked   = errors.New("kicked")
	ErrFull     = errors.New("server is full")
	ErrBanned   = errors.New("banned")
	ErrDenied   = errors.New("access denied")
	ErrWrongKey = errors.New("server's key is not the pinned key")
	ErrVersion  = errors.New("wrong version")
	ErrProtocol = errors.New("peer broke the protocol or a limit")
)

// Why a send failed. That does not end the connection, though its user may.
var (
	ErrQueueFull = errors.New("send queue is full")
	ErrTooLarge  = errors.New("message is too large")
)
