package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// bot has a client play its highest legal card whenever it has the turn.
func bot(c *replica.Client, fail func(error)) {
	movedWith := 0 // the size of the hand at the last move, so that a turn is taken once
	move := func(id netid.ID, seat *Seat) {
		if len(seat.Legal) == 0 || len(seat.Hand) == movedWith {
			return
		}
		movedWith = len(seat.Hand)
		done := func(_ struct{}, err error) {
			if err != nil {
				fail(err)
			}
		}
		done(struct{}{}, Play.Send(replica.About(c, id), slices.Max(seat.Legal), done))
	}
	Seats.OnEnter(c, move)
	Seats.OnChange(c, func(id netid.ID, _, seat *Seat) { move(id, seat) })
}

// narrate prints the game as one client knows it.
func narrate(c *replica.Client, out io.Writer) {
	Seats.OnEnter(c, func(_ netid.ID, seat *Seat) { fmt.Fprintln(out, "seat", seat.Number, "holds", seat.Hand) })
	told := 0
	Tables.OnChange(c, func(_ netid.ID, _, table *Table) {
		// One change may bring several cards: a client is sent the newest state, not each one.
		for ; told+players <= len(table.Played); told += players {
			fmt.Fprintln(out, "trick", table.Played[told:told+players])
		}
		if table.Score != nil {
			fmt.Fprintln(out, "score", table.Score)
		}
	})
}

func over(c *replica.Client) bool {
	_, table := Tables.First(c)
	return table != nil && table.Score != nil
}
