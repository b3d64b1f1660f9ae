package node

import (
	"errors"
	"fmt"

	"github.com/reckon/reckon/transport"
)

// Errors that package mesh exports under the same names.
var (
	ErrEnded     = fmt.Errorf("the host has ended the game: %w", transport.ErrShutdown)
	ErrHostLost  = errors.New("the host was lost, and nobody took over")
	ErrDropped   = errors.New("the game has gone on without this member")
	ErrNotMember = errors.New("no such member is connected")
	ErrNotHost   = errors.New("this member is not the host")
	ErrDirectory = errors.New("the directory is unavailable")
)
