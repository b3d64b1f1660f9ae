package transport

import (
	"context"
	"fmt"
	"log/slog"
)

// Log returns a hook that logs connections and their ends at level Info, and all traffic at level
// Debug. It logs the size of the data, never its content.
func Log(logger *slog.Logger) Hook {
	watch := func(verb string) func(Conn, Event) bool {
		return func(c Conn, e Event) bool {
			logEvent(logger, verb, c, e)
			return false
		}
	}
	return Hook{Receive: watch("receive"), Send: watch("send")}
}

func logEvent(logger *slog.Logger, verb string, c Conn, e Event) {
	ctx, level := context.Background(), slog.LevelDebug
	if e.Kind == Connected || e.Kind == Closed {
		level = slog.LevelInfo
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	args := []any{"kind", e.Kind.String(), "peer", fmt.Sprint(c.RemoteAddr())}
	switch e.Kind {
	case Connected:
		args = append(args, "identity", c.Identity())
	case Message:
		args = append(args, "bytes", len(e.Data), "mode", e.Delivery.Mode.String(), "channel", e.Delivery.Channel)
	case State:
		args = append(args, "bytes", len(e.Data), "seq", e.Seq)
	case Delivered, Lost:
		args = append(args, "seq", e.Seq)
	case Closed:
		args = append(args, "reason", e.Err)
	}
	logger.Log(ctx, level, verb, args...)
}

// String returns the kind's name.
func (k Kind) String() string {
	return nameOf(int(k), "none", "connected", "message", "state", "delivered", "lost", "closed")
}

// String returns the mode's name.
func (m Mode) String() string {
	return nameOf(int(m), "reliable-ordered", "reliable", "reliable-sequenced", "unreliable", "unreliable-sequenced")
}

func nameOf(i int, names ...string) string {
	if i < len(names) {
		return names[i]
	}
	return fmt.Sprintf("unknown(%d)", i)
}
