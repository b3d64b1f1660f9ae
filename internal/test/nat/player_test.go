//go:build linux

package nat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

// A player is this test binary, run again with its settings in the environment.
const settingsVariable = "RECKON_NAT_PLAYER"

type settings struct {
	Code      string // empty for the host
	RelayOnly bool
}

// report is what a player prints, ten times a second.
type report struct {
	Code       string
	Self, Host mesh.MemberID
	Successors []mesh.MemberID
	Relayed    []mesh.MemberID
	Heard      map[mesh.MemberID]int // how many messages have come from each member
	Ticks      int                   // as the player's client sees the room's clock
}

type clock struct {
	Ticks int `net:""`
}

var (
	schema = entity.NewSchema("nat")
	clocks = entity.Define[clock](schema, "clock")
)

func TestMain(m *testing.M) {
	text := os.Getenv(settingsVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	fmt.Fprintln(os.Stderr, "a player has stopped:", play(text))
	os.Exit(1)
}

func openRoom(_ context.Context, room *mesh.Room) (func(time.Duration), error) {
	if !room.Restored {
		clocks.Spawn(room, &clock{})
	}
	return func(time.Duration) {
		for _, c := range clocks.All(room) {
			c.Ticks++
		}
	}, nil
}

func play(text string) error {
	var s settings
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return err
	}
	config := mesh.Config{
		Directory: lobby.Directory{URL: "http://" + serverIP + ":7780", AllowInsecure: true}, RelayOnly: s.RelayOnly,
		Schema: schema, Open: openRoom, MaySucceed: func(mesh.Member) bool { return true },
	}
	var game *mesh.Game
	var err error
	if s.Code == "" {
		game, err = mesh.Host(context.Background(), config)
	} else {
		game, err = mesh.Join(context.Background(), s.Code, config)
	}
	if err != nil {
		return err
	}
	r := report{Code: game.Code(), Self: game.Self().ID, Heard: map[mesh.MemberID]int{}}
	client := game.NewClient(replica.ClientConfig{})
	for now := range time.Tick(100 * time.Millisecond) {
		if err := client.Update(now); err != nil {
			return err
		}
		for _, c := range clocks.All(client) {
			r.Ticks = c.Ticks
		}
		for e, ok := game.Receive(); ok; e, ok = game.Receive() {
			if e.Kind == mesh.Message {
				r.Heard[e.Member.ID]++
			}
		}
		if err := game.Broadcast([]byte("hello"), transport.Delivery{}); err != nil {
			return err
		}
		status := game.Status()
		r.Host, r.Successors, r.Relayed = status.Host, status.Successors, status.Relayed
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	return nil
}
