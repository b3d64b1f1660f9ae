package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
)

func TestThePage(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	shared := browser.Open(t, "about:blank")
	for _, test := range []struct {
		name string
		run  func(*testing.T, tab)
	}{
		{"an operator uses every view", useEveryView},
		{"it follows rooms as they close", followClosingRooms},
		{"a budget is read as meant or refused", typeBudgets},
		{"an entity's own settings are marked and can be undone", undoSettings},
		{"a ban asks first and names everyone at the address", banASharedAddress},
		{"a second click lifts no second ban", liftABanTwice},
		{"it says when the game is frozen", freezeTheGame},
		{"a failed request says what happened and what to do", failRequests},
		{"the keyboard reaches everything and a reload keeps it", useTheKeyboard},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, tab{shared.For(t), t}) })
	}
}

// tab is the shared browser, as one subtest uses it.
type tab struct {
	*browser.Page
	t *testing.T
}

// open loads an inspector. The page is left again before its server closes.
func (p tab) open(url, view string) {
	p.Do(chromedp.EmulateViewport(1440, 900), chromedp.Navigate(url+"?token="+token+"#"+view))
	p.t.Cleanup(func() { p.Do(chromedp.Navigate("about:blank")) })
	p.shows("#status", "Live")
}

func (p tab) shows(selector, text string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// has waits for a property of an element to have a value.
func (p tab) has(selector, property, value string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("String(document.querySelector(%q)?.%s) === %q", selector, property, value))
}

func (p tab) is(expression string) bool {
	p.t.Helper()
	return browser.Eval[bool](p.Page, "Boolean("+expression+")")
}

func (p tab) press(keys string) {
	p.t.Helper()
	p.Do(chromedp.KeyEvent(keys))
}

// enter replaces the text of a box, and presses Enter.
func (p tab) enter(selector, text string) {
	p.t.Helper()
	p.Click(selector)
	p.is("document.activeElement.select()")
	p.press(kb.Backspace + text + kb.Enter)
}

// tabTo presses Tab until an element has the focus.
func (p tab) tabTo(selector string) {
	p.t.Helper()
	for presses := 0; !p.is(fmt.Sprintf("document.activeElement.matches(%q)", selector)); presses++ {
		require.Less(p.t, presses, 60, "Tab never reaches %s", selector)
		p.press(kb.Tab)
	}
}

// fitsEveryWidth checks that in narrow windows the page does not scroll sideways, and that the view and its panel
// each have the window's width. Only the cells of a table may be out of sight, since it scrolls by itself.
func (p tab) fitsEveryWidth(name string) {
	p.t.Helper()
	const misfits = `[...document.querySelectorAll("body *:not(table, table *, option)")].filter((e) => {
		const { left, right, width } = e.getBoundingClientRect(), whole = document.documentElement.clientWidth;
		return width > 0 && (left < 0 || right > whole + 1 || e.matches("main > *") && width < whole - 1);
	}).map((e) => e.id || e.outerHTML.slice(0, 60))`
	p.Screenshot(name)
	for _, width := range []int64{768, 500, 390} {
		p.Do(chromedp.EmulateViewport(width, 900))
		require.Empty(p.t, browser.Eval[[]string](p.Page, misfits), "%s at %d px", name, width)
		p.Screenshot(fmt.Sprint(name, "-", width))
	}
	p.Do(chromedp.EmulateViewport(1440, 900))
}

func useEveryView(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	g.in.Command("say TEXT", "tell every player something", func(_ *replica.Manager, args []string) (string, error) {
		return "said " + strings.Join(args, " "), nil
	})
	// Beacons at two corners put a third, between them, in the middle of the map.
	var middle netid.ID
	g.do(func() {
		Rocks.Spawn(g.m, &Rock{Pos: entity.Vec2{X: -400, Y: -260}})
		Rocks.Spawn(g.m, &Rock{Pos: entity.Vec2{X: 400, Y: 260}})
		middle = Rocks.Spawn(g.m, &Rock{Ore: []string{"gold"}})
	})
	page.open(g.url, "world")
	require.Equal(t, g.url+"#world", browser.Eval[string](page.Page, "location.href"), "the token leaves the address bar")
	page.shows("#legend", "rock")
	eventually(t, func() bool {
		page.Click("#map")
		return browser.Eval[bool](page.Page, "!document.querySelector('#entity').hidden")
	})
	page.shows("#entity", fmt.Sprintf("rock #%v", middle))
	page.shows("#fields", `["gold"]`)

	pilot, _ := g.join("pilot")
	g.bustle(14, 260, 420)
	villain, villainsShip := g.join(hostile)
	page.Until("viewer.options.length === 17 && document.querySelector('#legend').innerText.includes('260')")
	page.Screenshot("world")
	browser.Eval[bool](page.Page, fmt.Sprintf("viewer.value = %q, viewer.dispatchEvent(new Event('change'))", pilot))
	page.shows("#scope", "In scope")
	page.shows("#scope", "Around #")
	page.fitsEveryWidth("world-as-client")

	page.Click("[href='#entities']")
	page.shows("#entity-table", `"pilot"`)
	page.Type("#find input", fmt.Sprintf("%v\r", villainsShip))
	page.shows("#fields", "<img src=x")
	page.shows("#fields .withheld", "Ammo")
	page.fitsEveryWidth("entities-as-client")
	page.Click("#client-close")
	page.shows("#entity-table", "<img src=x")
	page.Screenshot("entities")
	page.Click("#type-choice [data-type='1']")
	page.shows("#entity-table", "Power")
	page.Click("#next")
	page.shows("#entity-note", "Page 2")

	page.Click("[href='#traffic']")
	const droneBytes = "(t => parseFloat(t) * (t.includes('k') ? 1000 : 1))(document.querySelectorAll('#type-cards .total')[1].textContent)"
	page.Until(droneBytes + " > 5000")
	before := browser.Eval[float64](page.Page, droneBytes)
	page.Screenshot("traffic")
	page.Type("#type-cards article:nth-child(2) [name=rate]", "1\r")
	page.shows("#toast", "drone: rate 1,")
	page.Until(fmt.Sprintf("%s < %v", droneBytes, before/2))
	const droneCard = "#type-cards article:nth-child(2) "
	page.shows(droneCard+"[data-figure='Its rate'] .now", "1.00 Hz")
	page.shows(droneCard+"[data-figure='Its rate'] .before", "30.0 Hz")
	page.Until(fmt.Sprintf("(([, before, now]) => before.innerText < 0.1 && now.innerText > 5)(document.querySelector(%q).children)", droneCard+"[data-figure='Error, p99']"))
	g.run("reset drone")
	page.Type(droneCard+"[name=maxtolerance]", "0.5\r")
	page.shows("#toast", "max tolerance 0.5")
	page.Until(droneBytes + " > 5000")
	page.Type("#budget-all input", "1000\r")
	page.Until("/under pressure\\s+[1-9]/.test(pressures.innerText)")
	page.Until(fmt.Sprintf("parseFloat(document.querySelector(%q).innerText) > 20", droneCard+"[data-figure=Coarser] .now"))
	page.fitsEveryWidth("traffic-on-a-budget")

	page.Click("[href='#clients']")
	page.Click(fmt.Sprintf("#client-table [data-peer='%s']", villain))
	page.shows("#client-name", hostile)
	page.enter("#budget input", "2000")
	page.shows("#client-table .chosen", "2.00 kB/s")
	page.fitsEveryWidth("clients")
	page.Type("#reason", "bad name")
	page.Click("#ban")
	page.shows("#ban-clients", hostile)
	page.Type("#ban-time", "f") // forever, since the simulated network's clock is not today's
	page.Click("#ban-confirm")
	g.until(func() bool { return errors.Is(g.ended[hostile], transport.ErrBanned) })
	page.Until("document.querySelector('#client').hidden")
	page.Type("#search", "PILOT")
	page.Until("document.querySelectorAll('#client-table tbody tr').length === 1")
	page.Click("#client-table tbody tr")
	page.shows("#client-name", "pilot")
	page.Click("#kick")
	g.until(func() bool { return errors.Is(g.ended["pilot"], transport.ErrKicked) })

	page.Click("[href='#bans']")
	g.run("ban 2001:db8:1234:5678::1 7d flooding the chat")
	page.shows("#ban-table", "flooding the chat")
	page.shows("#ban-table", "bad name")
	page.fitsEveryWidth("bans")

	page.Click("[href='#console']")
	page.shows("#transcript", "tell every player something")
	page.Type("#line", "types\r")
	page.Type("#line", "say <b>hello</b>\r")
	page.shows("#transcript", "said <b>hello</b>")
	page.Type("#line", "rate ship fast\r")
	page.shows("#transcript", "give a number")
	page.shows("#log", "rate ship fast")
	page.shows("#log", "<img src=x")
	page.fitsEveryWidth("console")

	require.Zero(t, browser.Eval[int](page.Page, "document.querySelectorAll('main img, dialog img, #notices img, #transcript b').length"), "what players write stays text")
	require.Empty(t, browser.Eval[[]string](page.Page, "performance.getEntriesByType('resource').map(r => r.name).filter(n => !n.startsWith(location.href.split('#')[0]))"))
	page.Click("[href='#world']")
	page.shows("#entity-name", "has gone")
}

// openRooms runs the rooms "cave" and "moon" on the real clock, with 71 and 72 rocks.
func openRooms(t *testing.T) *replica.Rooms {
	rooms, err := replica.NewRooms(schema, replica.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { rooms.Close() })
	for i, name := range []string{"cave", "moon"} {
		m, err := rooms.Open(name)
		require.NoError(t, err)
		for range 71 + i {
			Rocks.Spawn(m, &Rock{})
		}
		go func() { _ = m.Run(context.Background(), nil) }() // it ends with Close
	}
	go func() { _ = rooms.Run(context.Background()) }() // likewise
	return rooms
}

func followClosingRooms(t *testing.T, page tab) {
	rooms := openRooms(t)
	page.open(serve(t, inspect.NewForRooms(rooms, inspect.Config{Token: token})), "world")
	page.shows("#legend", "71")
	page.Type("#room", "m")
	page.shows("#legend", "72")
	page.Do(chromedp.Reload())
	page.shows("#legend", "72")
	require.NoError(t, rooms.Get("moon").Close())
	page.shows("#toast", "“moon” has closed")
	page.Until("legend.innerText.includes('71') && room.value === 'cave'")
	page.Click("[href='#bans']")
	page.shows("#bans-tab", "no ban list")
}
