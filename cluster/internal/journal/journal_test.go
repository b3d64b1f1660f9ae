package journal

import (
	"os"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/internal/seam"
	"github.com/reckon/reckon/netid"
)

type samples struct {
	Server     Server
	Room       Room
	Move       Move
	Checkpoint Checkpoint
}

// sample is what testdata/records.v1 holds.
func sample() samples {
	secret := seam.HashOf("secret")
	parcel := seam.Parcel{World: []byte("world"), IDs: []netid.ID{7}, Players: []seam.Player{{
		ID: uuid.UUID{1}, Secret: secret, Identity: "ada", Data: []byte{1}, Typed: true, Budget: 1000, Stay: 2, Serial: 3, Input: 4, Owns: []netid.ID{7},
	}}}
	return samples{
		Server{Number: 1, Phase: Alive, Term: 3, Since: 2, Lease: time.Second, Outage: time.Minute, Addresses: []string{"ws://a"}, Rooms: 1, MaxRooms: 9},
		Room{Name: "a", Server: 1, Term: 3, Durable: true, Closed: true, Checkpoint: &Parts{"part", 2, 5}, In: 8, Out: 9},
		Move{From: "a", To: "b", Prior: 6, Parcel: parcel, Event: "chat", Body: []byte{2}},
		Checkpoint{parcel, []Departure{{secret, "b"}}},
	}
}

func TestRecordsOfTheFirstFormatOpen(t *testing.T) {
	data, err := os.ReadFile("testdata/records.v1")
	require.NoError(t, err)
	var got samples
	require.NoError(t, Decode(data, &got))
	require.Equal(t, sample(), got)
	data[0]++
	require.ErrorContains(t, Decode(data, &got), "upgrade")
}

func TestAClaimFencesEveryWriteOfTheOwnerBefore(t *testing.T) {
	b, err := bus.Open(bus.Config{})
	require.NoError(t, err)
	defer b.Close()
	ctx := t.Context()
	j, err := Open(ctx, b, "test", 1)
	require.NoError(t, err)
	chain := func() *Chain {
		c, _, err := j.Chain(ctx, "a")
		require.NoError(t, err)
		return c
	}
	old := chain()
	require.NoError(t, old.Put(ctx, Room{Server: 1}))
	late := chain()
	require.NoError(t, old.Move(ctx, Move{To: "b", Event: "first"}))
	require.ErrorIs(t, late.Put(ctx, Room{Server: 2}), ErrConflict, "it has not seen the move")

	require.NoError(t, chain().Put(ctx, Room{Server: 3}))
	require.ErrorIs(t, old.Move(ctx, Move{To: "b", Event: "second"}), ErrConflict)
	require.ErrorIs(t, old.Put(ctx, Room{Server: 1}), ErrConflict)
	var events []string
	for move, err := range j.MovesIn(ctx, "b", 0) {
		require.NoError(t, err)
		events = append(events, move.Event)
	}
	require.Equal(t, []string{"first"}, events)
}
