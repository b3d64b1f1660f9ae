package mesh

import (
	"errors"
	"fmt"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/mesh/internal/traverse"
	"github.com/reckon/reckon/transport"
)

// Why Host or Join failed. Test for them with errors.Is. They may also fail with transport.ErrFull,
// ErrVersion, ErrDenied, ErrBanned or ErrInsecure, with an error that ends a game, or with the context's.
var (
	// ErrBadCode says that the text cannot be a code.
	ErrBadCode = errors.New("that is not a game's code")
	// ErrNoGame says that no game has the code. It was mistyped, or the game is over.
	ErrNoGame = errors.New("no game has that code")
	// ErrLocked says that the host lets nobody else join at present.
	ErrLocked = errors.New("the game is locked")
	// ErrTooManyTries says that this address has asked the directory for too much, or has too many games in
	// it, and should wait.
	ErrTooManyTries = errors.New("too many tries")
	// ErrDirectory says that the directory does not answer, is full, or does not let players host.
	ErrDirectory = node.ErrDirectory
	// ErrLAN says that the local network cannot be used to announce a game, or to look for one.
	ErrLAN = errors.New("the local network cannot be used")
	// ErrNoAnswer says that the host does not answer. It may have just died.
	ErrNoAnswer = errors.New("the host does not answer")
	// ErrNoPath says that the host answers through the directory, but neither a direct path to it works
	// nor a relayed one.
	ErrNoPath = traverse.ErrNoPath
	// ErrNoRelay says that a relay is needed, and the directory names none.
	ErrNoRelay = traverse.ErrNoRelay
	// ErrRelay says that a relay is needed, and it cannot be reached, is full or refuses this member.
	ErrRelay = errors.New("the relay cannot be used")
)

// Why a game ended for this member. It may also end with transport.ErrKicked, with transport.ErrClosed
// after Close, or on a host with ErrDirectory or the error of its room.
var (
	// ErrEnded says that the host closed its room, or left a game that had no successor. It wraps
	// transport.ErrShutdown.
	ErrEnded = node.ErrEnded
	// ErrHostLost says that the host fell silent, and no other was heard from in time.
	ErrHostLost = node.ErrHostLost
	// ErrDropped says that the host could not reach this member for too long.
	ErrDropped = node.ErrDropped
)

// Why a call of a Game's failed.
var (
	// ErrNotMember says that no member with that ID is connected.
	ErrNotMember = node.ErrNotMember
	// ErrNotHost says that only the host may do that.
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
