package bot

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

// Fleet is the bots of one process.
type Fleet []*Bot

// readEachFrame is a connection whose socket the Fleet must read: see Connect.
type readEachFrame struct {
	transport.Conn
	read func()
}

// Start creates count bots, of which a share are blind, and does not wait for them to join. connect
// opens the connection of one bot, given a seed for its simulated loss and jitter.
func Start(count int, blindShare float64, seed uint64, connect func(seed uint64) (transport.Conn, error)) (Fleet, error) {
	var f Fleet
	for i := range count {
		rng := rand.New(rand.NewPCG(seed, uint64(i)+1))
		conn, err := connect(rng.Uint64())
		if err != nil {
			f.Close()
			if link.OutOfFiles(err) {
				return nil, fmt.Errorf("too few file descriptors: each bot needs one, and only %d of %d got one: "+
					"raise the limit with `ulimit -n %d`, or lower -bots", i, count, count+64)
			}
			return nil, fmt.Errorf("bot %d has no socket: %w", i+1, err)
		}
		read := func() {}
		if c, ok := conn.(readEachFrame); ok {
			conn, read = c.Conn, c.read
		}
		if float64(count-i) <= blindShare*float64(count) {
			f = append(f, NewBlind(conn, rng))
		} else {
			f = append(f, New(conn, rng))
		}
		f[i].read = read
	}
	return f, nil
}

// Join creates count bots, each on a client that newClient returns.
func Join(count int, seed uint64, newClient func() *replica.Client) (f Fleet) {
	for i := range count {
		f = append(f, Fly(newClient(), rand.New(rand.NewPCG(seed, uint64(i)+1))))
		f[i].read = func() {}
	}
	return f
}

// Update runs one frame for every bot. A Client needs no goroutine of its own, so a few drive them all.
func (f Fleet) Update(now func() time.Time, workers int) {
	var wg sync.WaitGroup
	for share := range slices.Chunk(f, len(f)/workers+1) {
		wg.Go(func() {
			for _, b := range share {
				b.read()
				b.Err = b.Client.Update(now())
			}
		})
	}
	wg.Wait()
}

// Count returns the number of bots for which a function is true.
func (f Fleet) Count(is func(*Bot) bool) (n int) {
	for _, b := range f {
		if is(b) {
			n++
		}
	}
	return n
}

// Sighted returns the bots that hold entities, which come first.
func (f Fleet) Sighted() Fleet { return f[:f.Count(func(b *Bot) bool { return !b.Blind })] }

// Joined reports whether the server has accepted the bot.
func (b *Bot) Joined() bool { return b.Client.ID() != uuid.Nil }

// Playing reports whether its connection has not ended.
func (b *Bot) Playing() bool { return b.Err == nil }

// Removed reports whether the server's operator has kicked or banned it.
func (b *Bot) Removed() bool {
	return errors.Is(b.Err, transport.ErrKicked) || errors.Is(b.Err, transport.ErrBanned)
}

// Loading reports whether it is still waiting for its first view.
func (b *Bot) Loading() bool { return b.Err == nil && !b.Client.Synced() }

// Err reports the bots that could not join or were cut off. It is no error if the server shuts down,
// or removes a bot that has joined.
func (f Fleet) Err() error {
	if i := slices.IndexFunc(f, func(b *Bot) bool { return !b.Joined() }); i >= 0 {
		cause := f[i].Err
		if cause == nil {
			cause = errors.New("no answer")
		}
		return fmt.Errorf("%d of %d bots could not join (%w): check that an arena is listening at that address, "+
			"and that -loss and -latency let it be reached", len(f)-f.Count((*Bot).Joined), len(f), cause)
	}
	cutOff := func(b *Bot) bool { return b.Err != nil && !b.Removed() && !errors.Is(b.Err, transport.ErrShutdown) }
	if i := slices.IndexFunc(f, cutOff); i >= 0 {
		return fmt.Errorf("%d of %d bots were cut off: %w", f.Count(cutOff), len(f), f[i].Err)
	}
	return nil
}

// Close disconnects every bot.
func (f Fleet) Close() {
	for _, b := range f {
		b.Client.Close()
	}
}
