package voice_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/voice"
)

func TestByDefaultAPlayerHearsThoseInSight(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, near, far := r.join("ada", 0), r.join("near", 10), r.join("far", 100)
	r.peer(ada).See(scope.Around(ada.id, 50))
	speak(ada, near, far)
	r.listen(2 * time.Second)
	r.requireHears(ada, near)
	r.requireHears(far, ada, near)
	require.Equal(t, voice.Speaker{Player: near.game.ID(), Entity: near.id}, ada.of(near).Speaker)
	require.Equal(t, []voice.Speaker{ada.of(near).Speaker}, ada.Speakers())
	require.InDelta(t, 100, ada.of(near).frames, 1)

	near.says = 0
	r.listen(time.Second)
	r.requireHears(ada)
	require.Empty(t, ada.Speakers())
}

func TestASpeakerOutOfEarshotCostsNoBytes(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Near(30)})
	ada, bob := r.join("ada", 0), r.join("bob", 30.1)
	r.Run(5 * time.Second)
	silent := r.bytesTo(ada)
	speak(bob)
	require.InDelta(t, silent, r.bytesTo(ada), 40, "one keep-alive more or less")
	require.Zero(t, r.voice.Stats().Forwarded)

	bob.body.Pos.X = 30
	require.Greater(t, r.bytesTo(ada), silent+6000)
	r.requireHears(ada, bob)
}

func TestAHiddenSpeakerIsNotHeard(t *testing.T) {
	for name, rule := range map[string]voice.Rule{"InSight": voice.InSight(), "Near": voice.Near(30), "SameZone": voice.SameZone()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, replica.Config{}, voice.Config{Rule: rule})
			ada, hidden, marker, seen := r.join("ada", 0), r.join("hidden", 1), r.join("marker", 2), r.join("seen", 3)
			r.peer(ada).See(scope.Any(scope.Entities(seen.id), scope.Markers(scope.Entities(marker.id))))
			r.Run(time.Second)
			require.True(t, ada.game.IsMarker(marker.id))
			speak(hidden, marker, seen)
			r.Run(time.Second)
			r.requireHears(ada, seen)

			hidden.says, marker.says = 0, 0
			for _, p := range []*player{hidden, marker} {
				p.SetDeaf(true)
			}
			seen.SetDeaf(true)
			r.Run(time.Second)
			r.peer(ada).See(scope.Rule{})
			r.Until(func() bool { return !r.peer(ada).Sees(seen.id) })
			sent := r.voice.Stats().Forwarded
			r.Run(time.Second)
			require.Equal(t, sent, r.voice.Stats().Forwarded, "not one frame follows the exit")
		})
	}
}

func TestATeamIsHeardOutOfSightWithoutItsEntities(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Any(voice.Near(30), voice.SameTeam())})
	ada, mate, foe := r.join("ada", 0), r.join("mate", 500), r.join("foe", 501)
	r.peer(ada).See(scope.Around(ada.id, 50))
	r.peer(ada).SetTeams("red")
	r.peer(mate).SetTeams("medics", "red")
	r.peer(foe).SetTeams("blue")
	r.Run(time.Second)
	speak(mate, foe)
	r.Run(2 * time.Second)
	r.requireHears(ada, mate)
	require.Equal(t, voice.Speaker{Player: mate.game.ID(), Radio: true}, ada.of(mate).Speaker)
	require.Equal(t, map[netid.ID]bool{netid.None: true}, ada.of(mate).entities)
	require.Equal(t, voice.Speaker{Player: mate.game.ID(), Entity: mate.id}, foe.of(mate).Speaker)

	mate.body.Pos.X = 40
	r.listen(time.Second)
	require.Equal(t, voice.Speaker{Player: mate.game.ID(), Entity: mate.id, Radio: true}, ada.of(mate).Speaker)

	r.peer(ada).See(scope.Markers(scope.Everything()))
	r.listen(time.Second)
	require.Equal(t, map[netid.ID]bool{netid.None: true}, ada.of(mate).entities, "a marker is not named")
}

func TestOnlyASharedTeamCounts(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.SameTeam()})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	var many []string
	for i := range 1000 {
		many = append(many, fmt.Sprint("squad ", i))
	}
	r.peer(ada).SetTeams(many...)
	r.peer(bob).SetTeams("blue")
	speak(ada, bob)
	r.listen(time.Second)
	r.requireHears(ada)
	r.requireHears(bob)

	r.peer(bob).SetTeams("squad 999")
	r.listen(time.Second)
	r.requireHears(ada, bob)
	r.requireHears(bob, ada)
}

func TestZonesKeepVoicesApart(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.SameZone()})
	ada, bob, eve := r.join("ada", 0), r.join("bob", 900), r.join("eve", 1)
	r.Server.SetZone(ada.id, "hall")
	r.Server.SetZone(bob.id, "hall")
	r.Server.SetZone(eve.id, "cellar")
	speak(ada, bob, eve)
	r.listen(time.Second)
	r.requireHears(ada, bob)
	r.requireHears(eve)
}

func TestTheGamesOwnRuleDecides(t *testing.T) {
	dead := func(p *replica.Peer) bool { return p.Data == "dead" }
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Where(func(listener, speaker *replica.Peer) bool { return dead(listener) || !dead(speaker) })})
	ada, ghost := r.join("ada", 0), r.spectate("ghost", steady)
	r.peer(ghost).Data = "dead"
	speak(ada, ghost)
	r.listen(time.Second)
	r.requireHears(ada)
	r.requireHears(ghost, ada)

	r.peer(ada).Data = "dead"
	r.listen(time.Second)
	r.requireHears(ada, ghost)
}

func TestWhatIsSaidOnOneChannelIsNeverHeardOnAnother(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Any(voice.All(voice.Channel(0), voice.Near(30)), voice.All(voice.Channel(1), voice.SameTeam()))})
	ada, mate, foe := r.join("ada", 0), r.join("mate", 500), r.join("foe", 1)
	r.peer(ada).SetTeams("red")
	r.peer(mate).SetTeams("red")
	r.SetLink(ada.game, poor) // which reorders
	const aloud, secret = 0.25, 0.75
	for i := range 40 {
		ada.SetChannel(uint8(i % 2))
		ada.says = []float32{aloud, secret}[i%2]
		r.Run(400 * ms)
	}
	require.Equal(t, map[float32]bool{aloud: true}, foe.of(ada).values)
	require.Equal(t, map[float32]bool{secret: true}, mate.of(ada).values)
	require.Greater(t, mate.of(ada).frames, 280, "of 400")
	require.Equal(t, voice.Speaker{Player: ada.game.ID(), Entity: ada.id, Channel: 1, Radio: true}, mate.of(ada).Speaker)
	require.False(t, foe.of(ada).Radio)
}

func TestASpectatorHearsWhatItSeesAndIsNotHeard(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, spectator := r.join("ada", 0), r.spectate("spectator", steady)
	speak(ada, spectator)
	r.listen(time.Second)
	r.requireHears(spectator, ada)
	r.requireHears(ada)
}

func TestAGameWithNoEntitiesIsToldWhyNobodyIsHeard(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	speak(r.spectate("ada", steady), r.spectate("bob", steady))
	r.Run(5 * time.Second)
	require.Regexp(t, `^[^\n]*nobody hears a speaker who has no entity[^\n]*\n$`, r.log.String())
}

func TestAPlayerWhoIsLoadingHearsOnlyTheRadio(t *testing.T) {
	d := newDirect(t, schema)
	d.server.OnJoin(func(p *replica.Peer) { p.Own(avatars.Spawn(d.server, &avatar{})) })
	chat.Serve(d.server, voice.Config{Rule: voice.Any(voice.InSight(), voice.Channel(1))})
	loading := chat.Join(d.add(d.server.Connect(replica.ClientConfig{Loads: true})), flat{})
	game := d.add(d.server.Connect(replica.ClientConfig{}))
	speaker := chat.Join(game, flat{})
	require.NoError(t, d.run(speaker))
	require.Empty(t, loading.Speakers())
	speaker.SetChannel(1)
	require.NoError(t, d.run(speaker))
	require.Equal(t, []voice.Speaker{{Player: game.ID(), Channel: 1, Radio: true}}, loading.Speakers())
}

func TestTheGameNamesTheEntity(t *testing.T) {
	ears := map[*replica.Peer]netid.ID{}
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Near(10), Entity: func(p *replica.Peer) netid.ID { return ears[p] }})
	ada, bob, spectator := r.join("ada", 0), r.join("bob", 100), r.spectate("spectator", steady)
	ears[r.peer(ada)], ears[r.peer(bob)], ears[r.peer(spectator)] = ada.id, bob.id, bob.id
	speak(ada, bob, spectator)
	r.listen(time.Second)
	r.requireHears(spectator, bob)
	r.requireHears(bob) // The spectator cannot speak from his entity.

	r.Server.Despawn(bob.id)
	r.listen(time.Second)
	r.requireHears(spectator)
}

func TestAVoiceStaysWithTheOldestEntityAndFollowsItsMount(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Near(10)})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	arrow := avatars.Spawn(r.Server, &avatar{Pos: entity.Vec2{X: 2}})
	r.peer(bob).Own(arrow)
	speak(bob)
	r.listen(time.Second)
	require.Equal(t, map[netid.ID]bool{bob.id: true}, ada.of(bob).entities)

	horse := &avatar{}
	require.NoError(t, r.Server.Attach(bob.id, avatars.Spawn(r.Server, horse)))
	horse.Pos.X = 100
	r.listen(time.Second)
	r.requireHears(ada)

	r.Server.Despawn(bob.id)
	r.listen(time.Second)
	require.Equal(t, map[netid.ID]bool{arrow: true}, ada.of(bob).entities)
}

func TestEmptyCombinationsPassNobody(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Any(voice.All(), voice.Any())})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	speak(bob)
	r.listen(time.Second)
	r.requireHears(ada)
}
