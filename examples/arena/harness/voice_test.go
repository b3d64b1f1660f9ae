package harness

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/internal/test/speech"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/ws"
	"github.com/reckon/reckon/voice"
)

// emptyOpus is a codec whose frames are Opus with no sound in them. It never decodes.
type emptyOpus struct{ voice.Codec }

func (emptyOpus) NewEncoder() (voice.Encoder, error) { return emptyOpus{}, nil }

func (emptyOpus) Encode(_ []float32, frame []byte) (int, error) { return copy(frame, "\x48"), nil }

// joinTalker adds a player in Go who flies to a place and speaks without end.
func joinTalker(t *testing.T, site string, place entity.Vec2) *voice.Client {
	conn, err := ws.Dial(t.Context(), "ws"+strings.TrimPrefix(site, "http")+"play", ws.DialConfig{})
	require.NoError(t, err)
	client := replica.NewClient(conn, game.Schema, replica.ClientConfig{})
	require.NoError(t, client.Wait(t.Context()))
	replica.Predict(client, game.Ships, game.Steer, game.Fly)
	game.Steer.Sample(client, func() (stick game.Stick) {
		if _, ship := game.Ships.Mine(client); ship != nil {
			offset := place.Sub(ship.Pos)
			stick.Thrust = offset.Scale(1 / max(offset.Len(), 10))
		}
		return stick
	})
	talker := game.Voice.Join(client, emptyOpus{})
	var playing sync.WaitGroup
	t.Cleanup(playing.Wait)
	playing.Go(func() {
		defer client.Close()
		for frames := time.Tick(20 * time.Millisecond); t.Context().Err() == nil && client.Update(<-frames) == nil; {
			_ = talker.Speak(slices.Repeat([]float32{0.5}, voice.FrameSamples))
		}
	})
	return talker
}

func TestAPlayerPushesToTalkInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	microphone := browser.Microphone(speech.File(t, "Cover me, I am going for the crate on the left."))
	o, urls, ended := flagsOf(t, "-bots 0 -npcs 4"), make(urlCatcher, 1), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- run(ctx, o, io.Discard, urls); close(urls) }()
	t.Cleanup(func() {
		stop()
		if err := <-ended; !t.Skipped() {
			require.NoError(t, err)
		}
	})
	site := <-urls
	page := browser.Open(t, site, microphone)
	browser.Eval[bool](page, "import('/main.js').then((main) => Boolean(Object.assign(window, main)))")
	page.Until("game.ships.mine && talk.voice.available")

	// Teams are given in turn. The two fly to within earshot, on the side that has room.
	at := browser.Eval[entity.Vec2](page, "game.ships.mine.Pos")
	side := math.Copysign(8, 50-at.X)
	untilListed := func(want string) {
		t.Helper()
		page.Until(fmt.Sprintf("document.getElementById('speakers').textContent === %q", want))
	}
	foe, mate := joinTalker(t, site, at.Add(entity.Vec2{X: side})), joinTalker(t, site, at.Add(entity.Vec2{X: 2 * side}))
	const unheard = 2 // a channel that no rule passes
	mate.SetChannel(unheard)
	untilListed("blue 2mute")
	page.Until("document.querySelector('#speakers button')?.click() ?? !document.getElementById('unmute').hidden")
	untilListed("")
	mate.SetChannel(1)
	page.Until("[...game.ships.values()].filter(({Pos}) => Math.hypot(Pos.X - game.ships.mine.Pos.X, Pos.Y - game.ships.mine.Pos.Y) < 18).length === 3")
	untilListed("red 3mute")

	player := browser.Eval[string](page, "game.client.id")
	until := func(listener *voice.Client, hears bool) {
		t.Helper()
		require.Eventually(t, func() bool {
			return hears == slices.ContainsFunc(listener.Speakers(), func(s voice.Speaker) bool { return s.Player.String() == player })
		}, time.Minute, 10*time.Millisecond)
	}
	page.Do(hold("v", "keyDown"))
	page.Until("talk.voice.talking")
	require.False(t, browser.Eval[bool](page, "talk.voice.microphoneOpen"), "a key does not turn the microphone on")
	page.Do(hold("v", "keyUp"))

	page.Click("#microphone")
	page.Until("talk.voice.microphoneOpen")
	page.Do(hold("v", "keyDown"))
	until(foe, true)
	page.Screenshot("arena-voice")
	page.Do(hold("v", "keyUp"))
	until(foe, false)
	until(mate, false)

	page.Do(hold("b", "keyDown"))
	until(mate, true)
	until(foe, false)
	page.Do(hold("b", "keyUp"))

	mate.SetChannel(unheard)
	page.Click("#unmute")
	untilListed("blue 2mute")
}
