package journal

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/reckon/reckon/internal/bus"
)

const checkpointToken = "checkpoint"

// Parts is a value of any size, gzipped and cut into messages. Writing parts needs no fence, since
// they count only once a chain refers to them.
type Parts struct {
	Subject string `msgpack:"subject"`
	Count   int    `msgpack:"count"`
	First   uint64 `msgpack:"first"` // the first one's sequence number
}

// Upload stores an encoded Checkpoint. It tries until ctx ends.
func (j *Journal) Upload(ctx context.Context, room string, checkpoint []byte) (*Parts, error) {
	return j.upload(ctx, room, checkpointToken, checkpoint)
}

// Download reads a checkpoint.
func (j *Journal) Download(ctx context.Context, parts *Parts) (c Checkpoint, err error) {
	err = j.download(ctx, parts, &c)
	return c, err
}

// DropCheckpoints deletes the parts of a room's checkpoints that came before a sequence number.
func (j *Journal) DropCheckpoints(ctx context.Context, room string, before uint64) error {
	return j.purge(ctx, fmt.Sprintf("part.%s.%s.>", bus.Escape(room), checkpointToken), before-1)
}

func (j *Journal) upload(ctx context.Context, room, kind string, data []byte) (*Parts, error) {
	var small bytes.Buffer
	w, _ := gzip.NewWriterLevel(&small, gzip.BestSpeed) // fails only for an unknown level
	if _, err := w.Write(data); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	parts := &Parts{Subject: fmt.Sprintf("part.%s.%s.%s", bus.Escape(room), kind, rand.Text())}
	for part := range slices.Chunk(small.Bytes(), j.partSize) {
		err := Retry(ctx, func() error {
			seq, err := j.publish(ctx, &nats.Msg{Subject: j.prefix + parts.subject(parts.Count), Data: part})
			if parts.Count == 0 {
				parts.First = seq
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		parts.Count++
	}
	return parts, nil
}

func (p *Parts) subject(i int) string { return fmt.Sprint(p.Subject, ".", i) }

func (j *Journal) download(ctx context.Context, parts *Parts, value any) error {
	var small bytes.Buffer
	for i := range parts.Count {
		part, err := j.last(ctx, parts.subject(i))
		if err != nil {
			return err
		}
		if part.seq == 0 {
			return Final(fmt.Errorf("%s is missing from NATS", parts.subject(i)))
		}
		small.Write(part.data)
	}
	r, err := gzip.NewReader(&small)
	var data []byte
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err != nil {
		return Final(fmt.Errorf("%s in NATS is damaged: %w", parts.Subject, err))
	}
	return Decode(data, value)
}
