package record

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/replica"
)

const (
	// longestStep cuts a long Update into frames of a size that a Client expects.
	longestStep = 250 * time.Millisecond
	// stepBytes shortens them in a large world, since a Client queues only so many updates.
	stepBytes = 256 << 10
	// After the end, play goes on in steps of tailStep until the last tick is drawn, or for longestTail.
	tailStep, longestTail = time.Millisecond, 2 * time.Second
)

// Player plays a recording to a Client. Like the Client, it belongs to one goroutine at a time.
type Player struct {
	client   *replica.Client
	playback *playback
	file     io.Closer // if the Player opened it
	ended    bool
}

// Open opens a recording at its start. The schema is matched to the recording's by name, as a
// client's is to a server's, so a later version of a game plays an earlier one's recordings. A
// schema with an empty name opens any.
func Open(path string, s *entity.Schema) (*Player, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open recording: %w", err)
	}
	info, err := f.Stat()
	var p *Player
	if err == nil {
		p, err = NewPlayer(f, info.Size(), s)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	p.file = f
	return p, nil
}

// NewPlayer is Open for a recording of size bytes that is not in a file.
func NewPlayer(r io.ReaderAt, size int64, s *entity.Schema) (*Player, error) {
	x, err := scan(r, size)
	if err != nil {
		return nil, fmt.Errorf("open recording: %w", err)
	}
	conn := &playback{index: x, schema: (*schema.Schema)(s), zero: time.Now()}
	conn.client = replica.NewClient(conn, s, replica.ClientConfig{})
	if err := conn.seek(0); err != nil {
		return nil, fmt.Errorf("open recording: %w", err)
	}
	return &Player{client: conn.client, playback: conn}, nil
}

// Client returns the client that is played to. Read its entities and add callbacks as usual, but
// leave its Update to the Player's, and give it no inputs. What it sends goes nowhere.
func (p *Player) Client() *replica.Client { return p.client }

// Update plays on by dt and updates the Client. Pass a frame's time for the real speed, more or less
// of it for another, and zero to pause. At the end it returns io.EOF, and Seek still works.
func (p *Player) Update(dt time.Duration) error {
	conn := p.playback
	for dt = max(dt, 0); !p.ended; {
		// The last tick is drawn some time after it arrives.
		end := conn.length() + p.client.Stats().Delay
		step := min(dt, conn.longestStep(), max(end-conn.position, tailStep))
		conn.position, dt = conn.position+step, dt-step
		if err := p.client.Update(conn.zero.Add(conn.position)); err != nil {
			return fmt.Errorf("play recording: %w", err)
		}
		m := conn.mirror()
		p.ended = conn.position >= end && conn.exhausted() && (m.Clock.Drawn >= float64(m.Newest) || conn.position > end+longestTail)
		if p.ended {
			// An event can be of a later tick than any state, as in a world that stands still.
			(*client.Client)(p.client).DeliverWaitingEvents()
		} else if dt == 0 {
			return nil
		}
	}
	return io.EOF
}

// Seek moves to a time since the start, forwards or back. At the next Update, even one of zero,
// every entity exits, OnRoom is called, and the entities of that time enter. The events in between
// are skipped. It starts from the nearest whole view, of which a recording has one every few seconds.
func (p *Player) Seek(to time.Duration) error {
	if err := p.playback.seek(min(max(to, 0), p.Length())); err != nil {
		return fmt.Errorf("seek in recording: %w", err)
	}
	p.ended = false
	return nil
}

// Position returns the time since the start.
func (p *Player) Position() time.Duration { return min(p.playback.position, p.Length()) }

// Length returns the time from the start to the last whole tick.
func (p *Player) Length() time.Duration { return p.playback.length() }

// Complete reports false if the recording was cut short or is damaged, or is still being written.
// It then plays as far as it is whole.
func (p *Player) Complete() bool { return p.playback.complete }

// Close closes the Client, and the file if Open opened it.
func (p *Player) Close() error {
	err := p.client.Close()
	if p.file != nil {
		err, p.file = errors.Join(err, p.file.Close()), nil
	}
	return err
}
