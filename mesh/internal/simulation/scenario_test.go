package simulation

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
	"github.com/reckon/reckon/transport"
)

// pair starts a game with a host and one other member.
func (s *sim) pair(trusted bool) (host, other *machine) {
	other = s.addMachine(trusted)
	s.await(10*time.Second, s.unready)
	s.play(time.Second)
	return s.machines[0], other
}

func (s *sim) ticking() bool { return s.now().Sub(s.tick.at) < 100*time.Millisecond }

func TestAHostThatWakesLateCannotTeachAForgetfulDirectory(t *testing.T) {
	play(t, 1, func(s *sim) {
		host, successor := s.pair(true)
		host.freeze(5 * time.Second)
		host.loseDirectory(4 * time.Second) // so that it hears of the claim from nobody
		s.cut(18*time.Second, true, host)
		s.play(4 * time.Second)
		require.Equal(t, successor, s.tick.host)
		successor.loseDirectory(14 * time.Second)
		s.restartDirectory(0, true)
		s.play(13 * time.Second)
		require.Nil(t, s.directory.record)
		require.True(t, s.ticking(), "the new host needs no directory")
		s.await(20*time.Second, s.unready)
		require.Equal(t, successor, s.tick.host)
		require.Len(t, s.present(), 2)
	})
}

func TestAGrantThatComesAfterANewPromiseIsNotActedOn(t *testing.T) {
	play(t, 1, func(s *sim) {
		host, successor := s.pair(true)
		s.directory.replyDelay = 1500 * time.Millisecond
		host.loseDirectory(10 * time.Second)
		host.freeze(2500 * time.Millisecond)
		s.play(3400 * time.Millisecond)
		require.Equal(t, successor.id, s.directory.record.Lineup.Host)
		require.True(t, s.ticking() && s.tick.host == host, "the successor has promised again")
		s.cut(10*time.Second, true, host)
		s.directory.replyDelay = 0
		s.play(5 * time.Second)
		require.Equal(t, successor, s.tick.host)
		s.await(20*time.Second, s.unready)
	})
}

func TestAnHeirWhoseOwnClaimArrivesLateKeepsTheGame(t *testing.T) {
	play(t, 1, func(s *sim) {
		host, heir := s.pair(true)
		before := s.directory.record
		heir.loseDirectory(2 * time.Second)
		host.quit()
		s.play(time.Second)
		require.Equal(t, heir, s.tick.host)
		claim := rendezvous.Request{Op: rendezvous.Claim, Game: before.ID, Token: heir.token, Lineup: before.Lineup}
		heir.loseDirectory(0)
		require.True(t, s.directory.apply(claim).Granted)
		s.await(5*time.Second, func() string { return map[bool]string{false: "it has not claimed again"}[s.tick.fence>>32 == 3] })
		require.Zero(t, s.undone)
		s.await(time.Second, s.outOfStep)
	})
}

// With -v it prints the gaps that docs/host-migration.md gives.
func TestTheGapGrowsWithTheRoundTrip(t *testing.T) {
	for _, roundTrip := range []time.Duration{20 * time.Millisecond, 100 * time.Millisecond, 150 * time.Millisecond, 300 * time.Millisecond} {
		for _, f := range faults[:2] {
			if roundTrip > 150*time.Millisecond {
				f.within = takenOver.within
			}
			s := newSim(1)
			s.roundTrip = roundTrip
			err := s.run(func() {
				s.fill(false)
				s.endure(f)
			})
			require.NoError(t, err)
			t.Logf("%s, with a round trip of %v: %v", f.name, roundTrip, s.slowest[f.name])
		}
	}
}

func TestPlayGoesOnForLongWithoutTheDirectory(t *testing.T) {
	play(t, 1, func(s *sim) {
		s.pair(true)
		s.stall = 0
		s.restartDirectory(70*time.Second, true)
		s.play(70 * time.Second)
		require.Less(t, s.stall, 100*time.Millisecond)
		s.await(3*time.Second, s.unready)
		s.endure(faults[1])
	})
}

func TestWithoutTheDirectoryASilentSuccessorPausesPlay(t *testing.T) {
	play(t, 1, func(s *sim) {
		host, successor := s.pair(true)
		s.restartDirectory(10*time.Second, false)
		successor.kill()
		s.play(9 * time.Second)
		require.False(t, s.ticking() || host.status().Playing)
		s.play(3 * time.Second)
		require.True(t, s.ticking())
	})
}

func TestARelayedMemberSucceedsOnlyIfNoOtherCan(t *testing.T) {
	play(t, 1, func(s *sim) {
		host := s.machines[0]
		s.addMachine(true).relayed = true
		s.addMachine(true).relayed = true
		s.await(10*time.Second, s.unready)
		direct := s.addMachine(true)
		s.play(2 * time.Second)
		require.Equal(t, []uint32{direct.id}, host.status().Lineup.Successors)
		s.restartDirectory(5*time.Second, false)
		s.play(12 * time.Second)
		require.Less(t, s.stall, 100*time.Millisecond)
		require.Empty(t, s.outOfStep())
	})
}

func TestARelayedGameKeepsItsHostAndLosesNothingWhenTheDirectoryRestarts(t *testing.T) {
	for _, down := range []time.Duration{200 * time.Millisecond, 4 * time.Second, 14 * time.Second} {
		play(t, 1, func(s *sim) {
			s.machines[0].relayed = true
			s.fill(false)
			s.endure(fault{"", func(s *sim, _, _ *machine) { s.restartDirectory(down, false) }, expectation{within: down + 2*relayLag}})
			require.Zero(t, s.tally["changes of host"])
		})
	}
}

func TestAPlayerIsKeptForAsLongAsItsMember(t *testing.T) {
	play(t, 1, func(s *sim) {
		_, other := s.pair(false)
		s.cut(18*time.Second, true, other)
		s.play(18 * time.Second)
		s.await(3*time.Second, s.outOfStep)
		require.True(t, other.present())
		require.Zero(t, other.players[0].losses)
	})
}

func TestADeadHostIsReplacedOnceTheDirectoryIsBack(t *testing.T) {
	for _, forgets := range []bool{false, true} {
		play(t, 1, func(s *sim) {
			host, successor := s.pair(true)
			s.restartDirectory(30*time.Second, forgets)
			host.kill()
			s.play(33 * time.Second)
			require.Equal(t, !forgets, s.ticking())
			if forgets {
				s.play(30 * time.Second)
				require.ErrorIs(t, successor.players[0].err, node.ErrHostLost)
			}
		})
	}
}

func TestAGameWithNoSuccessorEndsWithItsHost(t *testing.T) {
	play(t, 1, func(s *sim) {
		host, other := s.pair(false)
		host.quit()
		s.play(time.Second)
		require.ErrorIs(t, other.players[0].err, node.ErrEnded)
		require.True(t, s.directory.record.Ended)
	})
	play(t, 1, func(s *sim) {
		host, other := s.pair(false)
		host.kill()
		s.play(21 * time.Second)
		require.ErrorIs(t, other.players[0].err, node.ErrHostLost)
	})
}

func TestAHostThatQuitsAtOnceWaitsForItsFirstSuccessor(t *testing.T) {
	play(t, 1, func(s *sim) {
		other := s.addMachine(true)
		s.await(5*time.Second, func() string { return map[bool]string{false: "it has not joined"}[other.status().HostHeard] })
		s.machines[0].quit()
		s.play(2 * time.Second)
		require.Equal(t, other, s.tick.host)
		require.Empty(t, s.outOfStep())
		require.Zero(t, s.undone)
	})
}

func TestTheGameIsPassedOnWhenItsHeirQuitsToo(t *testing.T) {
	for delay := time.Duration(0); delay < 200*time.Millisecond; delay += 20 * time.Millisecond {
		play(t, 1, func(s *sim) {
			heir, last := s.addMachine(true), s.addMachine(true)
			s.await(10*time.Second, s.unready)
			s.machines[0].quit()
			s.play(delay)
			heir.quit()
			s.play(1500 * time.Millisecond)
			require.Equal(t, last, s.tick.host, delay)
			require.Empty(t, s.outOfStep())
			require.Zero(t, s.undone+last.players[0].losses, delay)
		})
	}
}

func TestAMemberThatIsOutOfReachIsDroppedAndTold(t *testing.T) {
	play(t, 1, func(s *sim) {
		host, other := s.pair(false)
		other.freeze(25 * time.Second)
		s.play(27 * time.Second)
		require.ErrorIs(t, other.players[0].err, node.ErrDropped)
		require.Empty(t, host.links)
		require.Len(t, s.directory.record.Members, 1)
	})
}

func TestSixteenMembersAreAllConnectedAndOutliveTheirHost(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 120 links")
	}
	play(t, 1, func(s *sim) {
		for range rendezvous.MaxMembers - 1 {
			require.NotNil(t, s.addMachine(true))
		}
		require.Nil(t, s.addMachine(true))
		s.await(10*time.Second, s.unready)
		s.play(500 * time.Millisecond)
		s.endure(faults[0])
		s.play(time.Second)
		require.NotNil(t, s.addMachine(true))
		s.await(10*time.Second, s.unready)
	})
}

func TestAMemberHasAtMostSixtyFourClients(t *testing.T) {
	play(t, 1, func(s *sim) {
		_, other := s.pair(false)
		s.chaos = true // in which a player may end
		for len(other.players) <= node.MaxClients {
			other.addPlayer()
		}
		s.play(time.Second)
		refused := 0
		for _, p := range other.players {
			if !p.Connected() {
				require.ErrorIs(t, p.err, transport.ErrFull)
				refused++
			}
		}
		require.Equal(t, 1, refused)
	})
}

func TestWhatDoesNotChangeCostsASuccessorAlmostNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it copies a large world")
	}
	bytesPerSecond := func(scenery int) (sent int) {
		play(t, 1, func(s *sim) {
			s.scenery = scenery
			host, _ := s.pair(true)
			s.play(time.Second)
			before := host.bytesSent
			s.play(2 * time.Second)
			sent = (host.bytesSent - before) / 2
		})
		return sent
	}
	small, large := bytesPerSecond(0), bytesPerSecond(5000)
	t.Log(small, large)
	require.Less(t, large, small+5000)
}

func TestAMemberThatCannotKeepUpIsNoSuccessorAndTheGameIsTold(t *testing.T) {
	s := play(t, 1, func(s *sim) {
		slow := s.addMachine(true)
		slow.conditions.Latency = 400 * time.Millisecond
		s.play(40 * time.Second)
		require.Empty(t, s.machines[0].status().Lineup.Successors)
		require.Less(t, s.stall, 100*time.Millisecond)
	})
	require.Contains(t, s.warnings.String(), "raise MaxUndo")
}
