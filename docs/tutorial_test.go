package docs_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/browser"
)

// Scripts for the tutorial's page.
const (
	mine = `client.type("player").mine`
	// drawn is true once the canvas has paint where the player is.
	drawn = `window.client && ` + mine + ` && document.querySelector("canvas").getContext("2d")
		.getImageData(Math.min(` + mine + `.Pos.X, 799), Math.min(` + mine + `.Pos.Y, 499), 1, 1).data[3]`
	// runAcross holds an arrow key until the player has gone 200 pixels. It resolves to the furthest that
	// the player was drawn ahead of the server's newest position.
	runAcross = `new Promise((resolve) => {
		const players = client.type("player"), start = players.mine.Pos.X, way = start < 400 ? 1 : -1;
		const code = way > 0 ? "ArrowRight" : "ArrowLeft";
		let lead = 0;
		dispatchEvent(new KeyboardEvent("keydown", {code}));
		requestAnimationFrame(function watch() {
			lead = Math.max(lead, way * (players.mine.Pos.X - client.newestPosition(players.myID).X));
			if (way * (players.mine.Pos.X - start) < 200) return requestAnimationFrame(watch);
			dispatchEvent(new KeyboardEvent("keyup", {code}));
			resolve(lead);
		});
	})`
	// predictTooFast is the experiment of step 5, in which the client doubles its speed.
	predictTooFast = `(client.type("player").predict("steer", (player, stick, dt) => {
		player.Pos.X += stick.X * 480 * dt;
	}), true)`
	// chaseCoins presses the keys that lead to the nearest coin, from now on.
	chaseCoins = `Boolean(setInterval(() => {
		const me = ` + mine + `.Pos, away = (coin) => Math.hypot(coin.Pos.X - me.X, coin.Pos.Y - me.Y);
		const {X, Y} = [...client.type("coin").values()].sort((a, b) => away(a) - away(b))[0]?.Pos ?? me;
		const keys = {ArrowRight: X - me.X, ArrowLeft: me.X - X, ArrowDown: Y - me.Y, ArrowUp: me.Y - Y};
		for (const code in keys) dispatchEvent(new KeyboardEvent(keys[code] > 10 ? "keydown" : "keyup", {code}));
	}, 20))`
)

func TestTheTutorial(t *testing.T) {
	if testing.Short() {
		t.Skip("builds and runs every step")
	}
	text, err := os.ReadFile("tutorial.md")
	require.NoError(t, err)
	r := follow(t, string(text))
	require.Contains(t, r.tested, "PASS")
	require.Len(t, r.urls, 7)
	for _, url := range r.urls {
		require.Contains(t, get(t, url), "<canvas")
		require.Contains(t, get(t, url+"reckon/index.js"), "connect")
	}
	t.Run("in a browser", func(t *testing.T) { playTheTutorial(t, r.urls) })
}

// playTheTutorial checks that each step shows what the page says it does.
func playTheTutorial(t *testing.T, urls []string) {
	page := browser.Open(t, urls[0])
	shows := func(page *browser.Page, id, pattern string) {
		t.Helper()
		page.Until(fmt.Sprintf("/%s/.test(document.getElementById(%q).textContent)", pattern, id))
	}
	openStep := func(step int, query string) {
		t.Helper()
		page.Do(chromedp.Navigate(urls[step-1] + query))
		page.Until(drawn)
	}
	shows(page, "news", "^Connected")

	openStep(2, "")

	openStep(3, "")
	require.Less(t, browser.Eval[float64](page, runAcross), 1.0, "without prediction the player is never ahead")

	openStep(4, "?lag=200")
	require.Less(t, browser.Eval[float64](page, runAcross), 1.0)
	page.Until("client.stats.rtt > 150")

	openStep(5, "?lag=200")
	require.Greater(t, browser.Eval[float64](page, runAcross), 24.0, "the player is drawn ahead of the server")
	page.Until(`Math.abs(` + mine + `.Pos.X - client.newestPosition(client.type("player").myID).X) < 0.2`)
	require.Zero(t, browser.Eval[int](page, "client.stats.corrections"), "the two move functions agree")
	browser.Eval[bool](page, predictTooFast)
	browser.Eval[float64](page, runAcross)
	page.Until("client.stats.corrections > 0")

	openStep(6, "")
	browser.Eval[bool](page, chaseCoins)
	shows(page, "scores", "Player 1: [1-9]")

	openStep(7, "?lag=200")
	rival := browser.Open(t, urls[6])
	rival.Until(drawn)
	for _, p := range []*browser.Page{page, rival} {
		shows(p, "scores", "Player 1.*Player 2")
		browser.Eval[bool](p, chaseCoins)
	}
	shows(rival, "scores", "Player 1: [1-9]")
	shows(page, "scores", "Player 2: [1-9]")
	page.Screenshot("tutorial")
	shows(page, "news", "^Player [12] won")
	shows(rival, "news", "^Player [12] won")
}

func get(t *testing.T, url string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
