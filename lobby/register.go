package lobby

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/reckon/reckon/lobby/internal/ticket"
	"github.com/reckon/reckon/lobby/internal/wire"
	"github.com/reckon/reckon/transport"
)

const (
	// changeGap is the least time between heartbeats, so that a busy server's changes are batched.
	changeGap     = time.Second
	minRenew      = 100 * time.Millisecond
	maxRenew      = time.Minute
	finishTimeout = time.Second
	leaveTimeout  = 2 * time.Second
	// heartbeatTimeout leaves time for another try before a directory drops the server.
	heartbeatTimeout = 4 * time.Second
)

var errUnregistered = fmt.Errorf("%w: this server is not registered with a directory", transport.ErrDenied)

// registration is the state of a Listing while it is registered in a directory.
type registration struct {
	directory Directory
	run       wire.Key
	start     time.Time
	changed   chan struct{}
	answered  chan struct{} // closed once the first heartbeat has its outcome
	stop      context.CancelFunc
	left      chan error

	// These belong to the goroutine that sends heartbeats.
	sent  wire.Heartbeat
	renew time.Duration
	hosts publicHosts

	mu     sync.Mutex
	signer wire.Key
	ledger ticket.Ledger
}

// Register lists the server in a directory, and keeps it listed with regular heartbeats until Close.
// d.Credential must be the directory's secret. A Listing can be in only one directory.
//
// ctx limits only the first heartbeat. If that one fails, Register returns the error, and can be called
// again. Later failures are logged with slog, and retried until Close.
func (l *Listing) Register(ctx context.Context, d Directory) error {
	life, stop := context.WithCancel(context.Background())
	r := &registration{
		directory: d, start: time.Now(), stop: stop,
		changed: make(chan struct{}, 1), answered: make(chan struct{}), left: make(chan error, 1),
	}
	rand.Read(r.run[:])
	r.ledger.Run = r.run
	defer close(r.answered)

	err := l.attach(r)
	if err == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		context.AfterFunc(life, cancel)
		err = r.sendHeartbeat(ctx, l.current())
	}
	if err != nil {
		l.detach(r)
		return fmt.Errorf("lobby: register: %w", err)
	}
	go func() {
		r.sendHeartbeats(life, l)
		r.left <- r.leave()
	}()
	return nil
}

func (l *Listing) attach(r *registration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.readyLocked(); err != nil {
		return err
	}
	if l.registration != nil {
		return errors.New("the listing is already in a directory")
	}
	l.registration = r
	return nil
}

func (l *Listing) detach(r *registration) {
	r.stop()
	r.left <- nil
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.registration == r {
		l.registration = nil
	}
}

// Check is a function to use as transport.Admission.Check. It admits a player who has an unused ticket from
// the directory in which this server is registered. The player's identity is the one that the directory put
// in the ticket. Check makes no request to the directory.
func (l *Listing) Check(ctx context.Context, credential []byte, _ net.Addr) (identity string, err error) {
	l.mu.Lock()
	r, server := l.registration, l.server
	l.mu.Unlock()
	if r == nil {
		return "", errUnregistered
	}
	// A client can arrive with a ticket before the reply to the first heartbeat, which has the
	// directory's key.
	select {
	case <-r.answered:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	r.mu.Lock()
	signer := r.signer
	r.mu.Unlock()
	t, err := ticket.Parse(signer, credential)
	if err != nil {
		return "", err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.ledger.Redeem(r.clock(), server.Key, t); err != nil {
		return "", err
	}
	return t.Identity, nil
}

func (r *registration) clock() uint64 { return uint64(time.Since(r.start).Milliseconds()) }

func (r *registration) sendHeartbeat(ctx context.Context, s *wire.Server) error {
	moved := s.NeedsHost() && r.hosts.refresh(ctx, r.directory)
	if old := r.sent.Server; old.Addr != "" && (moved || old.Addr != s.Addr || old.Key != s.Key) {
		_ = r.leave() // the old key and address are a separate record, which expires if this fails
	}
	r.sent = wire.Heartbeat{Server: *s, Run: r.run, Clock: r.clock(), Hosts: r.hosts.addrs}
	var lease wire.Lease
	if err := r.directory.call(ctx, http.MethodPut, wire.ServersPath, "", r.sent, &lease); err != nil {
		return err
	}
	if lease.TicketKey == (wire.Key{}) {
		return errors.New("the answer has no ticket key: is that a directory's URL?")
	}
	r.renew = time.Duration(min(max(lease.Renew, minRenew.Milliseconds()), maxRenew.Milliseconds())) * time.Millisecond
	r.mu.Lock()
	defer r.mu.Unlock()
	r.signer = lease.TicketKey
	return nil
}

func (r *registration) sendHeartbeats(ctx context.Context, l *Listing) {
	for failing := false; ; {
		due := time.After(r.renew)
		if !sleep(ctx, min(changeGap, r.renew)) {
			return
		}
		if !failing {
			select {
			case <-due:
			case <-r.changed:
			case <-ctx.Done():
				return
			}
		}
		s := l.current()
		// Close lets a heartbeat finish. One that was cancelled could reach the directory after the
		// request to leave, and list the server again.
		attempt, cancel := context.WithTimeout(context.Background(), heartbeatTimeout)
		forget := context.AfterFunc(ctx, func() { time.AfterFunc(finishTimeout, cancel) })
		err := r.sendHeartbeat(attempt, s)
		forget()
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			slog.Warn("lobby: a heartbeat failed; retrying", "server", s.Name, "error", err)
		case err == nil && failing:
			slog.Info("lobby: the server is listed in the directory again", "server", s.Name)
		}
		failing = err != nil
	}
}

func (r *registration) leave() error {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := r.directory.call(ctx, http.MethodDelete, wire.ServersPath, "", r.sent, &struct{}{}); err != nil {
		return fmt.Errorf("lobby: leave the directory: %w", err)
	}
	return nil
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
