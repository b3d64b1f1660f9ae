package voice_test

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/voice"
)

const ms = time.Millisecond

type avatar struct {
	Pos entity.Vec2 `net:"position,step=0.01,tolerance=0.05"`
}

var (
	schema  = entity.NewSchema("talk")
	avatars = entity.Define[avatar](schema, "avatar")
	note    = replica.DefineEvent[[]byte](schema, "note", replica.MaxRate(1000))
	chat    = voice.Define(schema)

	steady = netsim.Conditions{Latency: 20 * ms}
	poor   = netsim.Conditions{Latency: 50 * ms, Jitter: 20 * ms, Loss: 0.05}
)

// flat is a codec for frames whose samples are all the same, to a hundredth. It uses every byte that it is
// given, and conceals with silence.
type flat struct{}

func (flat) NewEncoder() (voice.Encoder, error) { return flat{}, nil }
func (flat) NewDecoder() (voice.Decoder, error) { return flat{}, nil }

func (flat) Encode(pcm []float32, frame []byte) (int, error) {
	frame[0] = byte(pcm[0]*100 + 0.5)
	return len(frame), nil
}

func (flat) Decode(frame []byte, pcm []float32) error {
	if frame[0] > 100 {
		return errors.New("damaged")
	}
	for i := range pcm {
		pcm[i] = float32(frame[0]) / 100
	}
	return nil
}

func (flat) Conceal(_ []byte, pcm []float32) error {
	clear(pcm)
	return nil
}

// sizing is flat, and counts the frames that it decodes by their size.
type sizing struct {
	flat
	sizes map[int]int
}

func (s sizing) NewDecoder() (voice.Decoder, error) { return s, nil }

func (s sizing) Decode(frame []byte, pcm []float32) error {
	s.sizes[len(frame)]++
	return s.flat.Decode(frame, pcm)
}

// rig is a room with voice, on virtual time.
type rig struct {
	*replicatest.World
	t       testing.TB
	voice   *voice.Server
	players []*player
	log     strings.Builder
}

func newRig(t testing.TB, game replica.Config, config voice.Config) *rig {
	r := &rig{t: t}
	game.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	r.World = replicatest.New(t, schema, game)
	r.voice = chat.Serve(r.Server, config)
	return r
}

// player has a sound card that records and plays 20 ms in each of its frames.
type player struct {
	*voice.Client
	game *replica.Client
	name string
	id   netid.ID
	body *avatar

	says     float32 // the value of its samples, or 0 while it is silent
	speakErr error
	heard    map[uuid.UUID]*hearing
	sizes    map[int]int // of the frames that it has decoded
	onFrame  func()
}

// hearing is what a player has heard of another.
type hearing struct {
	voice.Speaker
	frames   int // that were not concealed
	values   map[float32]bool
	entities map[netid.ID]bool
}

// join adds a player with an avatar at x.
func (r *rig) join(name string, x float64) *player {
	p := r.spectate(name, steady)
	p.body = &avatar{Pos: entity.Vec2{X: x}}
	p.id = avatars.Spawn(r.Server, p.body)
	r.peer(p).Own(p.id)
	return p
}

// spectate adds a player with no entity.
func (r *rig) spectate(name string, link netsim.Conditions) *player {
	p := &player{name: name, heard: map[uuid.UUID]*hearing{}, sizes: map[int]int{}}
	p.game = r.Join(link, func(c *replica.Client) { p.Client = chat.Join(c, sizing{sizes: p.sizes}) })
	r.SetFrameRate(p.game, 50)
	r.OnFrame(p.game, func(time.Time) { p.frame() })
	r.players = append(r.players, p)
	return p
}

func (p *player) frame() {
	if p.says != 0 {
		p.speakErr = p.Speak(slices.Repeat([]float32{p.says}, voice.FrameSamples))
	} else {
		p.StopSpeaking()
	}
	if p.onFrame != nil {
		p.onFrame()
	}
	p.Play(voice.FrameSamples, func(s voice.Speaker, pcm []float32) {
		h := p.heard[s.Player]
		if h == nil {
			h = &hearing{values: map[float32]bool{}, entities: map[netid.ID]bool{}}
			p.heard[s.Player] = h
		}
		h.Speaker, h.entities[s.Entity] = s, true
		if last := pcm[len(pcm)-1]; last != 0 {
			h.frames++
			h.values[last] = true
		}
	})
}

func (r *rig) peer(p *player) *replica.Peer { return r.Peer(p.game) }

func (p *player) of(speaker *player) hearing {
	if h := p.heard[speaker.game.ID()]; h != nil {
		return *h
	}
	return hearing{}
}

func speak(players ...*player) {
	for _, p := range players {
		p.says = 0.5
	}
}

// listen lets what has changed take effect, and then notes afresh what everyone hears for a while.
func (r *rig) listen(d time.Duration) {
	r.Run(time.Second)
	for _, p := range r.players {
		clear(p.heard)
	}
	r.Run(d)
}

// requireHears checks whom a player has heard at all.
func (r *rig) requireHears(listener *player, speakers ...*player) {
	r.t.Helper()
	var want, got []string
	for _, p := range speakers {
		want = append(want, p.name)
		require.Positive(r.t, listener.of(p).frames, "%s does not hear %s", listener.name, p.name)
	}
	for id := range maps.Keys(listener.heard) {
		got = append(got, r.players[slices.IndexFunc(r.players, func(p *player) bool { return p.game.ID() == id })].name)
	}
	require.ElementsMatch(r.t, want, got, "whom %s hears", listener.name)
}

// bytesTo returns what the server sends a player in two seconds.
func (r *rig) bytesTo(p *player) int {
	r.Run(time.Second)
	before := r.peer(p).Stats().BytesSent
	r.Run(2 * time.Second)
	return int(r.peer(p).Stats().BytesSent - before)
}

// sendRaw sends a body as a client that keeps to no rule would.
func sendRaw(c *replica.Client, body []byte) {
	core := (*client.Client)(c)
	index, _ := core.RelayIndex()
	event := wire.Message{Kind: wire.KindEvent, Index: index, Unreliable: true, Body: body}
	_ = core.Conn().Send(event.Append(nil), transport.Delivery{Mode: transport.Unreliable})
}

// forge has a player speak, and claim a level.
func (p *player) forge(level uint8) { p.forgeSizes(1, fullSize, lowSize, level) }

// forgeSizes has a player send so many frames, of a size and with copies of a size, in each of its frames.
func (p *player) forgeSizes(count, size, copySize int, level uint8) {
	var seq uint16
	p.onFrame = func() {
		for range count {
			seq++
			frame := voicewire.Frame{Seq: seq, Data: slices.Repeat([]byte{50}, size), Copy: slices.Repeat([]byte{50}, copySize)}
			m := voicewire.Message{Kind: voicewire.KindSpeak, Epoch: (*client.Client)(p.game).Welcome().Epoch, Level: level, Frames: []voicewire.Frame{frame}}
			sendRaw(p.game, m.Append(nil))
		}
	}
}

// skipIfShort leaves a crowded test out of the run under the race detector. It has only one goroutine.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("plays for long with many players")
	}
}
