package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/replica"
)

// helpers gives the page walkTo, which holds the arrow keys until the hero is at a place.
const helpers = `import("/main.js").then(({client}) => Boolean(Object.assign(window, {
	client,
	heroes: client.type("hero"),
	walkTo: (X, Y) => new Promise(function steer(arrived) {
		const at = client.worldPosition(heroes.myID);
		const keys = Object.entries({ArrowRight: X - at.X, ArrowLeft: at.X - X, ArrowDown: Y - at.Y, ArrowUp: at.Y - Y});
		for (const [code, left] of keys) dispatchEvent(new KeyboardEvent(left > 0.6 ? "keydown" : "keyup", {code}));
		if (keys.some(([, left]) => left > 0.6)) requestAnimationFrame(() => steer(arrived));
		else arrived(true);
	}),
})))`

// openDungeon serves the game until the test ends, and opens the URL that is printed.
func openDungeon(t *testing.T) *browser.Page {
	ctx, stop := context.WithCancel(context.Background())
	printed, out := io.Pipe()
	ended := make(chan error, 1)
	go func() { ended <- errors.Join(serve(ctx, "127.0.0.1:0", out), out.Close()) }()
	t.Cleanup(func() { stop(); require.NoError(t, <-ended) })
	line, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)

	page := browser.Open(t, regexp.MustCompile(`http://\S+/`).FindString(line)+"#ada")
	browser.Eval[bool](page, helpers)
	return page
}

func TestAHeroShootsAndRidesInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	page := openDungeon(t)
	page.Shows("name", "ada")
	requireSameSteps(t, page)

	browser.Eval[bool](page, `Boolean(client.type("arrow").onExit((id, _, why) => (window.matched ||= why === "matched")))`)
	page.Do(chromedp.KeyEvent(" "))
	page.Until("window.matched")

	browser.Eval[bool](page, "walkTo(8, 11.5)")
	page.Shows("hint", "mount")
	page.Do(chromedp.KeyEvent("e"))
	page.Shows("hint", "dismount")
	page.Until(`client.type("horse").mine`)
	browser.Eval[bool](page, `dispatchEvent(new KeyboardEvent("keydown", {code: "KeyD"}))`)
	page.Until(`client.type("horse").mine.Pos.X > 11`)
	page.Until(`((rider, {Pos, Heading}) => Math.hypot(rider.X - Pos.X + 0.2 * Math.cos(Heading), rider.Y - Pos.Y + 0.2 * Math.sin(Heading)) < 0.05)(
		client.worldPosition(heroes.myID), client.type("horse").mine)`)
	page.Screenshot("dungeon")

	page.Do(chromedp.EmulateViewport(390, 760, chromedp.EmulateScale(2)))
	page.Until("document.getElementById('view').width === 780")
	page.Screenshot("dungeon-narrow")
	page.Click("#use")
	page.Until("heroes.mine.Footing === 0")
	page.Do(chromedp.MouseEvent(chromedp.MousePressed, 195, 150, chromedp.ButtonLeft))
	page.Until("heroes.mine.Pos.Y < 9")
	page.Do(chromedp.MouseEvent(chromedp.MouseReleased, 195, 150, chromedp.ButtonLeft))

	// A reload brings the hero back, and a name that cannot be played leaves a way on.
	page.Do(chromedp.Reload())
	page.Shows("name", "ada")
	page.Do(chromedp.Navigate(browser.Eval[string](page, "location.origin") + "/?again#not_valid"))
	page.Shows("notice", "a name is 1 to 16")
	page.Do(chromedp.KeyEvent("\t"))
	page.Until("document.activeElement.textContent === 'Play a new hero'")
	browser.Run(page, func(ctx context.Context, _ *chromedp.Target) (*network.Response, error) {
		return chromedp.RunResponse(ctx, chromedp.KeyEvent("\r")) // which waits for the page to load again
	})
	page.Shows("name", "hero-")
}

// requireSameSteps gives the page's steps and Go's the same controls.
func requireSameSteps(t *testing.T, page *browser.Page) {
	in, step := Controls{X: -0.5, Y: 1}, replica.Step{DT: time.Second / 32}
	hero, horse := Hero{Footing: onRaft, Knock: entity.Vec2{X: 6, Y: -9}}, Horse{Pos: entrance}
	var want []float64
	for range 60 {
		stepHero(&hero, in, step)
		stepHorse(&horse, in, step)
		want = append(want, hero.Pos.X, hero.Pos.Y, horse.Pos.X, horse.Pos.Y)
	}
	require.InDeltaSlice(t, want, browser.Eval[[]float64](page, `import("/rules.js").then(({stepHero, stepHorse, onRaft}) => {
		const [controls, step] = [{X: -0.5, Y: 1}, {dt: 1 / 32}];
		const [hero, horse] = [{Pos: {X: 0, Y: 0}, Footing: onRaft, Knock: {X: 6, Y: -9}}, {Pos: {X: 4, Y: 9}, Heading: 0, Speed: 0}];
		return Array.from({length: 60}, () => {
			stepHero(hero, controls, step);
			stepHorse(horse, controls, step);
			return [hero.Pos.X, hero.Pos.Y, horse.Pos.X, horse.Pos.Y];
		}).flat();
	})`), 1e-9)
}
