package mesh

import (
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/mesh/internal/traverse"
	"github.com/reckon/reckon/transport"
)

// [Host] and [Join] return these errors. Test for them with errors.Is. They can also return
// transport.ErrFull, ErrVersion, ErrDenied, ErrBanned or ErrInsecure, one of the errors that end a game, or
// the context's error.
var (
	// ErrBadCode means that the text does not have the form of a game's code.
	ErrBadCode = errors.New("that is not a game's code")
	// ErrNoGame means that no game has the code. It was mistyped, or the game is over.
	ErrNoGame = errors.New("no game has that code")
	// ErrLocked means that the host has locked the game. See [Game.SetLocked].
	ErrLocked = errors.New("the game is locked")
	// ErrTooManyTries means that this address has made too many requests to the directory, or has created
	// too many games there. Wait, and try again.
	ErrTooManyTries = errors.New("too many tries")
	// ErrDirectory means that the directory does not answer, is full, or does not let players host.
	ErrDirectory = node.ErrDirectory
	// ErrLAN means that the local network cannot be used to announce a game, or to look for one.
	ErrLAN = errors.New("the local network cannot be used")
	// ErrNoAnswer means that the host does not answer. It may have just crashed.
	ErrNoAnswer = errors.New("the host does not answer")
	// ErrNoPath means that the host answers through the directory, but that no connection to it works,
	// either directly or through a relay.
	ErrNoPath = traverse.ErrNoPath
	// ErrNoRelay means that a relay is needed, and the directory offers none.
	ErrNoRelay = traverse.ErrNoRelay
	// ErrRelay means that a relay is needed, and it is unreachable, is full or refuses this member.
	ErrRelay = errors.New("the relay cannot be used")
)

// These errors say why a game has ended for this member. It can also end with transport.ErrKicked, or with
// transport.ErrClosed after Close. On the host, it can end with [ErrDirectory] or with the error of its room.
var (
	// ErrEnded means that the host closed its room, or left a game that had no successor. It wraps
	// transport.ErrShutdown.
	ErrEnded = node.ErrEnded
	// ErrHostLost means that the host fell silent, and nobody took over in time.
	ErrHostLost = node.ErrHostLost
	// ErrDropped means that the game has gone on without this member, because the host could not reach it
	// for too long.
	ErrDropped = node.ErrDropped
)

// The methods of [Game] return these errors.
var (
	// ErrNotMember means that no member with that ID is connected.
	ErrNotMember = node.ErrNotMember
	// ErrNotHost means that only the host may do that.
	ErrNotHost = node.ErrNotHost
)

// refusalError names a directory's refusal of a request to create or join a game.
func refusalError(reply rendezvous.Reply) error {
	kind := ErrDirectory
	switch reply.Refusal {
	case rendezvous.NoGame:
		return fmt.Errorf("%w: check it with the host, whose game may be over", ErrNoGame)
	case rendezvous.Locked:
		return fmt.Errorf("%w: ask the host to unlock it", ErrLocked)
	case rendezvous.Banned:
		kind = transport.ErrBanned
	case rendezvous.Busy:
		kind = ErrTooManyTries
	case rendezvous.Full:
		kind = transport.ErrFull
	case rendezvous.Mismatch:
		kind = transport.ErrVersion
	case rendezvous.Denied:
		kind = transport.ErrDenied
	}
	return fmt.Errorf("%w: %s", kind, reply.Error)
}

// pathError names why the host was not reached, given what is wrong with the path to it.
func pathError(err error) error {
	for _, aboutRelay := range []error{traverse.ErrRelayUnreachable, traverse.ErrRelayRefused, traverse.ErrRelayFull} {
		if errors.Is(err, aboutRelay) {
			return fmt.Errorf("%w: %w", ErrRelay, err)
		}
	}
	for _, named := range []error{ErrNoPath, ErrNoRelay, transport.ErrVersion} {
		if errors.Is(err, named) {
			return err
		}
	}
	if errors.Is(err, traverse.ErrBadSignal) {
		return fmt.Errorf("%w: %w", ErrNoPath, err)
	}
	return ErrNoAnswer
}
