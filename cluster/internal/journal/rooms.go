package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/reckon/reckon/internal/bus"
)

func roomSubject(name string) string { return "room." + bus.Escape(name) }

// Room reads a room's record. Its Seq is zero if there is none.
func (j *Journal) Room(ctx context.Context, name string) (Room, error) {
	r, err := j.room(ctx, bus.Escape(name))
	r.Name = name
	return r, err
}

func (j *Journal) room(ctx context.Context, token string) (Room, error) {
	r, err := read[Room](j.last(ctx, "room."+token+".state"))
	// A NATS that has lost writes uses their numbers again, and no later move may pass for taken in.
	r.In = min(r.In, r.Seq)
	return r, err
}

// Rooms yields every room's record.
func (j *Journal) Rooms(ctx context.Context) iter.Seq2[Room, error] {
	return func(yield func(Room, error) bool) {
		// Owners never stop writing, so the scan has to end by name.
		all, err := j.subjects(ctx, "room.*.state")
		if err != nil {
			yield(Room{}, err)
		}
		for _, tokens := range all {
			r, err := j.room(ctx, tokens[1])
			if (err != nil || r.Seq != 0) && !yield(r, err) {
				return
			}
		}
	}
}

// Chain writes for one owner of a room. It belongs to one goroutine. After ErrConflict every
// write fails.
type Chain struct {
	j    *Journal
	room string
	last uint64
	lost bool
}

// Chain returns a room's record, and a chain that continues from it. The first write succeeds only
// if nothing has been written for the room since.
func (j *Journal) Chain(ctx context.Context, name string) (*Chain, Room, error) {
	last, err := j.last(ctx, roomSubject(name)+".>")
	if err != nil {
		return nil, Room{}, err
	}
	r, err := j.Room(ctx, name)
	return &Chain{j: j, room: name, last: last.seq}, r, err
}

// Last returns the sequence number of the latest write.
func (c *Chain) Last() uint64 { return c.last }

func (c *Chain) write(ctx context.Context, suffix string, value any) error {
	if c.lost {
		return Final(ErrConflict)
	}
	subject := roomSubject(c.room)
	seq, err := c.j.swap(ctx, subject+suffix, subject+".>", c.last, value)
	if c.lost = errors.Is(err, ErrConflict); err == nil {
		c.last = seq
	}
	return err
}

// Put replaces the room's record.
func (c *Chain) Put(ctx context.Context, r Room) error { return c.write(ctx, ".state", r) }

// Move records that something has left the room.
func (c *Chain) Move(ctx context.Context, m Move) error {
	m.From, m.Prior = c.room, c.last
	data, err := Encode(m)
	if err == nil && len(data) > c.j.partSize {
		m = Move{From: m.From, To: m.To, Prior: m.Prior}
		m.Parts, err = c.j.upload(ctx, c.room, bus.Escape(m.To), data)
	}
	if err != nil {
		return err
	}
	return c.write(ctx, fmt.Sprintf(".move.%s.%d", bus.Escape(m.To), m.Prior), m)
}

// MovesIn yields the moves into a room after a sequence number, in order.
func (j *Journal) MovesIn(ctx context.Context, room string, after uint64) iter.Seq2[Move, error] {
	return j.moves(ctx, "room.*.move."+bus.Escape(room)+".*", after)
}

// MovesOut yields the moves out of a room after a sequence number, in order.
func (j *Journal) MovesOut(ctx context.Context, room string, after uint64) iter.Seq2[Move, error] {
	return j.moves(ctx, roomSubject(room)+".move.>", after)
}

func (j *Journal) moves(ctx context.Context, filter string, after uint64) iter.Seq2[Move, error] {
	return func(yield func(Move, error) bool) {
		for m, err := range scan[Move](ctx, j, filter, after) {
			if parts, seq := m.Parts, m.Seq; err == nil && parts != nil {
				err = j.download(ctx, parts, &m)
				m.Seq = seq
			}
			if !yield(m, err) || err != nil {
				return
			}
		}
	}
}
