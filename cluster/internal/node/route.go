package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/reckon/reckon/cluster/internal/journal"
	"github.com/reckon/reckon/cluster/internal/loop"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/transport"
)

const (
	// returning is the identity of a connection that was admitted on a session's secret. It can resume
	// that session, and do nothing else.
	returning = "\x00returning"
	// linger is how long a redirect is given to arrive, since the server may be about to exit.
	linger     = 2 * time.Second
	lingerPoll = 10 * time.Millisecond
	// maxDiscards bounds the events read in one poll, so that a client which floods cannot prolong it.
	maxDiscards = 1024
)

var (
	errSessionEnded = fmt.Errorf("%w: the session has ended", transport.ErrDenied)
	// errTryAgain closes a connection in such a way that its client asks other servers.
	errTryAgain = fmt.Errorf("%w: %w", transport.ErrTimeout, ErrUnavailable)
)

// Open implements session.Placement.
func (*Node) Open(string) (session.Lease, error) {
	return nil, errors.New("in a cluster, open a room with cluster.Node.Open, not with Rooms.Open")
}

// Route implements session.Placement.
func (n *Node) Route(_ time.Time, conn transport.Conn, hello wire.Hello) error {
	n.loop.Do(func() {
		finished := n.errand()
		n.helloEnded()
		n.route(conn, hello, finished)
	})
	return nil
}

// route takes a client into a room of this server, or redirects it, or refuses it.
func (n *Node) route(conn transport.Conn, hello wire.Hello, done func()) {
	sessions := n.server.Sessions()
	var secret session.Hash
	switch {
	case hello.Resume != "":
		if sessions.Resume(conn, hello) == nil {
			done()
			return
		}
		secret = session.HashOf(hello.Resume)
	case conn.Identity() == returning:
		n.refuse(conn, session.ErrEnded, done)
		return
	case sessions.Join(conn, hello.Room) == nil:
		done()
		return
	}
	n.invite(hello.Room, conn.Identity(), secret, func(to wire.Redirect, server uint64, err error) {
		switch {
		case errors.Is(err, session.ErrNoRoom):
			n.refuse(conn, fmt.Errorf("%w: %w", transport.ErrDenied, err), done)
		case err != nil:
			n.refuse(conn, err, done)
		case server != n.lease.Number:
			n.sendRedirect(conn, to, done)
		case hello.Resume != "" && sessions.Resume(conn, hello) == nil:
			done()
		default:
			// No server has such a session, so the client joins as a new player.
			hello.Room, hello.Resume = to.Room, ""
			n.route(conn, hello, done)
		}
	})
}

// invite has the server of a room expect a client. Given a secret, it is the room that the session
// is in by now.
func (n *Node) invite(room, identity string, secret session.Hash, done func(to wire.Redirect, server uint64, err error)) {
	pass := wire.PassPrefix + rand.Text()
	r := request{Room: room, Secret: secret, Collect: secret != session.Hash{}, Pass: session.HashOf(pass), Identity: identity}
	n.track(r, maxForwards, func(answer reply, room string, err error) {
		if errors.Is(err, ErrUnavailable) {
			n.log(slog.LevelWarn, "a player cannot be sent to its room", "error", err)
			err = errTryAgain
		}
		done(wire.Redirect{Room: room, Addresses: answer.Addresses, Pass: pass, Wait: session.Wait.Seconds()}, answer.Server, err)
	})
}

// verifySession checks that the session of a returning client exists. A stranger's claim opens no
// room that was not meant to be open.
func (n *Node) verifySession(room string, secret session.Hash, done func(error)) {
	if _, err := n.plan(room); err != nil {
		done(errSessionEnded)
		return
	}
	n.journal.Room(loop.Never, room, func(record journal.Room, err error) {
		to, hasLeft := record.Destination(secret)
		switch {
		case err != nil:
			done(errTryAgain)
		case record.Seq == 0 || record.Closed && !hasLeft:
			done(errSessionEnded)
		default:
			if record.Closed {
				delete(n.hints, room) // or else the client's hello would open it again
				room = to
			}
			n.track(request{Room: room, Secret: secret, Collect: true}, maxForwards, func(answer reply, _ string, err error) {
				switch {
				case err != nil && !errors.Is(err, transport.ErrDenied):
					done(errTryAgain)
				case !answer.Known:
					done(errSessionEnded)
				default:
					done(nil)
				}
			})
		}
	})
}

// redirect sends a player who is in transit after its room. It does nothing to the connection if a
// room of this server has taken the player in.
func (n *Node) redirect(player *session.Transit, room string) {
	finished := n.errand()
	identity, secret := player.Who()
	n.invite(room, identity, secret, func(to wire.Redirect, _ uint64, err error) {
		if errors.Is(err, transport.ErrFull) {
			err = transport.ErrShutdown // no server is left to take the room
		}
		if err != nil {
			player.Close(err)
			finished()
			return
		}
		n.trace("invited")
		conn := player.End()
		if conn == nil {
			finished()
			return
		}
		n.sendRedirect(conn, to, func() {
			n.trace("redirected")
			finished()
		})
	})
}

func (n *Node) sendRedirect(conn transport.Conn, to wire.Redirect, done func()) {
	n.dismiss(conn, func(now time.Time) { session.Redirect(now, conn, to) }, done)
}

func (n *Node) refuse(conn transport.Conn, reason error, done func()) {
	n.dismiss(conn, func(now time.Time) { session.Refuse(now, conn, reason) }, done)
}

// dismiss has a connection closed with a last message, and gives that time to arrive. It sends outside
// the loop, since the connection may have hooks of the game's on it.
func (n *Node) dismiss(conn transport.Conn, sendAndClose func(now time.Time), done func()) {
	now := n.loop.Now()
	n.loop.Work(func() { sendAndClose(now) }, func() { n.awaitClose(conn, now.Add(linger), done) })
}

// awaitClose discards a connection's events until it has closed, or the time has come.
func (n *Node) awaitClose(conn transport.Conn, until time.Time, done func()) {
	closed := false
	n.loop.Work(func() {
		for range maxDiscards {
			event, ok := conn.Receive()
			closed = ok && event.Kind == transport.Closed
			if closed || !ok {
				return
			}
		}
	}, func() {
		if closed || !n.loop.Now().Before(until) {
			done()
		} else {
			n.loop.After(lingerPoll, func() { n.awaitClose(conn, until, done) })
		}
	})
}
