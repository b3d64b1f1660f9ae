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
	t.Parallel()
	skipIfShort(t)
	for name, c := range map[string]struct {
		budget, bandwidth, entities, concealed int
	}{
		"a budget of 4,000":  {budget: 4000, entities: 200},
		"a budget of 12,000": {budget: 12_000, entities: 600},
		// The packets of state take time to cross it, which is jitter. The jitter buffer lets 5% of the frames be late.
		"a link of 8,000": {bandwidth: 8000, entities: 200, concealed: 25},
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
			for range 10 {
				require.NoError(t, note.Send(r.peer(ada), make([]byte, 100)))
			}
			before, played := r.peer(ada).Stats().BytesSent, ada.Stats()
			shared := offPath()
			rate := float64(r.peer(ada).Stats().BytesSent-before) / 10
			frames, concealed := int(ada.Stats().Frames-played.Frames), int(ada.Stats().Concealed-played.Concealed)
			t.Logf("%.2f m off alone and %.2f m with voice, at a pressure of %.1f and %.1f; %d of %d frames concealed; %.0f B/s",
				alone, shared, pressure, r.peer(ada).Pressure(), concealed, frames, rate)
			require.Positive(t, ada.of(others[0]).frames, "the nearest is heard")
			require.InEpsilon(t, 500*len(ada.heard), frames, 0.01, "state does not starve voice")
			require.Zero(t, r.voice.Stats().Dropped)
			require.LessOrEqual(t, concealed, c.concealed)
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
	for _, c := range []struct{ budget, speakers, full int }{{32_200, 4, 4}, {17_900, 4, 1}, {13_100, 4, 0}, {10_100, 3, 0}, {7000, 2, 0}, {3900, 1, 0}} {
		r.peer(ada).SetBudget(c.budget)
		r.Run(time.Second)
		clear(ada.heard)
		clear(ada.sizes)
		r.Run(2 * time.Second)
		r.requireHears(ada, others[:c.speakers]...)
		require.InDelta(t, 100, ada.of(others[c.speakers-1]).frames, 2)
		require.InDelta(t, 100*c.full, ada.sizes[fullSize], 4, "at a budget of %d", c.budget)
	}
}

// The bytes of a frame at the default bitrates.
const fullSize, lowSize = 60, 20

// If a listener's bytes had any effect on others, it could spoil a voice for them, or be detected while it hides.
func TestAListenerWhoIsShortOfBytesAffectsNobodyElse(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, poor, slow, bob := r.join("ada", 0), r.join("poor", 0), r.join("slow", 0), r.join("bob", 1)
	r.peer(bob).See(scope.Entities(ada.id))
	speak(bob)
	r.Run(time.Second)
	sentByBob := func() uint64 {
		before := r.peer(bob).Stats().BytesReceived
		r.Run(2 * time.Second)
		return r.peer(bob).Stats().BytesReceived - before
	}
	usual := sentByBob()
	r.peer(poor).SetBudget(4000)
	r.SetLink(slow.game, netsim.Conditions{Latency: 20 * ms, Bandwidth: 3500})
	r.listen(5 * time.Second)
	require.InEpsilon(t, usual, sentByBob(), 0.02)
	require.Zero(t, ada.sizes[lowSize])
	require.InDelta(t, 350, poor.of(bob).frames, 3)
	require.Positive(t, slow.sizes[lowSize])

	r.peer(poor).SetBudget(0)
	r.Run(time.Second)
	clear(poor.sizes)
	r.Run(time.Second)
	require.InDeltaMapValues(t, map[int]int{fullSize: 50}, poor.sizes, 1)
}

func TestABudgetThatWaversDoesNotSwitchTheBitrate(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	r.peer(ada).SetBudget(8400)
	speak(bob)
	for i := range 10 {
		r.Run(time.Second / 2)
		r.peer(ada).SetBudget([]int{8900, 8400}[i%2])
	}
	require.Positive(t, ada.sizes[lowSize])
	require.Zero(t, ada.sizes[fullSize])
}

func TestOneBitrateNeedsNoCopy(t *testing.T) {
	sent := func(config voice.Config) uint64 {
		r := newRig(t, replica.Config{}, config)
		ada, bob := r.join("ada", 0), r.join("bob", 1)
		speak(bob)
		r.listen(time.Second)
		require.InDelta(t, 50, ada.of(bob).frames, 1)
		require.Len(t, ada.sizes, 1)
		return r.peer(bob).Stats().BytesReceived / r.voice.Stats().Received
	}
	require.InDelta(t, lowSize, sent(voice.Config{})-sent(voice.Config{LowBitrate: 24_000}), 1)
}

func TestTheLeastBudgetForVoice(t *testing.T) {
	const least = 3860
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
	require.Regexp(t, `^[^\n]*hears no voice[^\n]*budget=3859 least=3860\n$`, r.log.String())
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
