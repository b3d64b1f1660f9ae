package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/test/browser"
)

// openPong hosts until the test ends, and opens the URL that is printed.
func openPong(t *testing.T) *browser.Page {
	ctx, stop := context.WithCancel(context.Background())
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- errors.Join(hostForBrowsers(ctx, options{addr: "127.0.0.1:0", http: "127.0.0.1:0"}, out), out.Close())
	}()
	t.Cleanup(func() { stop(); require.NoError(t, <-ended) })
	line, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)

	page := browser.Open(t, regexp.MustCompile(`http://\S+/`).FindString(line))
	browser.Eval[bool](page, "import('/main.js').then((main) => Boolean(Object.assign(window, main)))")
	return page
}

func TestAPointIsPlayedInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	page := openPong(t)
	page.Shows("name-0", "player 1 (you)")

	paddle, want := Paddle{}, []float64{}
	for range 20 {
		stepPaddle(&paddle, Aim{Y: -12.34}, time.Second/tickRate)
		want = append(want, paddle.Pos.Y)
	}
	require.Equal(t, want, browser.Eval[[]float64](page, fmt.Sprintf(`import("/rules.js").then(({stepPaddle}, paddle = {Pos: {Y: 0}}) =>
		Array.from({length: 20}, () => (stepPaddle(paddle, {Y: -12.34}, %v), paddle.Pos.Y)))`, (time.Second/tickRate).Seconds())))

	requireSameLateSave(t, page)

	const line = "<img src=x onerror=alert(1)> 👩\u200d🚀"
	browser.Eval[bool](page, `document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}))`)
	page.Until("document.activeElement === draft")
	browser.Eval[string](page, fmt.Sprintf("draft.value = %s", must(json.Marshal(line))))
	page.Do(chromedp.KeyEvent("\r"))
	page.Shows("lines", "player 1"+line)
	require.Zero(t, browser.Eval[int](page, "document.images.length"))

	// The pointer follows the ball until the paddle has returned it.
	browser.Eval[bool](page, `Boolean(client.type("ball").onChange((_, old, ball) => {
		window.returned ||= old.Vel.X < 0 && ball.Vel.X > 0 && ball.Pos.X < 0;
	}))`)
	const ballOnScreen = `(({top, height}, [ball]) => top + height * (0.5 + ball.Pos.Y / 33.4))(
		document.getElementById("court").getBoundingClientRect(), client.type("ball").values())`
	for start := time.Now(); !browser.Eval[bool](page, "Boolean(window.returned)"); {
		require.Less(t, time.Since(start), 2*time.Minute, "the paddle never met the ball")
		page.Do(chromedp.MouseEvent(chromedp.MouseMoved, 300, browser.Eval[float64](page, ballOnScreen)))
	}
	page.Screenshot("pong")

	// Then it goes to a corner, and sooner or later someone misses.
	const points = "document.getElementById('points-0').textContent + ':' + document.getElementById('points-1').textContent"
	before := browser.Eval[string](page, points)
	page.Do(chromedp.MouseEvent(chromedp.MouseMoved, 300, browser.Eval[float64](page, "document.getElementById('court').offsetTop + 1")))
	page.Until(fmt.Sprintf("client.type('paddle').mine.Pos.Y === %v", -paddleMaxY))
	page.Until(fmt.Sprintf("%s !== %q", points, before))
	page.Screenshot("pong-point")

	page.Phone(390, 760)
	page.Until("document.getElementById('court').width === 780")
	page.InView(".for-touch")
	page.Screenshot("pong-narrow")
	page.Phone(760, 360)
	page.Until("document.getElementById('court').clientHeight < 360")
	page.InView(".for-touch")
}

// requireSameLateSave shows the page and Go a ball that goes by the paddle, and is returned some frames later.
func requireSameLateSave(t *testing.T, page *browser.Page) {
	const dt = time.Second / 50
	ball, paddle := Ball{Pos: entity.Vec2{X: -17, Y: 12}, Vel: entity.Vec2{X: -30, Y: 9}}, Paddle{Pos: entity.Vec2{X: -paddleX, Y: 10.5}}
	var shown shownBall
	var frames []Ball
	var want []float64
	for i := range 20 {
		stepBall(&ball, dt)
		if i == 15 {
			require.True(t, shown.saved)
			ball = Ball{Vel: entity.Vec2{X: 30}}
		}
		shown.update(ball, &paddle, dt)
		frames, want = append(frames, ball), append(want, shown.Pos.X, shown.Pos.Y)
	}
	require.InDeltaSlice(t, want, browser.Eval[[]float64](page, fmt.Sprintf(`import("/rules.js").then(({ShownBall}, shown = new ShownBall()) =>
		%s.flatMap((ball) => (shown.update(ball, %s, %v), [shown.Pos.X, shown.Pos.Y])))`, must(json.Marshal(frames)), must(json.Marshal(paddle)), dt.Seconds())), 1e-9)
}
