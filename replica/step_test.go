package replica_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/scope"
)

func TestTickStepsNeedNoCorrectionOnALossyLink(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		ticks, firsts := map[int]int64{}, map[int]int{}
		Play.Sample(c.Client, func() Pad {
			c.pad.Serial++
			return Pad{Run: math.Sin(float64(c.pad.Serial) / 9), Jump: c.pad.Serial%50 == 0, Serial: c.pad.Serial}
		})
		last := c.m.Tick() - 1
		c.onStep = func(server bool, _ *Runner, in Pad, s replica.Step) {
			require.Equal(t, c.id, s.ID)
			require.False(t, s.Missing)
			if server {
				require.Equal(t, []int64{last + 1, c.m.Tick()}, []int64{s.Tick, s.Tick})
				require.False(t, s.Replay)
				require.True(t, in.Serial == 0 || ticks[in.Serial] == s.Tick, "the client knew the tick")
				last = s.Tick
			} else if !s.Replay {
				ticks[in.Serial] = s.Tick
				firsts[in.Serial]++
			}
		}
		c.each = func() {
			if tick, ok := ticks[c.pad.Serial]; ok {
				require.InDelta(t, float64(tick)-.5, c.PredictedTick(), .5)
			}
		}
		before := c.Stats().Corrections
		c.run(time.Minute)
		require.Equal(t, before, c.Stats().Corrections)
		require.Greater(t, c.pad.Serial, 1700)
		for serial := 1; serial <= c.pad.Serial; serial++ {
			require.Equal(t, 1, firsts[serial], "runs of input %d that were no replay", serial)
		}
	})
}

func TestGravityDoesNotWaitForPackets(t *testing.T) {
	for _, outage := range []int{6, 45} {
		t.Run(fmt.Sprint(outage, "ticks"), func(t *testing.T) {
			c := newCourt(t, farLink, 60)
			steps, missing, jumps, start := 0, 0, 0, c.m.Tick()
			c.onStep = func(server bool, _ *Runner, in Pad, s replica.Step) {
				if server {
					steps, missing, jumps = steps+1, missing+oneIf(s.Missing), jumps+oneIf(in.Jump)
					require.True(t, !s.Missing || in == Pad{})
				}
			}
			c.runner.Pos.Y, c.up.holding, c.pad.Jump = 100, true, true
			c.ticks(outage)
			fallen := float64(outage) * c.dt.Seconds()
			require.InDelta(t, 100-5*fallen*fallen, c.runner.Pos.Y, .3)
			c.up.release()
			c.run(6 * time.Second)
			require.Equal(t, c.m.Tick()-start, int64(steps))
			require.Positive(t, missing)
			require.Equal(t, 1, jumps, "the late press is run once")
			require.Less(t, c.PredictedTick()-float64(c.m.Tick()), 9.0, "inputs are back to their usual lag")
			c.converge(c.player)
		})
	}
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func TestAFastClockGainsNoTickSteps(t *testing.T) {
	c := newCourt(t, cleanLink, 60)
	c.asleep, c.pad.Run = true, 1
	clock, start, handled := c.network.Now(), c.m.Tick(), 0
	Play.Handle(c.m, func(*replica.Peer, Pad) { handled++ })
	for range 300 {
		clock = clock.Add(3 * c.dt)
		require.NoError(t, c.Update(clock))
		c.tick()
	}
	ticks := float64(c.m.Tick() - start)
	require.LessOrEqual(t, c.runner.Pos.X, runSpeed*ticks*c.dt.Seconds())
	require.Greater(t, c.runner.Pos.X, runSpeed*ticks*c.dt.Seconds()/2)
	require.LessOrEqual(t, float64(handled), ticks)
}

func TestACleanLinkHoldsInputsBackByLittle(t *testing.T) {
	c := newCourt(t, cleanLink, 60)
	c.run(15 * time.Second)
	require.Less(t, c.PredictedTick()-float64(c.m.Tick()), 3.0)
	c.requireQuiet(c.player)
}

func TestAPushedCrateStaysAtArmsLength(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		id := Crates.Spawn(c.m, &Prop{Pos: at(4, 0)})
		c.run(time.Second)
		crate, before := Crates.Get(c.Client, id), c.Stats().Corrections
		var drawn speeds
		c.each = func() {
			drawn.add(crate.Pos.X, c.frame)
			require.InDelta(t, max(4, c.drawn().Pos.X+1), crate.Pos.X, .05)
		}
		c.pad.Run = 1
		c.run(4 * time.Second)
		c.each, c.pad.Run = func() { drawn.add(crate.Pos.X, c.frame) }, -1
		c.run(3 * time.Second)
		c.pad.Run = 0
		require.Greater(t, crate.Pos.X, 19.0)
		require.Greater(t, drawn.least, -.01/c.frame.Seconds(), "it never goes back")
		require.Less(t, drawn.most, runSpeed*1.2)
		require.Equal(t, before, c.Stats().Corrections)
		c.converge(c.player)
		c.requireQuiet(c.player)
	})
}

func TestAKickedBallLeavesAtOnceAndIsHandedBackSmoothly(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		truth := &Prop{Pos: at(1, 0)}
		id := Rollers.Spawn(c.m, truth)
		c.run(time.Second)
		ball, before := Rollers.Get(c.Client, id), c.Stats().Corrections
		var drawn speeds
		c.pad.Kick = true
		c.ticks(3)
		require.Greater(t, ball.Pos.X, 1.2)
		require.Zero(t, truth.Vel, "the server has yet to hear of it")
		c.each = func() { drawn.add(ball.Pos.X, c.frame) }
		c.until(func() bool { return truth.Pos.X > wallAt-.5 })
		require.Less(t, ball.Pos.X, truth.Pos.X-.3, "it is interpolated again")
		require.Greater(t, drawn.least, 2.0)
		require.Less(t, drawn.most, kickSpeed*1.2)
		c.each = func() { require.LessOrEqual(t, ball.Pos.X, wallAt+.1) }
		require.Equal(t, before, c.Stats().Corrections)
		c.converge(c.player)
	})
}

func TestARollingBallIsKickedWhereTheServerHasIt(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		truth := &Prop{Pos: at(10, 0), Vel: at(-8, 0)}
		id := Rollers.Spawn(c.m, truth)
		kicked := false
		c.each = func() {
			if ball := Rollers.Get(c.Client, id); ball != nil && !kicked && ball.Pos.X < 1.5 {
				c.pad.Kick, kicked = true, true
			}
		}
		c.until(func() bool { return kicked })
		c.run(3 * time.Second)
		require.Equal(t, wallAt, truth.Pos.X)
		c.converge(c.player)
	})
}

func TestTouchingShowsNoHiddenField(t *testing.T) {
	t.Parallel()
	play := func(drift float64) (sent []int) {
		c := courtOn(newSerialRig(t, yard, replica.Config{}, linkTimeout), cleanLink, 30)
		truth := &Prop{Pos: at(1, 0), Secret: 1.0 / 3}
		id := Rollers.Spawn(c.m, truth)
		c.peer(c.synced(c.dial(cleanLink, yard, replica.ClientConfig{}))).Own(id)
		c.step = func() { truth.Secret += drift }
		touches := 0
		c.onStep = func(server bool, _ *Runner, _ Pad, s replica.Step) {
			for _, ball := range replica.Touch(s, Rollers, 2) {
				require.Equal(t, server, ball.Secret != 0)
				touches += oneIf(!server)
			}
		}
		for tick := range 150 {
			c.pad.Kick = tick == 60
			sent = append(sent, c.cost(c.player, c.dt))
		}
		require.Greater(t, touches, 30)
		return sent
	}
	require.Equal(t, play(0), play(.123), "the bytes of each tick")
}

func TestTouchingWhatIsOutOfSightSendsNothing(t *testing.T) {
	c := newCourt(t, cleanLink, 30)
	c.peer(c.player).See(scope.Zones("elsewhere"))
	Crates.Spawn(c.m, &Prop{Pos: at(1.5, 0)})
	c.requireQuiet(c.player)
}

func TestStandingByACrateCostsNothing(t *testing.T) {
	c := newCourt(t, cleanLink, 30)
	Crates.Spawn(c.m, &Prop{Pos: at(1.5, 0)})
	c.requireQuiet(c.player)
}

func TestWhatOnlyAnIdleClientMovesStaysNearTheServers(t *testing.T) {
	c := newCourt(t, cleanLink, 30)
	id := Crates.Spawn(c.m, &Prop{Pos: at(1.5, 0), Bolted: true})
	c.onStep = func(_ bool, _ *Runner, _ Pad, s replica.Step) {
		for _, crate := range replica.Touch(s, Crates, 100) {
			crate.Pos.X += s.DT.Seconds() * float64(oneIf(!crate.Bolted))
		}
	}
	c.run(20 * time.Second)
	require.InDelta(t, 1.5, Crates.Get(c.Client, id).Pos.X, 2)
}

func TestAPushThatTheServerRefusesIsTakenBack(t *testing.T) {
	c := newCourt(t, actionLink, 60)
	id := Crates.Spawn(c.m, &Prop{Pos: at(3, 0), Bolted: true})
	c.pad.Run = 1
	c.run(time.Second)
	c.each = func() { require.Less(t, Crates.Get(c.Client, id).Pos.X, 6.0) }
	c.run(4 * time.Second)
	c.pad.Run = 0
	c.run(2 * time.Second)
	require.InDelta(t, 3, Crates.Get(c.Client, id).Pos.X, .01)
	require.NoError(t, replicatest.Diff(c.m, c.Client))
}

// flight follows the one missile of a type that a client shows, whatever its ID.
func (c *court) flight(missile *entity.Type[Prop]) *speeds {
	var drawn speeds
	c.each = func() {
		require.LessOrEqual(c.t, missile.Len(c.Client), 1)
		if _, b := missile.First(c.Client); b != nil {
			drawn.add(b.Pos.X, c.frame)
		} else {
			require.Zero(c.t, drawn.frames, "it has vanished")
		}
	}
	return &drawn
}

func TestAShotAppearsAtOnceAndNeverJumps(t *testing.T) {
	for shot, slowest := range map[int]float64{1: .85, 2: 0, 3: 0} {
		missile := missiles[shot]
		t.Run(missile.Name(), func(t *testing.T) {
			atEachFrameRate(t, func(t *testing.T, c *court) {
				for range 10 {
					told, before := story(missile, c.Client), c.Stats().Corrections
					drawn := c.flight(missile)
					c.pad.Shoot = shot
					c.ticks(3)
					standIn, _ := missile.Mine(c.Client)
					require.NotZero(t, standIn)
					require.Zero(t, missile.Len(c.m))
					if missile == Arrows {
						drawn.frames = 1 // It waits out the tick in which it was shot.
					}
					c.run(2 * time.Second)
					truth, _ := missile.First(c.m)
					require.Equal(t, map[netid.ID][]string{standIn: {"enter", "matched"}, truth: {"enter"}}, told)
					require.GreaterOrEqual(t, drawn.least, slowest*shotSpeed-1e-6)
					if missile != Darts { // Its stand-in stood still, and it has to catch up.
						require.Less(t, drawn.most, 1.2*shotSpeed)
					}
					require.Equal(t, before, c.Stats().Corrections)
					c.each = nil
					c.m.Despawn(truth)
					c.until(func() bool { return missile.Len(c.Client) == 0 })
				}
			})
		})
	}
}

func TestRapidFireShowsEachShotOnce(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		exits := map[entity.Exit]int{}
		Arrows.OnExit(c.Client, func(_ netid.ID, _ *Prop, why entity.Exit) { exits[why]++ })
		shots := 0
		c.onStep = func(server bool, r *Runner, _ Pad, s replica.Step) {
			shots += oneIf(!server && !s.Replay && r.Reload == 4)
		}
		c.each = func() {
			require.Equal(t, shots, Arrows.Len(c.Client))
			c.pad.Shoot = oneIf(shots < 40)
		}
		c.run(12 * time.Second)
		require.Equal(t, 40, Arrows.Len(c.m))
		require.Equal(t, map[entity.Exit]int{entity.Matched: 40}, exits)
	})
}

func TestARefusedShotGoes(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		told := story(Arrows, c.Client)
		c.runner.Jammed, c.pad.Shoot = true, 1
		c.ticks(3)
		standIn, _ := Arrows.Mine(c.Client)
		c.run(600 * ms)
		require.Equal(t, map[netid.ID][]string{standIn: {"enter", "destroyed"}}, told)
	})
}

func TestAShotThatIsTakenBackBeforeItIsDrawnNeverEnters(t *testing.T) {
	atEachFrameRate(t, func(t *testing.T, c *court) {
		entered := 0
		Arrows.OnEnter(c.Client, func(_ netid.ID, arrow *Prop) {
			entered++
			require.NotZero(t, *arrow)
		})
		for wait := range 8 { // At one of these, the client shoots just as it hears that it cannot.
			c.runner.Reload = 30
			c.ticks(wait)
			c.pad.Shoot = 1
			c.ticks(2)
			c.pad.Shoot = 0
			c.run(2 * time.Second)
		}
		require.Positive(t, entered)
	})
}

func TestARequestedSpawnTakesOverWithoutAJump(t *testing.T) {
	for _, missile := range missiles[2:] {
		t.Run(missile.Name(), func(t *testing.T) {
			atEachFrameRate(t, func(t *testing.T, c *court) {
				Throw.Handle(c.m, func(_ replica.From, from entity.Vec2) (netid.ID, error) {
					return missile.Spawn(c.m, &Prop{Pos: from, Vel: at(shotSpeed, 0)}), nil
				})
				standIn := &Prop{Vel: at(shotSpeed, 0)}
				_, err := replica.RequestSpawn(c.Client, missile, standIn, Throw, standIn.Pos, nil)
				require.NoError(t, err)
				drawn := c.flight(missile)
				follow := c.each
				c.each = func() {
					follow()
					coast(standIn, c.frame)
				}
				c.run(2 * time.Second)
				require.GreaterOrEqual(t, drawn.least, -1e-6)
				require.Less(t, drawn.most, 1.2*shotSpeed)
				_, truth := missile.First(c.m)
				require.Less(t, drawn.last, truth.Pos.X, "it is back on the server's timeline")
			})
		})
	}
}

func TestTickStepsGoOnInAnotherRoom(t *testing.T) {
	c := newCourt(t, actionLink, 60)
	next, last := c.open("next"), 0
	replica.PredictTicks(next, Runners, Play, runAbout)
	replica.PredictTicks(next, Rollers, Play, rollOn)
	replica.PredictTicks(next, Arrows, Play, rollOn)
	for _, m := range []*replica.Manager{c.m, next} {
		Play.Handle(m, func(_ *replica.Peer, in Pad) {
			require.True(t, in.Serial == 0 || in.Serial > last, "input %d comes after %d", in.Serial, last)
			last = in.Serial
		})
	}
	Play.Sample(c.Client, func() Pad {
		c.pad.Serial++
		return Pad{Run: 1, Serial: c.pad.Serial}
	})
	c.run(time.Second)
	c.peer(c.player).Move("next", nil)
	c.run(4 * time.Second)
	require.Equal(t, "next", c.Room())
	before := c.Stats().Corrections
	c.run(4 * time.Second)
	require.Equal(t, before, c.Stats().Corrections)
	require.InDelta(t, 1, c.drawn().Pos.X-Runners.Get(next, c.id).Pos.X, .8, "it is drawn ahead")
}

func TestAShotMayBeExtrapolatedAndHaveSmoothFields(t *testing.T) {
	c := newCourt(t, actionLink, 60)
	c.onStep = func(_ bool, r *Runner, in Pad, s replica.Step) {
		if in.Kick {
			replica.Spawn(s, Flares, &Flare{Pos: r.Pos, Glow: .5})
		}
	}
	c.pad.Kick = true
	c.ticks(3)
	c.each = func() {
		require.Equal(t, 1, Flares.Len(c.Client))
		_, flare := Flares.First(c.Client)
		require.InDelta(t, .5, flare.Glow, 1e-6)
	}
	c.converge(c.player)
}

func TestATouchedKartAnswersOnceItIsOwned(t *testing.T) {
	c := newCourt(t, farLink, 60)
	for _, end := range []entity.World{c.m, c.Client} {
		replica.Predict(end, Crates, Play, func(kart *Prop, in Pad, _ time.Duration) { kart.Pos.Y += float64(oneIf(in.Kick)) / 10 })
	}
	id := Crates.Spawn(c.m, &Prop{Pos: at(1.5, 0)})
	c.run(time.Second)
	c.peer(c.player).Own(id)
	c.run(time.Second)
	c.pad.Kick = true
	c.ticks(2)
	require.Positive(t, Crates.Get(c.Client, id).Pos.Y)
}

func TestStepsNameTheirMisuse(t *testing.T) {
	c := newCourt(t, cleanLink, 30)
	require.PanicsWithValue(t, `reckon: type "runner" has both Predict and PredictTicks: use one of them`, func() {
		replica.Predict(c.m, Runners, Play, func(*Runner, Pad, time.Duration) {})
	})
	var kept replica.Step
	c.onStep = func(_ bool, _ *Runner, _ Pad, s replica.Step) {
		kept = s
		require.PanicsWithValue(t, `reckon: type "bolt" is simulated, so Touch cannot be used on it: remove entity.Simulate, and move it with PredictTicks`, func() { replica.Touch(s, Bolts, 1) })
	}
	c.tick()
	require.PanicsWithValue(t, "reckon: Spawn can be called only inside a step function of PredictTicks, with the Step that it was given", func() { replica.Spawn(kept, Arrows, &Prop{}) })
}
