package voice_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/voice"
)

// swarm adds entities that circle, each on a radius of 10 about a point of its own, and which only one player
// sees. It returns a function for how far that player draws them off their circles, on average.
func (r *rig) swarm(count int, viewer *player) (offPath func() float64) {
	bodies, age := map[netid.ID]*avatar{}, 0.0
	var others []netid.ID
	for _, p := range r.players {
		others = append(others, p.id)
	}
	for _, p := range r.players {
		if p != viewer {
			r.peer(p).See(scope.Entities(others...))
		}
	}
	place := func(id netid.ID, a *avatar) {
		y, x := math.Sincos(age*(1.3+float64(id%7)/10) + float64(id))
		a.Pos = entity.Vec2{X: float64(id) + 10*x, Y: 10 * y}
	}
	for range count {
		a := &avatar{}
		id := avatars.Spawn(r.Server, a)
		bodies[id] = a
		place(id, a)
	}
	r.Step = func(dt time.Duration) {
		age += dt.Seconds()
		for id, a := range bodies {
			place(id, a)
		}
	}
	return func() (sum float64) {
		const samples = 50
		for range samples {
			r.Run(200 * ms)
			for id := range bodies {
				drawn := avatars.Get(viewer.game, id)
				require.NotNil(r.t, drawn)
				sum += math.Abs(math.Hypot(drawn.Pos.X-float64(id), drawn.Pos.Y) - 10)
			}
		}
		return sum / samples / float64(count)
	}
}

func TestVoiceAndStateShareScarceBytes(t *testing.T) {
	skipIfShort(t)
	for name, c := range map[string]struct {
		budget, bandwidth, entities, frames int
	}{
		"a budget of 4,000":  {budget: 4000, entities: 200, frames: 490},
		"a budget of 12,000": {budget: 12_000, entities: 600, frames: 490},
		"a link of 8,000":    {bandwidth: 8000, entities: 200, frames: 425}, // It has a queue until the state has adapted.
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, replica.Config{}, voice.Config{})
			ada, others := r.join("ada", 0), r.crowd("other", 1, 4, 5, 6)
			r.peer(ada).SetBudget(c.budget)
			r.SetLink(ada.game, netsim.Conditions{Latency: 20 * ms, Bandwidth: c.bandwidth})
			offPath := r.swarm(c.entities, ada)
			r.Run(20 * time.Second)
			alone, pressure := offPath(), r.peer(ada).Pressure()
			require.Positive(t, pressure, "state alone wants more than there is")

			// Four speakers want 14,000 bytes a second, and the game sends reliable events besides.
			speak(others...)
			notes := 0
			note.Handle(ada.game, func(replica.From, []byte) { notes++ })
			r.listen(5 * time.Second)
			clear(ada.heard)
			for range 10 {
				require.NoError(t, note.Send(r.peer(ada), make([]byte, 100)))
			}
			before := r.peer(ada).Stats().BytesSent
			shared := offPath()
			rate := float64(r.peer(ada).Stats().BytesSent-before) / 10
			t.Logf("%.2f m off alone and %.2f m with voice, at a pressure of %.1f and %.1f; %d of 500 frames; %.0f B/s",
				alone, shared, pressure, r.peer(ada).Pressure(), ada.of(others[0]).frames, rate)
			require.Greater(t, ada.of(others[0]).frames, c.frames, "of 500: state does not starve voice")
			require.Less(t, shared, 0.5, "voice does not starve state")
			require.Equal(t, 10, notes, "nor events")
			require.LessOrEqual(t, rate, 1.02*float64(c.budget+c.bandwidth))
		})
	}
}

func TestAListenerGetsAsManySpeakersAsFit(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, others := r.join("ada", 0), r.crowd("other", 1, 4, 16, 64)
	speak(others...)
	for count, budget := range []int{9000, 17_000, 25_000, 33_000} {
		r.peer(ada).SetBudget(budget)
		r.listen(2 * time.Second)
		r.requireHears(ada, others[:count+1]...)
		require.InDelta(t, 100, ada.of(others[count]).frames, 2)
	}
}

func TestABitrateIsLoweredOnlyWhileAListenerNeedsIt(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, short, bob := r.join("ada", 0), r.join("short", 0), r.join("bob", 1)
	speak(bob)
	full := r.bytesTo(ada)
	r.peer(short).SetBudget(4000)
	require.Less(t, r.bytesTo(ada), full*6/10)
	r.peer(short).SetBudget(0)
	r.Run(10 * time.Second)
	require.InEpsilon(t, full, r.bytesTo(ada), 0.05)

	// A speaker who was asked to lower it would learn that somebody is hiding nearby.
	r.peer(bob).See(scope.Entities(ada.id))
	r.Run(time.Second)
	r.peer(short).SetBudget(4000)
	require.InEpsilon(t, full, r.bytesTo(ada), 0.05)
}

func TestTheLeastBudgetForVoice(t *testing.T) {
	const least = 3265
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	speak(bob)
	r.peer(ada).SetBudget(least)
	r.listen(2 * time.Second)
	require.InDelta(t, 100, ada.of(bob).frames, 3)
	require.Empty(t, r.log.String())

	r.peer(ada).SetBudget(least - 1)
	r.listen(time.Second)
	r.requireHears(ada)
	require.Regexp(t, `^[^\n]*hears no voice[^\n]*budget=3264 least=3265\n$`, r.log.String())
}

// underrated is a connection whose estimate of its link has collapsed.
type underrated struct{ transport.Conn }

func (underrated) SendRate(time.Time) int { return 500 }

type underrating struct{ transport.Listener }

func (l underrating) Accept() (transport.Conn, bool) {
	conn, ok := l.Listener.Accept()
	return underrated{conn}, ok
}

func TestALowEstimateOfALinkDoesNotSilenceIt(t *testing.T) {
	d, slow := newDirect(t, schema), pipe.NewListener()
	d.server.Serve(underrating{slow})
	relay := chat.Serve(d.server, voice.Config{Rule: voice.Everyone()})
	listener := chat.Join(d.add(replica.NewClient(slow.Dial(d.link()), schema, replica.ClientConfig{})), flat{})
	require.NoError(t, d.run(chat.Join(d.add(d.server.Connect(replica.ClientConfig{})), flat{})))
	require.Len(t, listener.Speakers(), 1)
	require.Equal(t, relay.Stats().Received, relay.Stats().Forwarded)
}

func TestASlowUplinkLowersTheBitrate(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{Bitrate: 96_000})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	r.SetLink(bob.game, netsim.Conditions{Latency: 20 * ms, Bandwidth: 8000})
	speak(bob)
	r.Run(10 * time.Second)
	r.listen(10 * time.Second)
	require.Greater(t, ada.of(bob).frames, 450, "of 500")
}

func TestVoiceRecoversFromAStall(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, others := r.join("ada", 0), r.crowd("other", 1, 2, 3, 4)
	speak(others...)
	r.Run(2 * time.Second)
	r.SetLink(ada.game, netsim.Conditions{Loss: 1})
	r.Run(8 * time.Second)
	require.Less(t, r.peer(ada).Stats().Queued, 6000)
	r.SetLink(ada.game, steady)
	r.Run(2 * time.Second)
	r.listen(2 * time.Second)
	for _, p := range others {
		require.Greater(t, ada.of(p).frames, 95, "of 100")
	}
}
