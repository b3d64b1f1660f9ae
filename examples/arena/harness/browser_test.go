package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/internal/test/browser"
)

// urlCatcher passes on the first URL written to it.
type urlCatcher chan string

func (c urlCatcher) Write(line []byte) (int, error) {
	if url := regexp.MustCompile(`http://\S+`).Find(line); url != nil && len(c) == 0 {
		c <- string(url)
	}
	return len(line), nil
}

// openArena runs a command line until the test ends, and opens the URL that it prints.
func openArena(t *testing.T, line string) *browser.Page {
	o, urls, ended := flagsOf(t, line), make(urlCatcher, 1), make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- run(ctx, o, io.Discard, urls); close(urls) }()
	t.Cleanup(func() {
		stop()
		if err := <-ended; !t.Skipped() { // a skip comes before the bots have joined
			require.NoError(t, err)
		}
	})
	page := browser.Open(t, <-urls)
	page.Window(1440, 900)
	browser.Eval[bool](page, "import('/main.js').then((main) => Boolean(Object.assign(window, main)))")
	page.Until("game.client.synced && game.ships.mine")
	return page
}

// hold sends only the half of a key's stroke that is named.
func hold(key string, half input.DispatchKeyEventType) chromedp.Action[chromedp.Void] {
	return chromedp.KeyEvent(key, func(p *input.DispatchKeyEventParams) { p.Type = half })
}

// untilTraffic waits for the bytes received in a tick, over 45 ticks, to be as wanted. Unlike bytes
// in a second, they do not fall on a slow machine.
func untilTraffic(t *testing.T, page *browser.Page, wanted func(float64) bool) (perTick float64) {
	t.Helper()
	const figures = "[game.client.tick, game.client.stats.bytesReceived]"
	for range 20 {
		from := browser.Eval[[2]float64](page, figures)
		page.Until(fmt.Sprint("game.client.tick > ", from[0]+45))
		to := browser.Eval[[2]float64](page, figures)
		perTick = (to[1] - from[1]) / (to[0] - from[0])
		if wanted(perTick) {
			t.Logf("%.0f bytes a tick", perTick)
			return perTick
		}
	}
	t.Fatalf("the traffic stays at %.0f bytes a tick", perTick)
	return 0
}

func TestANewcomerPlaysInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	page := openArena(t, "-bots 2 -blind 1 -npcs 400")
	shows := func(id, text string) {
		t.Helper()
		page.Until(fmt.Sprintf("document.getElementById(%q).textContent === %q", id, text))
	}
	requireSameFlight(t, page)

	// The ship flies towards the middle, until the server too has it ten metres on.
	page.Do(chromedp.KeyEvent("123"))
	const trueX = "overlay.truth.find(([id]) => id === game.ships.myID)?.[1]"
	page.Until(trueX)
	flyUntilAhead := func(x, of string, metres int) {
		t.Helper()
		key, heading := "d", 1
		if browser.Eval[bool](page, "game.ships.mine.Pos.X > game.setup.Edge / 2") {
			key, heading = "a", -1
		}
		page.Do(hold(key, "keyDown"))
		page.Until(fmt.Sprintf("(%s - %s) * %d > %d", x, of, heading, metres))
		page.Do(hold(key, "keyUp"))
	}
	flyUntilAhead(trueX, fmt.Sprint(browser.Eval[float64](page, trueX)), 10)
	page.Until("game.ships.mine.Vel.X === 0 && Math.abs(game.ships.mine.Pos.X - " + trueX + ") < 0.01")
	t.Log(browser.Eval[int](page, "game.client.stats.corrections"), "corrections")
	page.Do(hold(" ", "keyDown"))
	page.Until("game.ships.mine.Ammo < 20")
	page.Do(hold(" ", "keyUp"))
	page.Screenshot("arena-overlays")

	// The table shows what a budget saves and what it costs, beside the figures from before it.
	const drones = "document.getElementById('figures-npc')"
	figure := func(column int) string {
		return fmt.Sprintf("parseFloat(%s?.cells[%d].firstChild.data)", drones, column)
	}
	const bytesColumn, errorColumn = 1, 6
	page.Until(drones + "?.innerText.includes('tier 1: 10 Hz, 20 cm') && " + figure(errorColumn) + " < 1 && " + figure(bytesColumn) + " > 0")
	shows("pressure", "0.0")
	page.Type("#budget", kb.Home)
	page.Until(fmt.Sprintf("pressure.textContent > 0 && %s.cells[3].firstChild.data.startsWith('step') && %s > 0.4", drones, figure(errorColumn)))
	page.Until(figure(bytesColumn) + " < 1000 && " + drones + ".cells[1].querySelector('small').textContent > 0")
	page.Screenshot("arena-budget")
	page.Type("#budget", kb.End)
	page.Until(fmt.Sprintf("pressure.textContent === '0.0' && %s.cells[3].firstChild.data.startsWith('tier 1')", drones))

	// So it does for a lower rate.
	const updatesColumn = 2
	page.Until(figure(updatesColumn) + " > 150")
	page.Type("#rate", kb.Home)
	page.Until(fmt.Sprintf("%s < 130 && %s > 2", figure(updatesColumn), figure(errorColumn)))
	page.Click("#reset")
	page.Until(figure(errorColumn) + " < 1")

	// A change of rate and a respawn each bring a burst of bytes, so the least of three readings counts.
	anyTraffic := func(bytes float64) bool { return bytes > 0 }
	usual := min(untilTraffic(t, page, anyTraffic), untilTraffic(t, page, anyTraffic), untilTraffic(t, page, anyTraffic))
	page.Type("#tolerance", kb.Home)
	exact := untilTraffic(t, page, func(bytes float64) bool { return bytes > usual*1.2 })

	t.Run("a lower rate in the inspector lowers the traffic", func(t *testing.T) {
		inspector := browser.Open(t, browser.Eval[string](page, "document.getElementById('inspector').href"))
		inspector.Click("[href='#traffic']")
		inspector.Type("#type-cards article:nth-child(2) [name=rate]", "0.5\r")
		inspector.Until("document.getElementById('toast').textContent.includes('npc: rate 0.5')")
		inspector.Screenshot("arena-inspector")
	})
	untilTraffic(t, page, func(bytes float64) bool { return bytes < exact*0.7 })

	// Over the worst link that the sliders make, a call is answered late, and the ship runs ahead
	// of the server.
	page.Type("#latency", kb.End)
	page.Type("#loss", kb.End)
	shows("loss-value", "50%")
	const timeCall = `(async (start) => (await game.client.call("tune", {Token: game.setup.Token, Type: "npc"}, {timeout: 60000}), Date.now() - start))(Date.now())`
	browser.Eval[float64](page, timeCall) // after which the sliders' own calls have arrived
	require.GreaterOrEqual(t, browser.Eval[float64](page, timeCall), 2.0*lab.MaxLatency-1)
	flyUntilAhead("game.ships.mine.Pos.X", trueX, 2)
	page.Click("#reset")
	shows("latency-value", "0 ms")

	page.Until("game.ships.mine.Vel.X === 0")
	page.Click("#tune-one")
	page.Do(chromedp.MouseClickXY(browser.Eval[float64](page, "camera.middle.X"), browser.Eval[float64](page, "camera.middle.Y")))
	shows("one-name", browser.Eval[string](page, "game.ships.mine.Name"))
}

// requireSameFlight holds the page's step function to fly, bit for bit.
func requireSameFlight(t *testing.T, page *browser.Page) {
	rng, dt := rand.New(rand.NewPCG(1, 2)), time.Second/30
	ship, sticks, want := game.Ship{Hull: game.Hull{HP: 1}, Edge: 3}, make([]game.Stick, 500), []entity.Vec2{}
	start, err := json.Marshal(ship)
	require.NoError(t, err)
	for i := range sticks {
		sticks[i].Thrust = entity.Vec2{X: float64(rng.IntN(17)-8) / 8, Y: float64(rng.IntN(17)-8) / 8}
		for range 8 { // long enough to reach the speed wanted, and the walls
			game.Fly(&ship, sticks[i], dt)
		}
		want = append(want, ship.Pos)
	}
	inputs, err := json.Marshal(sticks)
	require.NoError(t, err)
	require.Equal(t, want, browser.Eval[[]entity.Vec2](page, fmt.Sprintf(`import("/game.js").then(({fly}, ship = %s) => %s.map((stick) => {
		for (let i = 0; i < 8; i++) fly(ship, stick, %v);
		return {...ship.Pos};
	}))`, start, inputs, dt.Seconds())))
}
