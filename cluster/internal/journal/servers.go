package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
)

// TakeBlock returns a number that it has never returned before, to anyone, and that is at least least.
func (j *Journal) TakeBlock(ctx context.Context, least uint64) (block uint64, err error) {
	for {
		var c counter
		if err := Retry(ctx, func() (err error) { c, err = read[counter](j.last(ctx, "ids")); return err }); err != nil {
			return 0, err
		}
		c.Last = max(c.Last+1, least)
		if _, err = j.swap(ctx, "ids", "ids", c.Seq, c); !errors.Is(err, ErrConflict) {
			return c.Last, err
		}
	}
}

func serverSubject(number uint64) string { return fmt.Sprint("server.", number) }

// Server reads a server's lease.
func (j *Journal) Server(ctx context.Context, number uint64) (Server, error) {
	s, err := read[Server](j.last(ctx, serverSubject(number)))
	s.Number = number
	return s, err
}

// Servers yields every lease.
func (j *Journal) Servers(ctx context.Context) iter.Seq2[Server, error] {
	return scan[Server](ctx, j, "server.*", 0)
}

// SwapServer replaces a lease unless it has changed since s.Seq, and returns it as stored.
func (j *Journal) SwapServer(ctx context.Context, s Server) (_ Server, err error) {
	subject := serverSubject(s.Number)
	if s.Seq, err = j.swap(ctx, subject, subject, s.Seq, s); err == nil && s.Phase == Gone {
		err = j.purge(ctx, subject, s.Seq)
	}
	return s, err
}
