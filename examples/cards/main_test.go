package main

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
)

var badLink = netsim.Conditions{Latency: 60 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.2, Reorder: 0.05}

func newGame(t *testing.T, seed uint64) (*replicatest.World, *dealer) {
	t.Helper()
	w := replicatest.New(t, schema, replica.Config{Seed: seed})
	return w, deal(w.Server, rand.New(rand.NewPCG(seed, 0)))
}

func TestAGameOnABadLinkEndsWithNoHandShown(t *testing.T) {
	for seed := range uint64(10) {
		w, d := newGame(t, seed+1)
		var clients []*replica.Client
		for range players + 1 { // the last one watches
			clients = append(clients, w.Join(badLink, func(c *replica.Client) {
				bot(c, func(err error) { require.NoError(t, err) })
			}))
		}
		w.Until(func() bool {
			for i, c := range clients {
				for _, seat := range Seats.All(c) {
					if seat.Number != i {
						require.Empty(t, seat.Hand)
						require.Empty(t, seat.Legal)
					}
					require.Subset(t, seat.Hand, seat.Legal)
				}
			}
			return over(clients[players])
		})
		w.Converge()
		score := d.table.Score
		require.Equal(t, handSize, score[0]+score[1]+score[2]+score[3])
	}
}

func TestOnlyTheSeatWithTheTurnMayPlayAndOnlyItsOwnCards(t *testing.T) {
	w, d := newGame(t, 1)
	first, second := w.Join(badLink), w.Join(badLink)
	try := func(to replica.Target, card Card) (err error) {
		answered := false
		if err := Play.Send(to, card, func(_ struct{}, e error) { answered, err = true, e }); err != nil {
			return err
		}
		w.Until(func() bool { return answered })
		return err
	}
	mine, theirs := d.seats[0].Hand[0], d.seats[1].Hand[0]
	require.ErrorIs(t, try(replica.About(first, d.ids[0]), theirs), replica.ErrRefused)
	require.ErrorIs(t, try(replica.About(second, d.ids[1]), theirs), replica.ErrRefused)
	require.ErrorIs(t, try(second, mine), replica.ErrRefused)
	require.Error(t, try(replica.About(second, d.ids[0]), mine))
	require.Empty(t, d.table.Played)
	require.NoError(t, try(replica.About(first, d.ids[0]), mine))
	require.Equal(t, []Card{mine}, d.table.Played)
}

func TestANewcomerTakesOverAnEmptySeat(t *testing.T) {
	w, d := newGame(t, 1)
	require.NoError(t, w.Join(netsim.Conditions{}).Close())
	w.Until(func() bool { return w.Server.Owner(d.ids[0]) == nil })
	_, seat := Seats.Mine(w.Join(badLink))
	require.Equal(t, &d.seats[0], seat)
}

func TestTheProgramPlaysADealOnRealSockets(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out))
	require.Equal(t, players-1, strings.Count(out.String(), "holds []"))
	require.Equal(t, handSize, strings.Count(out.String(), "trick"))
	require.Equal(t, 1, strings.Count(out.String(), "score"))
}
