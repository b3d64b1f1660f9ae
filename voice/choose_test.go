package voice_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/voice"
)

// crowd adds players at the given places.
func (r *rig) crowd(name string, places ...float64) (players []*player) {
	for i, x := range places {
		players = append(players, r.join(fmt.Sprint(name, i), x))
	}
	return players
}

func TestAListenerHearsTheNearestFour(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, others := r.join("ada", 0), r.crowd("other", 64, 32, 8, 4, 2, 1)
	speak(others...)
	r.listen(time.Second)
	r.requireHears(ada, others[2:]...)

	others[0].body.Pos.X = 3
	r.listen(time.Second)
	r.requireHears(ada, others[0], others[3], others[4], others[5])

	others[5].says = 0
	r.listen(time.Second)
	r.requireHears(ada, others[0], others[2], others[3], others[4])
}

func TestTwoAtOneDistanceDoNotTakeTurnsAtASlot(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{MaxSpeakers: 1})
	ada, pair := r.join("ada", 0), r.crowd("other", 10, 11)
	speak(pair...)
	r.Run(time.Second)
	r.Step = func(time.Duration) { pair[0].body.Pos, pair[1].body.Pos = pair[1].body.Pos, pair[0].body.Pos }
	r.listen(5 * time.Second)
	require.Len(t, ada.heard, 1)
}

func TestSpeechIsPreferredToANearerHum(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{MaxSpeakers: 1})
	ada, hum, bob := r.join("ada", 0), r.join("hum", 5), r.join("bob", 10)
	hum.forge(58)
	r.listen(time.Second)
	r.requireHears(ada, hum)
	speak(bob)
	r.listen(time.Second)
	r.requireHears(ada, bob)
}

func TestAClaimOfLoudnessWinsNothing(t *testing.T) {
	skipIfShort(t)
	t.Run("in person", func(t *testing.T) {
		r := newRig(t, replica.Config{}, voice.Config{MaxSpeakers: 1})
		ada, bob, liar := r.join("ada", 0), r.join("bob", 10), r.join("liar", 12)
		bob.says = 0.02 // 34 dB below full scale
		liar.forge(0)
		r.listen(20 * time.Second)
		r.requireHears(ada, bob)
	})
	t.Run("on the radio, where liars have every slot", func(t *testing.T) {
		r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Everyone()})
		ada, bob := r.join("ada", 0), r.join("bob", 10)
		for _, liar := range r.crowd("liar", 1, 1, 1, 1, 1) {
			liar.forge(0)
		}
		r.Run(15 * time.Second)
		bob.says = 0.02
		r.Run(5 * time.Second)
		require.Greater(t, ada.of(bob).frames, 240, "of 250")
	})
}

func TestNeitherTheRadioNorACrowdShutsOutTheOther(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, replica.Config{}, voice.Config{Rule: voice.Any(voice.Near(30), voice.SameTeam())})
	ada, mates, foes := r.join("ada", 0), r.crowd("mate", 100, 100, 100, 100), r.crowd("foe", 1, 2, 8, 16)
	for _, p := range append(mates, ada) {
		r.peer(p).SetTeams("red")
	}
	speak(append(mates, foes...)...)
	r.listen(time.Second)
	require.Len(t, ada.heard, 4)
	require.Positive(t, ada.of(foes[0]).frames*ada.of(foes[1]).frames)
	require.Zero(t, ada.of(foes[2]).frames+ada.of(foes[3]).frames)
}

// The work for a listener must not grow with the speakers who could not get one of its slots.
func TestTheRuleIsNotAskedAboutEveryoneInACrowd(t *testing.T) {
	skipIfShort(t)
	const players, passes = 100, 30
	asked := 0
	counted := voice.Where(func(_, _ *replica.Peer) bool { asked++; return true })
	for name, rule := range map[string]voice.Rule{"on the radio": counted, "in person": voice.All(counted, voice.InSight())} {
		d := newDirect(t, schema)
		d.server.OnJoin(func(p *replica.Peer) {
			p.Own(avatars.Spawn(d.server, &avatar{Pos: entity.Vec2{X: float64(avatars.Len(d.server) * 37 % players)}}))
		})
		relay := chat.Serve(d.server, voice.Config{Rule: rule})
		var speakers []*voice.Client
		for range players {
			speakers = append(speakers, chat.Join(d.add(d.server.Connect(replica.ClientConfig{})), flat{}))
		}
		_ = d.speak(10, speakers...)
		asked = 0
		before := relay.Stats().Forwarded
		_ = d.speak(passes, speakers...)
		require.EqualValues(t, players*passes*4, relay.Stats().Forwarded-before, name)
		require.Less(t, asked, players*passes*6, "%s: about the four in the slots, and few others", name)
	}
}
