package opus_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/clients/js"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/internal/test/speech"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/ws"
	"github.com/reckon/reckon/voice"
	"github.com/reckon/reckon/voice/opus"
)

// native is a player in Go, with libopus and a sound card that follows the real clock.
type native struct {
	*voice.Client
	id string

	mu           sync.Mutex
	toSay, heard []float32
}

func (n *native) say(pcm []float32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.toSay = pcm
}

func (n *native) takeHeard() (heard []float32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	heard, n.heard = n.heard, nil
	return heard
}

func (n *native) playChunk() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.toSay) >= chunk {
		_ = n.Speak(n.toSay[:chunk])
		n.toSay = n.toSay[chunk:]
	} else {
		n.StopSpeaking()
	}
	stereo := make([]float32, 2*chunk)
	n.Mix(stereo)
	for i := range chunk {
		n.heard = append(n.heard, stereo[2*i])
	}
}

// tampering is the codec, with a share of its frames replaced by random bytes.
type tampering struct {
	opus.Codec
	voice.Encoder
	percent atomic.Int32
}

func (c *tampering) NewEncoder() (_ voice.Encoder, err error) {
	c.Encoder, err = c.Codec.NewEncoder()
	return c, err
}

func (c *tampering) Encode(pcm []float32, frame []byte) (int, error) {
	if rand.Int32N(100) >= c.percent.Load() {
		return c.Encoder.Encode(pcm, frame)
	}
	for i := range frame {
		frame[i] = byte(rand.Uint32())
	}
	return 1 + rand.IntN(len(frame)), nil
}

// site is a server with a page in Chromium, whose microphone hears the first sentence over and over, and a
// native player.
type site struct {
	*browser.Page
	server *replica.Manager
	relay  *voice.Server
	native *native
	codec  tampering
	loss   atomic.Int32 // the percentage of the native player's frames that the server loses
}

func newSite(t *testing.T) *site {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	microphone := browser.Microphone(speech.File(t, sentences[0]))
	server, err := replica.NewManager(schema, replica.Config{Grace: time.Minute})
	require.NoError(t, err)
	s := &site{server: server, relay: chat.Serve(server, voice.Config{})}
	server.OnJoin(func(p *replica.Peer) { p.Own(walkers.Spawn(server, &walker{})) })
	sockets, err := ws.NewListener(ws.Config{})
	require.NoError(t, err)
	server.Serve(sockets)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.Handle("/reckon/", js.Handler("/reckon/"))
	mux.Handle("/play", sockets)
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)

	var running sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(func() { stop(); running.Wait() })
	running.Go(func() { _ = server.Run(ctx, nil) })
	conn, err := ws.Dial(ctx, "ws"+web.URL[len("http"):]+"/play", ws.DialConfig{})
	require.NoError(t, err)
	client := replica.NewClient(lossy{conn, &s.loss}, schema, replica.ClientConfig{})
	require.NoError(t, client.Wait(ctx))
	s.native = &native{Client: chat.Join(client, &s.codec), id: client.ID().String()}
	running.Go(func() {
		defer client.Close()
		for next := time.Now(); ctx.Err() == nil && client.Update(time.Now()) == nil; next = next.Add(10 * time.Millisecond) {
			s.native.playChunk()
			time.Sleep(time.Until(next))
		}
	})

	s.Page = browser.Open(t, web.URL, microphone)
	s.Until("window.start && client.synced")
	require.False(t, browser.Eval[bool](s.Page, "performance.getEntriesByType('resource').some(({name}) => name.includes('voice'))"), "a game without voice loads none")
	browser.Eval[bool](s.Page, "start()")
	s.Click("button")
	s.Until("voice.available && voice.output.context.state === 'running'")
	return s
}

// lossy drops a percentage of the unreliable messages that it is to send.
type lossy struct {
	transport.Conn
	percent *atomic.Int32
}

func (c lossy) Send(data []byte, how transport.Delivery) error {
	if how.Mode == transport.Unreliable && rand.Int32N(100) < c.percent.Load() {
		return nil
	}
	return c.Conn.Send(data, how)
}

func (s *site) run(statements string) {
	browser.Eval[bool](s.Page, "(async () => {"+statements+"; return true})()")
}

func (s *site) stats() voice.ServerStats {
	answer := make(chan voice.ServerStats)
	_ = s.server.Do(func() { answer <- s.relay.Stats() })
	return <-answer
}

// requireLike has listen run until the sound in it is like the speech. A loaded machine can spoil a try, but not
// make one succeed.
func requireLike(t *testing.T, listen func() (part, whole []float64)) {
	t.Helper()
	const least = 0.85
	for range 10 {
		_, likeness := speech.Find(listen())
		t.Logf("likeness %.3f", likeness)
		if likeness > least {
			return
		}
	}
	t.Fatal("the sentence was never heard")
}

// requirePageHears checks that the page plays what the native player says.
func (s *site) requirePageHears(t *testing.T) {
	t.Helper()
	opening := speech.Envelope(speech.Say(t, sentences[0]))[200:1700]
	requireLike(t, func() (part, whole []float64) { return opening, speech.Envelope(s.playOpening(t)) })
}

// requireNativeHears checks that the last two seconds that the native player has heard are part of what the page's
// microphone repeats.
func (s *site) requireNativeHears(t *testing.T) {
	t.Helper()
	const length = 2 * voice.SampleRate
	repeated := speech.Envelope(slices.Repeat(speech.Say(t, sentences[0]), 2))
	requireLike(t, func() (part, whole []float64) {
		var heard []float32
		require.Eventually(t, func() bool {
			heard = append(heard, s.native.takeHeard()...)
			return len(heard) >= length
		}, time.Minute, 50*time.Millisecond)
		return speech.Envelope(heard[len(heard)-length:]), repeated
	})
}

// playOpening has the native player say the opening of the first sentence, and returns what the page played.
func (s *site) playOpening(t *testing.T) []float32 {
	s.run("heard.length = 0")
	s.native.say(speech.Say(t, sentences[0])[:2*voice.SampleRate])
	s.Until(fmt.Sprint("heard.length > ", 5*voice.SampleRate/2))
	heard := browser.Eval[[]float32](s.Page, "heard")
	for i := range heard {
		heard[i] /= 1000
	}
	return heard
}

func TestChromiumTalksWithLibopus(t *testing.T) {
	t.Parallel() // it mostly waits
	s := newSite(t)

	t.Log("The page hears, and its microphone is off until it is opened.")
	s.requirePageHears(t)
	require.Zero(t, browser.Eval[int](s.Page, "tracks.length"))

	t.Log("It survives frames that are not Opus, and sends nothing while it is not talking.")
	s.run("await voice.openMicrophone({noiseSuppression: false, autoGainControl: false, echoCancellation: false})")
	s.codec.percent.Store(50)
	s.playOpening(t)
	s.codec.percent.Store(0)
	require.Zero(t, s.native.Stats().Frames)

	t.Log("It hears through loss, and is heard meanwhile.")
	s.run("voice.talking = true")
	s.loss.Store(10)
	concealed := browser.Eval[int](s.Page, "voice.stats.concealed")
	s.requirePageHears(t)
	require.Greater(t, browser.Eval[int](s.Page, "voice.stats.concealed"), concealed)
	s.loss.Store(0)
	s.requireNativeHears(t)

	t.Log("Its copy is heard by a player whose budget fits nothing more.")
	require.NoError(t, s.server.Do(func() {
		for p := range s.server.Peers() {
			p.SetBudget(4000)
		}
	}))
	s.stats() // by when that is done
	s.native.takeHeard()
	s.requireNativeHears(t)
	t.Logf("%+v, %+v", s.native.Stats(), s.stats())
	s.run("voice.closeMicrophone()")
	s.Until("tracks.length === 1 && tracks[0].readyState === 'ended'")

	t.Log("Its mute stops the bytes.")
	s.native.say(slices.Repeat(speech.Say(t, sentences[0]), 20))
	s.Until(fmt.Sprintf("voice.speakers[0]?.player === %q && client.worldPosition(voice.speakers[0].entity)", s.native.id))
	s.run(fmt.Sprintf("voice.setMuted(%q, true)", s.native.id))
	last := s.stats()
	require.Eventually(t, func() bool {
		now := s.stats()
		if now.Forwarded != last.Forwarded {
			last = now
		}
		return now.Received > last.Received+25
	}, time.Minute, 20*time.Millisecond)
}
