//go:build unix

package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAKillAtAnyStepOfAHandoffLeavesOneEntity(t *testing.T) {
	for _, victim := range []string{"source", "target"} {
		steps := map[string][]string{
			"source": {"prepared", "detached", "committed", "invited", "redirected"},
			"target": {"idle", "fetched", "arrived", "playing"},
		}[victim]
		t.Run(victim, func(t *testing.T) { together(t, steps, func(t *testing.T, step string) { killAt(t, victim, step) }) })
	}
}

// killAt uses rooms whose only checkpoint is older than the handoff.
func killAt(t *testing.T, victim, step string) {
	r := newRig(t, 2, true)
	dies, lives := r.apart("seldom from", "seldom to")
	if victim == "target" {
		dies, lives = lives, dies
	}
	p := r.join(lives.ask("status").UDP, "match")
	require.NoError(t, travel.Send(p.Client, "seldom from"))
	r.playing(p, "seldom from")
	self := p.self()
	id, _ := p.hero()

	dies.ask("die-at " + step)
	if step == "idle" {
		require.NoError(t, dies.process.Kill())
	}
	require.NoError(t, travel.Send(p.Client, "seldom to"))
	if step == "playing" {
		r.playing(p, "seldom to")
		require.NoError(t, dies.process.Kill())
	}
	r.until("the server dies", dies.hasEnded)
	r.until("its rooms reopen", func() bool {
		rooms := lives.ask("status").Rooms
		return slices.Contains(rooms, "seldom from") && slices.Contains(rooms, "seldom to")
	})
	want := "seldom to"
	if step == "prepared" || step == "detached" {
		want = "seldom from"
	}
	r.playing(p, want)
	require.Equal(t, self, p.self())
	require.Equal(t, 1, r.copies(lives, id, "seldom from", "seldom to"))
}

func TestAnEntityThatLeftIsStruckFromAnOlderCheckpoint(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, true)
	a, b := r.apart("often", "seldom")
	p := r.join(a.ask("status").UDP, "often")
	self := p.self()
	id, _ := p.hero()
	r.checkpointed(a)
	a.ask("die-at committed")
	require.NoError(t, travel.Send(p.Client, "seldom"))
	r.playing(p, "seldom")
	require.Equal(t, self, p.self())
	require.Equal(t, 1, r.copies(b, id, "often", "seldom"))
}

func TestACheckpointLargerThanAMessageSurvivesAKillWhileTheNextIsWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, true)
	a := r.open("often")
	p := r.join(a.ask("status").UDP, "often")
	size := int(2 * r.nats.Conn.MaxPayload())
	require.NoError(t, enrich.Send(p.Client, size))
	r.until("the hero is rich", func() bool { return strings.Contains(p.self(), fmt.Sprint(" ", size, " ")) })
	self := p.self()
	r.checkpointed(a)
	_, err := fmt.Fprintln(a.commands, "die-at uploaded")
	require.NoError(t, err)
	r.until("the player is back", func() bool { return len(p.news) == 2 })
	r.playing(p, "often")
	require.Equal(t, self, p.self())
}

func TestAServerPausedPastItsLeaseIsFenced(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, true)
	a, b := r.apart("often", "seldom")
	p := r.join(a.ask("status").UDP, "often")
	self := p.self()
	id, _ := p.hero()
	r.checkpointed(a)
	require.NoError(t, a.process.Signal(syscall.SIGSTOP))
	r.until("the player is back", func() bool { return len(p.news) == 2 })
	require.NoError(t, travel.Send(p.Client, "seldom"))
	r.playing(p, "seldom")

	// The old owner still holds the hero, and tries to save it as it gives the room up.
	require.NoError(t, a.process.Signal(syscall.SIGCONT))
	r.until("it gives the room up", func() bool { s := a.ask("status"); return len(s.Rooms) == 0 && s.Linked })
	r.until("it is a member again", func() bool { return b.ask("status").Servers == 2 })
	for range 3 {
		r.playing(p, "seldom") // the client is told of it within a beat
	}
	require.NoError(t, b.process.Kill())
	r.until("the player is back again", func() bool { return len(p.news) == 4 })
	r.playing(p, "seldom")
	require.Equal(t, self, p.self())
	require.Equal(t, 1, r.copies(a, id, "often", "seldom"))
}

func TestWhileNATSRestartsMatchesGoOnAndTheRestIsOnHold(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := newRigIn(t, dir, 2, true)
	a, b := r.apart("often", "match")
	p, q := r.join(a.ask("status").UDP, "often"), r.join(a.ask("status").UDP, "match")
	self := p.self()
	listen := strings.TrimPrefix(r.nats.URL(), "nats://")
	require.NoError(t, r.nats.Close())

	r.until("the room is on hold", func() bool { return slices.Equal(a.ask("status").OnHold, []string{"often"}) && !b.ask("status").Linked })
	r.playing(q, "match")
	require.NoError(t, travel.Send(q.Client, "often"))
	r.until("the move fails", func() bool { return slices.Contains(q.news, "the cluster is unavailable: NATS is unreachable") })
	require.NoError(t, tell.Send(q.Client, [2]string{"often", "held"}))

	r.startNATS(dir, listen)
	r.until("the event arrives", func() bool { return slices.Contains(p.news, "match: held") && b.ask("status").Linked })
	r.playing(p, "often")
	require.Equal(t, self, p.self())
	require.NoError(t, travel.Send(q.Client, "often"))
	r.playing(q, "often")
}
