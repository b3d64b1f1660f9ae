package mesh_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/transport"
)

func TestMembersMessageEachOtherInEveryModeAndAreToldWhoComesAndGoes(t *testing.T) {
	t.Parallel()
	config := startLobby(t).chat()
	first := host(t, config)
	config.Name = "Zoë"
	second := join(t, " "+strings.ToLower(strings.ReplaceAll(first.Code(), "-", ""))+"\r\n", config)
	require.Equal(t, mesh.Member{ID: 2, Name: "Zoë", Identity: "guest 2"}, next(t, first, mesh.Joined).Member)
	third := join(t, first.Code(), config)
	until(t, func() bool { return len(third.Status().Members) == 3 && third.Status().Relayed == nil })

	for mode := transport.ReliableOrdered; mode <= transport.UnreliableSequenced; mode++ {
		how := transport.Delivery{Mode: mode, Channel: 30}
		var e mesh.Event
		until(t, func() bool { // An unreliable one may be lost.
			require.NoError(t, third.Send(2, []byte{byte(mode)}, how))
			e, _ = second.Receive()
			return e.Kind == mesh.Message && e.Data[0] == byte(mode)
		})
		require.Equal(t, mesh.Event{Kind: mesh.Message, Member: third.Self(), Data: []byte{byte(mode)}, Delivery: how}, e)
	}
	require.ErrorIs(t, third.Send(9, nil, transport.Delivery{}), mesh.ErrNotMember)
	require.ErrorIs(t, third.Send(2, make([]byte, 16<<20+1), transport.Delivery{}), transport.ErrTooLarge)
	require.ErrorContains(t, third.Broadcast(nil, transport.Delivery{Channel: 31}), "channels 0 to 30")

	farewell := make([]byte, 100_000)
	require.NoError(t, third.Broadcast(farewell, transport.Delivery{}))
	require.NoError(t, third.Close())
	require.Equal(t, farewell, next(t, first, mesh.Message).Data)
	left := next(t, first, mesh.Left)
	require.Equal(t, third.Self(), left.Member)
	require.ErrorIs(t, left.Err, transport.ErrClosed)
	require.ErrorIs(t, third.Broadcast(nil, transport.Delivery{}), transport.ErrClosed)

	// Nobody may succeed by default.
	require.Empty(t, first.Status().Successors)
	require.NoError(t, first.Close())
	require.ErrorIs(t, next(t, second, mesh.Closed).Err, mesh.ErrEnded)
}

func TestSixteenMembersAreAllConnected(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 120 paths")
	}
	config := startLobby(t).chat()
	games := []*mesh.Game{host(t, config)}
	for len(games) < 16 {
		games = append(games, join(t, games[0].Code(), config))
	}
	_, err := mesh.Join(t.Context(), games[0].Code(), config)
	require.ErrorIs(t, err, transport.ErrFull)
	for _, g := range games {
		until(t, func() bool { return len(g.Status().Members) == 16 })
		require.NoError(t, g.Broadcast([]byte{byte(g.Self().ID)}, transport.Delivery{}))
	}
	for _, g := range games {
		heard := map[mesh.MemberID]bool{}
		for len(heard) < 15 {
			e := next(t, g, mesh.Message)
			require.EqualValues(t, e.Member.ID, e.Data[0])
			heard[e.Member.ID] = true
		}
	}
}

// earnWhile has each player send events until a condition ends, and checks that each was handled and
// answered once, in order.
func earnWhile(t *testing.T, condition func() bool, players ...*player) {
	until(t, func() bool {
		for _, p := range players {
			require.NoError(t, p.err)
			require.NoError(t, earn.Send(p.Client, 1))
			p.sent++
		}
		return !condition()
	}, players...)
	for _, p := range players {
		until(t, func() bool { _, mine := p.purse(); return len(p.answers) >= p.sent && mine.Coins == p.sent }, players...)
		for i, total := range p.answers {
			require.Equal(t, i+1, total)
		}
		require.Zero(t, p.losses)
	}
}

func TestAHostThatQuitsLosesNothing(t *testing.T) {
	for name, relayOnly := range map[string]bool{"direct": false, "relayed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startLobby(t, func(c *directory.Config) {
				c.Identify = func(_ context.Context, token string) (string, error) { return "account of " + token, nil }
			})
			as := func(token string) mesh.Config {
				c := r.game()
				c.Directory.Credential, c.RelayOnly = token, relayOnly && token == "ann"
				c.MaySucceed = func(m mesh.Member) bool { return m.Identity == "account of cy" }
				return c
			}
			ann := host(t, as("ann"))
			bo, cy := join(t, ann.Code(), as("bo")), join(t, ann.Code(), as("cy"))
			leaver, players := newPlayer(ann), []*player{newPlayer(bo), newPlayer(bo), newPlayer(cy)}
			untilSynced(t, append(players, leaver)...)
			untilSuccessors(t, ann, 1, players...)
			if relayOnly {
				until(t, func() bool { return len(bo.Status().Relayed) == 2 })
			}
			firstRoom, playerID := r.latestRoom(), players[0].ID()
			purseID, _ := players[0].purse()

			closed := make(chan error, 1)
			go func() { closed <- ann.Close() }()
			earnWhile(t, func() bool { return len(closed) == 0 }, players...)
			require.NoError(t, <-closed)
			require.Equal(t, cy.Self(), next(t, bo, mesh.HostChanged).Member)
			require.True(t, r.latestRoom().Restored && !firstRoom.Restored)
			id, mine := players[0].purse()
			require.Equal(t, []any{playerID, purseID, "account of bo", 3}, []any{players[0].ID(), id, mine.Owner, purses.Len(players[0].Client)})
			require.ErrorIs(t, leaver.Update(time.Now()), transport.ErrClosed)

			untilSynced(t, newPlayer(join(t, ann.Code(), as("di"))))
		})
	}
}

func TestPlayGoesOnWhileTheDirectoryIsAwayAndItLearnsTheGameAgain(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	first := host(t, r.game())
	second := join(t, first.Code(), r.game())
	p := newPlayer(second)
	untilSynced(t, p)
	untilSuccessors(t, first, 1, p)
	until(t, func() bool { return first.Status().Relayed == nil && second.Status().Relayed == nil }, p)

	r.stop()
	start := time.Now()
	earnWhile(t, func() bool { return time.Since(start) < 2500*time.Millisecond }, p) // longer than any promise
	require.NoError(t, first.Close())
	earnWhile(t, func() bool { return !r.latestRoom().Restored || second.Status().Paused }, p)
	require.Equal(t, second.Self().ID, second.Status().Host)

	r.start()
	var third *mesh.Game
	until(t, func() bool {
		time.Sleep(200 * time.Millisecond) // Tries are limited.
		var err error
		third, err = mesh.Join(t.Context(), first.Code(), r.game())
		require.True(t, err == nil || errors.Is(err, mesh.ErrNoGame), err)
		return err == nil
	}, p)
	defer third.Close()
	untilSynced(t, newPlayer(third), p)
}

func TestALANGameNeedsNoDirectoryAndEndsWithItsHost(t *testing.T) {
	t.Parallel()
	config := (&lobbyRig{}).game()
	config.Directory, config.LAN = lobby.Directory{}, loopbackLAN(t)
	first := host(t, config)
	second, third := join(t, first.Code(), config), join(t, first.Code(), config)
	players := []*player{newPlayer(first), newPlayer(second), newPlayer(third)}
	untilSynced(t, players...)
	earnWhile(t, func() bool { return players[0].sent < 10 }, players...)
	until(t, func() bool { return second.Send(third.Self().ID, []byte("hi"), transport.Delivery{}) == nil })
	require.Equal(t, "hi", string(next(t, third, mesh.Message).Data))

	_, err := mesh.Join(t.Context(), "00000-00000", config)
	require.ErrorIs(t, err, mesh.ErrNoGame)
	for server, err := range config.LAN.List(t.Context(), lobby.Filter{}) {
		require.NoError(t, err)
		require.NotContains(t, fmt.Sprint(server), first.Code()[:5])
		break
	}

	require.Empty(t, first.Status().Successors)
	require.NoError(t, first.Close())
	until(t, func() bool { return players[1].err != nil }, players...)
	require.ErrorIs(t, players[1].err, mesh.ErrEnded)
}

func TestClosingTheRoomEndsTheGameAfterItsLastEvents(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	first := host(t, r.game())
	second := join(t, first.Code(), r.game())
	players := []*player{newPlayer(first), newPlayer(second)}
	untilSynced(t, players...)
	untilSuccessors(t, first, 1, players...)
	room := r.latestRoom()
	require.NoError(t, room.Do(func() {
		for p := range room.Peers() {
			_ = earn.Send(p, -1)
		}
		room.Close()
	}))
	for _, p := range players {
		until(t, func() bool { return p.err != nil }, players...)
		require.ErrorIs(t, p.err, mesh.ErrEnded)
		require.Equal(t, []int{-1}, p.answers)
	}
	require.NoError(t, first.Close())
	_, err := mesh.Join(t.Context(), first.Code(), r.game())
	require.ErrorIs(t, err, mesh.ErrNoGame)
}

func TestARoomThatFailsGoesOnAtTheNextSuccessorThatCanOpenIt(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	broken, errNoLevel := r.game(), errors.New("the level is not installed")
	broken.Open = func(context.Context, *mesh.Room) (func(time.Duration), error) { return nil, errNoLevel }
	first := host(t, r.game())
	second, third := join(t, first.Code(), broken), join(t, first.Code(), r.game())
	p := newPlayer(third)
	untilSynced(t, p)
	untilSuccessors(t, first, 2, p)
	purseID, _ := p.purse()
	room := r.latestRoom()
	start := time.Now()
	until(t, func() bool { return time.Since(start) > 1200*time.Millisecond }, p) // No more than a second is undone.

	require.NoError(t, room.Do(func() { panic("a bug in the game") }))
	until(t, func() bool { return p.losses > 0 }, p)
	untilSynced(t, p)
	id, _ := p.purse()
	require.Equal(t, purseID, id)
	require.Equal(t, third.Self().ID, third.Status().Host)
	require.ErrorContains(t, first.Status().Err, "a bug in the game")
	if err := second.Status().Err; err != nil { // unless the third had the later checkpoint
		require.ErrorIs(t, err, errNoLevel)
	}
}

// untilJoinGives tries to join until that ends as wanted, since the directory takes a moment to hear from the host.
func untilJoinGives(t *testing.T, want error, code string, config mesh.Config) {
	until(t, func() bool {
		time.Sleep(100 * time.Millisecond)
		g, err := mesh.Join(t.Context(), code, config)
		if err == nil {
			require.NoError(t, g.Close())
		}
		return errors.Is(err, want)
	})
}

func TestALockedGameTakesNobodyUnderAnyHost(t *testing.T) {
	t.Parallel()
	config := startLobby(t).game()
	first := host(t, config)
	second := join(t, first.Code(), config)
	require.ErrorIs(t, second.SetLocked(true), mesh.ErrNotHost)
	require.NoError(t, first.SetLocked(true))
	untilJoinGives(t, mesh.ErrLocked, first.Code(), config)
	require.NoError(t, first.Close())
	_, err := mesh.Join(t.Context(), first.Code(), config)
	require.ErrorIs(t, err, mesh.ErrLocked)
	require.NoError(t, second.SetLocked(false))
	untilJoinGives(t, nil, first.Code(), config)
}

func TestARelayedGameKeepsItsHostWhenTheDirectoryRestarts(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the relay")
	}
	t.Parallel()
	r := startLobby(t, func(c *directory.Config) { c.NATS.Dir = t.TempDir() })
	config := r.game()
	config.RelayOnly = true
	first := host(t, config)
	players := []*player{newPlayer(join(t, first.Code(), config)), newPlayer(join(t, first.Code(), config))}
	untilSynced(t, players...)
	untilSuccessors(t, first, 2, players...)
	r.stop()
	start := time.Now()
	until(t, func() bool { return time.Since(start) > 2500*time.Millisecond }, players...) // longer than any promise
	r.start()
	earnWhile(t, func() bool { return false }, players...)
	require.False(t, r.latestRoom().Restored)
}

func TestTheHostKicksAMember(t *testing.T) {
	t.Parallel()
	r := startLobby(t, func(c *directory.Config) {
		c.Identify = func(_ context.Context, token string) (string, error) { return token, nil }
	})
	loud := r.game()
	loud.Directory.Credential = "loud"
	first := host(t, r.game())
	second, third := join(t, first.Code(), loud), join(t, first.Code(), r.game())
	kicked, other := newPlayer(second), newPlayer(third)
	untilSynced(t, kicked, other)
	require.ErrorIs(t, third.Kick(2, ""), mesh.ErrNotHost)
	require.ErrorIs(t, first.Kick(9, ""), mesh.ErrNotMember)
	require.NoError(t, first.Kick(2, "no\x1bshouting"))
	require.EqualError(t, next(t, second, mesh.Closed).Err, "kicked: no shouting")
	require.Equal(t, second.Self(), next(t, third, mesh.Left).Member)
	until(t, func() bool { return kicked.err != nil && purses.Len(other.Client) == 1 }, kicked, other)
	require.ErrorIs(t, kicked.err, transport.ErrKicked)
	untilJoinGives(t, transport.ErrBanned, first.Code(), loud)
	join(t, first.Code(), r.game())
}

func TestAKickThatTheDirectoryMissedHoldsAfterAHandover(t *testing.T) {
	t.Parallel()
	r := startLobby(t, func(c *directory.Config) {
		c.NATS.Dir = t.TempDir()
		c.Identify = func(_ context.Context, token string) (string, error) { return token, nil }
	})
	friend, loud := r.game(), r.game()
	friend.MaySucceed = func(m mesh.Member) bool { return m.Identity != "loud" }
	loud.Directory.Credential = "loud"
	first := host(t, friend)
	second, third := join(t, first.Code(), friend), join(t, first.Code(), loud)
	untilSuccessors(t, first, 1)
	until(t, func() bool { return first.Status().Relayed == nil && second.Status().Relayed == nil })

	r.stop()
	require.NoError(t, first.Kick(third.Self().ID, "go"))
	require.NoError(t, first.Close())
	r.start()
	// The lock reaches the directory no sooner than the ban, and a ban is the first reason given.
	require.NoError(t, second.SetLocked(true))
	untilJoinGives(t, mesh.ErrLocked, first.Code(), friend)
	_, err := mesh.Join(t.Context(), first.Code(), loud)
	require.ErrorIs(t, err, transport.ErrBanned)
}

func TestAMemberThatCannotHostIsNoSuccessor(t *testing.T) {
	t.Parallel()
	r := startLobby(t)
	noOpen, otherData := r.game(), r.game()
	noOpen.Open, otherData.NewData = nil, func() any { return new(purse) }
	first := host(t, r.game())
	join(t, first.Code(), noOpen)
	join(t, first.Code(), otherData)
	able := join(t, first.Code(), r.game())
	untilSuccessors(t, first, 1)
	require.Equal(t, []mesh.MemberID{able.Self().ID}, first.Status().Successors)
}
