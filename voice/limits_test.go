package voice_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/voice"
)

func TestTheServerHoldsASpeakerToItsRateAndBitrate(t *testing.T) {
	for name, c := range map[string]struct{ count, size, copySize, passed int }{
		"at the limits":   {1, 60, 20, 500},
		"too many frames": {10, 1, 1, 525},
		"large frames":    {1, voicewire.MaxFrame, 1, 123}, // 3,150 bytes a second
		"large copies":    {1, 1, 60, 175},                 // 1,050
		"no copies":       {1, 60, 0, 175},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, replica.Config{}, voice.Config{})
			r.join("ada", 0)
			r.join("bob", 1).forgeSizes(c.count, c.size, c.copySize, 20)
			r.Run(2 * time.Second)
			before := r.voice.Stats().Forwarded
			r.Run(10 * time.Second)
			require.InDelta(t, c.passed, r.voice.Stats().Forwarded-before, 2)
		})
	}
}

func TestAClientThatPosesOrSendsNonsenseIsDisconnected(t *testing.T) {
	posing := voicewire.Frame{Speaker: 1, Described: true, Description: voicewire.Description{Player: uuid.New()}, Data: []byte{50}}
	for want, message := range map[string]voicewire.Message{
		"a client sent a voice message of kind 4": {Kind: voicewire.KindHear, Epoch: 1, Frames: []voicewire.Frame{posing}},
		"more than 1024 players are muted":        {Kind: voicewire.KindListen, Epoch: 1, Mutes: make([]uuid.UUID, voicewire.MaxMuted+1)},
		"malformed voice message":                 {Kind: voicewire.KindSpeak, Epoch: 1, Frames: []voicewire.Frame{{Data: make([]byte, voicewire.MaxFrame+1)}}},
	} {
		d := newDirect(t, schema)
		chat.Serve(d.server, voice.Config{})
		var reason error
		d.server.OnLeave(func(_ *replica.Peer, why error) { reason = why })
		game := d.add(d.server.Connect(replica.ClientConfig{}))
		require.NoError(t, d.run(chat.Join(game, flat{})))
		sendRaw(game, message.Append(nil))
		d.server.Receive(d.now)
		require.ErrorIs(t, reason, transport.ErrProtocol)
		require.ErrorContains(t, reason, want)
	}
}

func TestAClientIgnoresFramesOfAnotherEpoch(t *testing.T) {
	d := newDirect(t, schema)
	chat.Serve(d.server, voice.Config{})
	game := d.add(d.server.Connect(replica.ClientConfig{}))
	v := chat.Join(game, flat{})
	require.NoError(t, d.run(v))
	for epoch := range 2 {
		frame := voicewire.Frame{Speaker: 1, Described: true, Data: []byte{50}}
		sendRawTo(d.server, game, (&voicewire.Message{Kind: voicewire.KindHear, Epoch: uint64(epoch), Frames: []voicewire.Frame{frame}}).Append(nil))
		require.NoError(t, game.Update(d.now))
		require.Len(t, v.Speakers(), epoch)
	}
}

func TestAListenerMutesUpToTheLimit(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, bob, eve := r.join("ada", 0), r.join("bob", 1), r.join("eve", 1)
	for range voicewire.MaxMuted - 1 {
		require.NoError(t, ada.SetMuted(uuid.New(), true))
	}
	require.NoError(t, ada.SetMuted(bob.game.ID(), true))
	require.NoError(t, ada.SetMuted(bob.game.ID(), true))
	require.ErrorIs(t, ada.SetMuted(eve.game.ID(), true), transport.ErrTooLarge)
	r.Run(2 * time.Second)
	speak(bob)
	before := r.voice.Stats()
	r.Run(time.Second)
	require.Equal(t, r.voice.Stats().Received-before.Received, r.voice.Stats().Forwarded-before.Forwarded, "to eve alone")
	r.requireHears(eve, bob)
}

func TestTheMostSpeakersAtTheHighestBitrate(t *testing.T) {
	skipIfShort(t)
	r := newRig(t, replica.Config{}, voice.Config{MaxSpeakers: 32, Bitrate: 96_000})
	ada, others := r.join("ada", 0), r.crowd("other", append(slices.Repeat([]float64{1}, 32), 100)...)
	for _, p := range others {
		p.SetDeaf(true)
	}
	speak(others...)
	r.Run(2 * time.Second)
	r.listen(time.Second)
	r.requireHears(ada, others[:32]...)
	require.InDelta(t, 50, ada.of(others[31]).frames, 2)
}

func TestMistakesPanic(t *testing.T) {
	w := replicatest.New(t, schema, replica.Config{})
	for _, config := range []voice.Config{
		{MaxSpeakers: 33}, {MaxSpeakers: -1}, {Bitrate: 5999}, {Bitrate: 96_001}, {LowBitrate: 5999}, {Bitrate: 8000, LowBitrate: 8001},
	} {
		require.Panics(t, func() { chat.Serve(w.Server, config) }, "%+v", config)
	}
	chat.Serve(w.Server, voice.Config{Bitrate: 6000})
	require.PanicsWithValue(t, `reckon: room "" already serves "reckon.voice.1": call Serve only once`, func() { chat.Serve(w.Server, voice.Config{}) })
	game := w.Join(steady)
	require.Panics(t, func() { chat.Join(game, nil) })
	chat.Join(game, flat{})
	require.Panics(t, func() { chat.Join(game, flat{}) })
	require.Panics(t, func() { voice.Near(math.NaN()) })
	require.Panics(t, func() { voice.Where(nil) })
}

// FuzzEitherEnd gives a relay and a client that are in a call a series of messages, each after a byte for its length.
func FuzzEitherEnd(f *testing.F) {
	frames := []voicewire.Frame{{Speaker: 1, Described: true, Seq: 9, Data: []byte{50}}, {Speaker: 1, Seq: 40_000}}
	for _, m := range []voicewire.Message{
		{Kind: voicewire.KindListen, Mutes: make([]uuid.UUID, 2)}, {Kind: voicewire.KindSpeak, Frames: frames},
		{Kind: voicewire.KindStatus, Bitrate: 6000, LowBitrate: 6000}, {Kind: voicewire.KindHear, Frames: frames}, {Kind: voicewire.KindAsk},
	} {
		m.Epoch = 1
		body := m.Append(nil)[2:]
		f.Add(m.Kind <= voicewire.KindSpeak, slices.Repeat(append([]byte{byte(len(body))}, body...), 3))
	}
	f.Fuzz(func(t *testing.T, toServer bool, script []byte) {
		d := newDirect(t, schema)
		chat.Serve(d.server, voice.Config{Rule: voice.Everyone()})
		target, bystander := d.server.Connect(replica.ClientConfig{}), d.server.Connect(replica.ClientConfig{})
		ends, stereo := []*voice.Client{chat.Join(target, flat{}), chat.Join(bystander, flat{})}, make([]float32, 3200)
		for tick := 0; tick < 8 || len(script) > 0; tick++ {
			if tick > 3 && len(script) > 0 {
				size := min(int(script[0]), len(script)-1)
				body := append([]byte{0xc4, byte(size)}, script[1:][:size]...)
				script = script[1+size:]
				if toServer {
					sendRaw(target, body)
				} else {
					sendRawTo(d.server, target, body)
				}
			}
			d.now = d.now.Add(time.Second / 30)
			d.server.Receive(d.now)
			d.server.Send(d.now)
			if err := target.Update(d.now); err != nil {
				require.ErrorIs(t, err, transport.ErrProtocol)
			}
			require.NoError(t, bystander.Update(d.now))
			for _, end := range ends {
				end.Mix(stereo)
			}
			for _, s := range ends[1].Speakers() {
				require.Equal(t, target.ID(), s.Player)
			}
		}
	})
}

// sendRawTo is sendRaw for a server.
func sendRawTo(m *replica.Manager, c *replica.Client, body []byte) {
	for p := range (*server.Room)(m).Peers() {
		if p.Session().ID == c.ID() {
			_ = p.SendRelayed(body, transport.Delivery{})
		}
	}
}
