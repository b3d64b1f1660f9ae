package session

import (
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/transport"
)

// Errors that package replica exports under the same names.
var (
	ErrSchema    = errors.New("schemas do not match")
	ErrNoRoom    = errors.New("no such room")
	ErrMoved     = errors.New("moved to another room")
	ErrNotJoined = errors.New("not joined to a room")
)

// Why reliable events may have been lost, while the game goes on.
var (
	ErrRestarted  = errors.New("the session was restored after its server failed")
	ErrNewSession = errors.New("the session was lost with its server, and the client has joined as a new player")
)

// ErrEnded refuses a client that tries to resume a session which no longer exists.
var ErrEnded = fmt.Errorf("%w: the session has ended, and cannot be resumed", transport.ErrDenied)

// ErrLongRoomName refuses a client that asks for a room whose name is over MaxRoomName.
var ErrLongRoomName = fmt.Errorf("%w: %w: a room's name can have at most %d bytes", transport.ErrDenied, ErrNoRoom, MaxRoomName)

// refusals are the errors that a client can tell apart by a code. A transport carries only its own
// errors, and for the rest their text.
var refusals = [...]error{
	wire.RefusedNoRoom:       ErrNoRoom,
	wire.RefusedSchema:       ErrSchema,
	wire.RefusedSessionEnded: ErrEnded,
}

// Refuse closes a connection that has not been welcomed. If the reason has a code, the client is sent
// that first.
func Refuse(now time.Time, conn transport.Conn, reason error) {
	for code, err := range refusals {
		if err != nil && errors.Is(reason, err) {
			// If this fails the connection has ended, and there is nobody to tell.
			_ = conn.Send((&wire.Message{Kind: wire.KindRefusal, Number: uint64(code)}).Append(nil), transport.Delivery{})
			conn.Flush(now)
			break
		}
	}
	conn.Close(reason)
}

// WithRefusal is the client's side of Refuse. It returns the reason for which a connection closed,
// made to match the error of the code that came before. For no code or an unknown one, that is the
// reason itself.
func WithRefusal(reason error, code wire.Refusal) error {
	if code == 0 || code >= wire.Refusal(len(refusals)) {
		return reason
	}
	return refusedError{reason, refusals[code]}
}

// refusedError has the text of a close, which already says what its code does.
type refusedError struct{ reason, refusal error }

func (e refusedError) Error() string   { return e.reason.Error() }
func (e refusedError) Unwrap() []error { return []error{e.reason, e.refusal} }
