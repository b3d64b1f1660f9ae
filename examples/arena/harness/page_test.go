package harness

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/internal/test/browser"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// tab is the arena's page, and the server that it is open on.
type tab struct {
	*browser.Page
	t *testing.T
	s *server
}

// TestThePage shares one browser among its cases. Each begins with the page in play and the lab open.
func TestThePage(t *testing.T) {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	s := served(t, "-bots 0 -npcs 30")
	s.lab.Site.Loopback = false // so that the page is not given the token, as on another machine
	page := browser.Open(t, "about:blank")
	page.Window(1000, 760)
	page.Do(chromedp.Navigate(s.lab.Site.URL + "#token=" + s.lab.Token))
	tab{page, t, s}.untilPlaying()

	for _, c := range []struct {
		name string
		run  func(tab)
	}{
		{"a reload keeps the token and shows the true settings", tab.testSettings},
		{"a shift-click does not fire, and a drag ends with its drone", tab.testPicking},
		{"the keyboard alone works it", tab.testKeyboard},
		{"a phone scrolls the lab, and still shows the game", tab.testPhone},
		{"it prefers WebTransport, tries again, and falls back", tab.testJoining},
	} {
		if !t.Run(c.name, func(t *testing.T) { c.run(tab{page.For(t), t, s}) }) {
			return
		}
	}
}

func (p tab) untilPlaying() {
	p.t.Helper()
	browser.Eval[bool](p.Page, "import('/main.js').then((main) => Boolean(Object.assign(window, main)))")
	p.Until("game.ships.mine && game.npcs.size > 0")
}

// untilServer waits for a condition, which it tests on the server's goroutine.
func (p tab) untilServer(what string, holds func(*replica.Manager) bool) {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		answer := make(chan bool, 1)
		return p.s.Manager.Do(func() { answer <- holds(p.s.Manager) }) == nil && <-answer
	}, time.Minute, 20*time.Millisecond, what)
}

func (p tab) untilDroneRate(hz float64) {
	p.t.Helper()
	p.untilServer(fmt.Sprint("drones at ", hz), func(m *replica.Manager) bool { return game.NPCs.Tuning(m).Rate == hz })
}

// untilOnlyPlayerUses waits for the server to have one player, on a network such as "udp".
func (p tab) untilOnlyPlayerUses(network string) {
	p.t.Helper()
	p.untilServer("one player, over "+network, func(m *replica.Manager) bool {
		for peer := range m.Peers() {
			return m.Stats().Peers == 1 && peer.Addr().Network() == network
		}
		return false
	})
}

// flush returns once the server has handled all that the lab has been asked to change.
func (p tab) flush() {
	p.t.Helper()
	p.Until("lab.changes.doneAt < Infinity")
}

func (p tab) testSettings() {
	p.Until("!rate.disabled")
	p.Type("#rate", kb.Home)
	p.untilDroneRate(0.5)
	p.Do(chromedp.Reload())
	p.untilPlaying()
	require.Equal(p.t, p.s.lab.Site.URL, browser.Eval[string](p.Page, "location.href"))
	p.Shows("rate-value", "0.5 Hz")

	command(p.t, p.s, "tolerance npc 0.33")
	command(p.t, p.s, "budget all 7k")
	p.Shows("tolerance-value", "33 cm")
	p.Shows("budget-value", "7 kB/s")

	p.Click("#reset")
	p.untilServer("a reset", func(m *replica.Manager) bool {
		return game.NPCs.Tuning(m) == entity.Tuning{Tolerance: 0.05, Priority: 1}
	})
	p.Shows("rate-value", "30 Hz")
	p.Shows("budget-value", "no cap")

	// A drag makes more changes than the call's MaxRate allows, and the last must hold.
	browser.Eval[bool](p.Page, `[...Array(200).fill(1), 2].every((step) => ((rate.value = step), rate.dispatchEvent(new Event("input"))))`)
	p.untilDroneRate(2)
	p.Click("#reset")
	p.untilDroneRate(0)
}

func (p tab) testPicking() {
	mouse := func(kind input.DispatchMouseEventType, at browser.Point, more ...chromedp.MouseOption) {
		p.Do(chromedp.MouseEvent(kind, at.X, at.Y, append(more, chromedp.ButtonLeft)...))
	}
	// One drone is kept beside the ship, where a click can find it.
	var drone netid.ID
	p.untilServer("a ship and a drone", func(m *replica.Manager) bool {
		p.s.Frozen = true
		for _, ship := range game.Ships.All(m) {
			for id, npc := range game.NPCs.All(m) {
				drone, npc.Pos = id, ship.Pos.Add(entity.Vec2{X: 4})
				m.Teleport(id)
				return true
			}
		}
		return false
	})
	p.Until(fmt.Sprintf("Math.abs(game.npcs.get(%d)?.Pos.X - game.ships.mine.Pos.X - 4) < 0.1", drone))
	at := browser.Eval[browser.Point](p.Page, fmt.Sprintf("camera.toScreen(game.npcs.get(%d).Pos)", drone))
	shift := chromedp.ButtonModifiers(chromedp.ModifierShift)
	mouse(chromedp.MousePressed, at, shift)
	mouse(chromedp.MouseMoved, browser.Point{X: at.X + 2, Y: at.Y}, shift)
	require.False(p.t, browser.Eval[bool](p.Page, "controls.stick().Fire"))
	mouse(chromedp.MouseReleased, at, shift)
	p.Shows("one-name", fmt.Sprint("drone ", drone))

	p.Until("!rate.disabled")
	slider := p.Centre("#rate")
	mouse(chromedp.MousePressed, slider)
	p.untilServer("the drone is tuned, and then despawned", func(m *replica.Manager) bool {
		if tuning, _ := m.Tuning(drone); tuning.Rate != 5 {
			return false
		}
		m.Despawn(drone)
		p.s.Frozen = false
		return true
	})
	p.Shows("lesson", "has gone")
	slider.X -= 100
	mouse(chromedp.MouseMoved, slider)
	mouse(chromedp.MouseReleased, slider)
	p.flush()
	p.untilDroneRate(0)
	p.Click("#tune-npc")
}

func (p tab) testKeyboard() {
	require.ElementsMatch(p.t, []string{"Latency, each way", "Loss", "Budget", "Rate", "Tolerance"}, p.Names("slider"))
	p.Until("!rate.disabled")
	p.Do(chromedp.Focus(chromedp.CSS("#microphone")))
	var reached []string
	for range 12 {
		p.Do(chromedp.KeyEvent(kb.Tab))
		reached = append(reached, browser.Eval[string](p.Page, "document.activeElement.id || document.activeElement.localName"))
	}
	require.Equal(p.t, strings.Fields("summary show-scope show-zones show-truth latency loss budget tune-npc rate tolerance reset inspector"), reached)

	p.Type("#tune-npc", kb.ArrowLeft) // round to "Pick one", which takes the nearest drone
	p.Shows("one-name", "drone ")
	p.Do(chromedp.KeyEvent(kb.ArrowRight), chromedp.KeyEvent(kb.Escape), chromedp.KeyEvent(" "))
	p.Until("game.ships.mine.Ammo < 20")
}

func (p tab) testPhone() {
	p.Phone(390, 760)
	for _, selector := range []string{"#points", "#ranking .mine", "#help .for-touch", "#transport"} {
		p.InView(selector)
	}
	p.Until("world.clientHeight > 380 && world.getBoundingClientRect().bottom <= document.getElementById('lab').offsetTop + 1")

	const scrolled = "document.getElementById('lab').scrollTop"
	browser.Eval[float64](p.Page, scrolled+" = 0")
	from := p.Centre("#latency")
	p.Swipe(from, browser.Point{X: from.X + 4, Y: from.Y - 100})
	p.Until(scrolled + " > 0")
	require.Equal(p.t, "0 ms", browser.Eval[string](p.Page, "latency.ariaValueText"))
	p.Screenshot("arena-phone")

	// The scrolling may coast for a while.
	for start := time.Now(); browser.Eval[string](p.Page, "latency.ariaValueText") == "0 ms"; {
		require.Less(p.t, time.Since(start), time.Minute, "a sideways drag does not move the slider")
		browser.Eval[float64](p.Page, scrolled+" = 0")
		p.Swipe(from, browser.Point{X: from.X - 100, Y: from.Y})
	}
	p.Window(1000, 760)
}

func (p tab) testJoining() {
	// A machine that is busy enough makes the page fall back, so it has several chances.
	for range 5 {
		if browser.Eval[string](p.Page, "game.client.transport") == "webtransport" {
			break
		}
		p.Do(chromedp.Reload())
		p.untilPlaying()
	}
	p.Shows("transport", "WebTransport")
	p.untilOnlyPlayerUses("udp")

	// From now on WebTransport never opens, as when UDP is blocked, and requests fail until the test says.
	p.Prepare(`
		window.WebTransport = class { ready = new Promise(() => {}); closed = this.ready; close() {} };
		const fetchNow = fetch;
		window.fetch = (...request) => (window.repaired ? fetchNow(...request) : Promise.reject(new TypeError("Failed to fetch")));`)
	p.Do(chromedp.Reload())
	p.Shows("notice", "the server did not answer")
	p.InView("#notice-action")
	p.untilServer("nobody", func(m *replica.Manager) bool { return m.Stats().Peers == 0 })
	browser.Eval[bool](p.Page, "window.repaired = true")
	p.untilPlaying()
	p.Shows("transport", "WebSocket")
	p.untilOnlyPlayerUses("tcp")

	command(p.t, p.s, "kick "+browser.Eval[string](p.Page, "game.client.id")+" for a test")
	p.Shows("notice", "for a test")
	p.Shows("notice-action", "Play again")
}
