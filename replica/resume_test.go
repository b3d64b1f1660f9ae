package replica_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

func (p *player) cut() { p.up.losing, p.down.losing = true, true }

func TestAResumedClientKeepsItsIdentityAndEntities(t *testing.T) {
	r := newRig(t, replica.Config{Grace: 10 * time.Second})
	stick, joins := Stick{X: 1}, 0
	r.m.OnJoin(func(*replica.Peer) { joins++ })
	p, id := pilot(r, cleanLink, &stick)
	peer, told := r.peer(p), story(Heroes, p)
	r.run(time.Second)
	p.cut()
	r.until(func() bool { return p.err != nil && !peer.Connected() })
	require.ErrorIs(t, p.err, transport.ErrTimeout)
	require.ErrorIs(t, Blip.Send(peer, 1), replica.ErrNotJoined)
	require.ErrorContains(t, Blip.Send(peer, 1), "the peer is disconnected")
	Units.Spawn(r.m, &Unit{})
	r.run(5 * time.Second)

	clear(told)
	before := Heroes.Get(r.m, id).Pos.X
	p.Resume(r.connect(p, cleanLink))
	r.run(20 * time.Second)
	require.Same(t, peer, r.peer(p))
	require.Equal(t, []string{"out of scope", "enter"}, told[id][:2])
	require.True(t, p.Owns(id) && peer.Connected())
	require.Equal(t, 1, Units.Len(p))
	require.Greater(t, Heroes.Get(r.m, id).Pos.X, before+100)
	require.Equal(t, 1, joins)
	require.Empty(t, r.left)
}

func TestAResumeAfterTheGraceIsRefused(t *testing.T) {
	r := newRig(t, replica.Config{Grace: 2 * time.Second})
	p := r.join(cleanLink)
	r.peer(p).Own(Units.Spawn(r.m, &Unit{}))
	p.cut()
	r.run(linkTimeout + 3*time.Second)
	require.ErrorIs(t, r.left[0], transport.ErrTimeout)
	require.Zero(t, Units.Len(r.m))
	p.Resume(r.connect(p, cleanLink))
	r.run(time.Second)
	require.ErrorIs(t, p.err, transport.ErrDenied)
}

func TestAResumeRacingWithAMoveEndsInTheNewRoom(t *testing.T) {
	for delay := range 12 {
		t.Run(fmt.Sprint(delay), func(t *testing.T) {
			r := newRig(t, replica.Config{Grace: time.Minute})
			cave, p := r.open("cave"), r.join(cleanLink)
			id := Units.Spawn(r.m, &Unit{Secret: 1})
			r.peer(p).Own(id)
			p.cut()
			p.Resume(r.connect(p, cleanLink))
			r.ticks(delay)
			r.peer(p).Move("cave", func(err error) { require.NoError(t, err) })
			r.run(2 * linkTimeout)
			r.converge(p)
			require.Equal(t, "cave", p.Room())
			require.True(t, p.Owns(id))
			require.Equal(t, []int{0, 1}, []int{r.m.Stats().Peers, cave.Stats().Peers})
		})
	}
}

// redialing joins a player whose dials wait for what the test sends: a connection, or nil to fail.
func redialing(r *rig) (p *player, dials chan transport.Conn, abandoned chan bool) {
	dials, abandoned = make(chan transport.Conn, 1), make(chan bool, 1)
	p = r.dial(cleanLink, game, replica.ClientConfig{Redial: func(ctx context.Context) (transport.Conn, error) {
		select {
		case conn := <-dials:
			if conn == nil {
				return nil, errors.New("no network")
			}
			return conn, nil
		case <-ctx.Done():
			abandoned <- true
			return nil, ctx.Err()
		}
	}})
	return r.synced(p), dials, abandoned
}

func TestUpdateRedialsAndResumesByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSerialRig(t, game, replica.Config{Grace: 10 * time.Second}, linkTimeout)
		p, dials, _ := redialing(r)
		peer, epochs := r.peer(p), 0
		p.OnRoom(func(string) { epochs++ })
		p.each = func() { require.NoError(t, p.err); synctest.Wait() }
		for round := range 3 {
			id := Units.Spawn(r.m, &Unit{})
			peer.Own(id)
			p.cut()
			dials <- nil
			r.until(func() bool { return len(dials) == 0 })
			dials <- r.connect(p, cleanLink)
			r.until(func() bool { return epochs > round })
			r.converge(p)
			require.True(t, p.Owns(id))
		}
	})
}

func TestARedialIsAbandoned(t *testing.T) {
	for name, end := range map[string]func(*rig, *player){
		"when the grace is over": func(r *rig, p *player) {
			r.run(11 * time.Second)
			require.ErrorIs(r.t, p.err, transport.ErrTimeout)
		},
		"on Close":  func(_ *rig, p *player) { p.Close() },
		"on Resume": func(r *rig, p *player) { p.Resume(r.connect(p, cleanLink)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, replica.Config{Grace: 10 * time.Second})
			p, _, abandoned := redialing(r)
			p.cut()
			r.run(linkTimeout + time.Second)
			require.NoError(t, p.err)
			end(r, p)
			require.Eventually(t, func() bool { return len(abandoned) > 0 }, patience, ms)
		})
	}
}
