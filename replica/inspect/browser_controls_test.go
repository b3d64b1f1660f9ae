package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/inspect"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

func typeBudgets(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	g.join("ann")
	g.join("bob")
	const box = "#budget-all input"
	page.open(g.url, "traffic")
	page.enter(box, "2k")
	page.has(box, "value", "2000")
	for text, problem := range map[string]string{"abc": `"abc" is not a budget`, "": `"" is not a budget`, "2,5": "without a comma", "25": "too small"} {
		page.enter(box, text)
		page.shows("#budget-all .problem", problem)
		page.has(box, "value", text)
	}
	page.Screenshot("budget-refused")
	require.Regexp(t, `2000 .*"ann"\n.* 2000 .*"bob"`, g.run("clients"))
	page.press(kb.Escape)
	page.has(box, "value", "2000")

	g.run("budget ann 5000")
	page.has(box, "placeholder", "they differ")
	page.has(box, "value", "")
	page.Click("#budget-all button")
	page.has(box, "placeholder", "no cap")
}

func undoSettings(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	g.join("ann")
	const rate, priority = "#entity-tuning [name=rate]", "#entity-tuning [name=priority]"
	page.open(g.url, "entities")
	page.Click("#entity-table tbody tr")
	page.has(rate, "placeholder", "20")
	require.False(t, page.is("document.querySelector('#entity .badge:not(:empty)')"))
	page.enter(rate, "5")
	page.enter(priority, "3")
	page.shows("#toast", "rate 5, tolerance 0.05, priority 3")
	page.shows("#entity label:has([name=priority])", "its own")
	page.Screenshot("own-settings")

	g.run("rate ship 10")
	page.enter(rate, "")
	page.shows("#toast", "rate 10, tolerance 0.05, priority 3")
	page.Click("#entity-tuning form:has([name=priority]) button")
	page.shows("#toast", "rate 10, tolerance 0.05, priority 1")
	page.Until("!document.querySelector('#entity .badge:not(:empty)')")
	page.has(rate, "placeholder", "10")

	page.Click("[href='#traffic']")
	page.shows("#type-cards label", "changed")
	page.enter("#type-cards [name=rate]", "")
	page.shows("#toast", "ship: rate 20,")
}

func banASharedAddress(t *testing.T, page tab) {
	rooms, bans := openRooms(t), new(transport.Bans)
	listener := must(udp.Listen("127.0.0.1:0", udp.Config{Admission: transport.Admission{
		Bans:  bans,
		Check: func(_ context.Context, name []byte, _ net.Addr) (string, error) { return string(name), nil },
	}}))
	rooms.Serve(listener)
	ended := make(chan error, 2)
	for name, room := range map[string]string{"ann": "cave", "bob": "moon"} {
		conn := must(udp.Dial(t.Context(), listener.Addr().String(), udp.DialConfig{Credential: []byte(name), AllowInsecure: true}))
		c := replica.NewClient(conn, schema, replica.ClientConfig{Room: room})
		require.NoError(t, c.Wait(t.Context()))
		go func() {
			var err error
			for ; err == nil; time.Sleep(dt) { // it ends when the rooms close, if not before
				err = c.Update(time.Now())
			}
			ended <- err
		}()
	}
	page.open(serve(t, inspect.NewForRooms(rooms, inspect.Config{Token: token, Bans: bans})), "clients")
	page.Click("#client-table tbody tr")
	page.Click("#ban")
	page.shows("dialog", "Ban 127.0.0.1?")
	page.shows("dialog", "disconnects 2 clients")
	page.shows("#ban-clients", "bob, in moon")
	page.fitsEveryWidth("ban-question")
	page.Click("#ban-cancel")
	require.Empty(t, prefixes(bans))
	page.Click("#ban")
	page.Click("#ban-confirm")
	page.shows("#toast", "banned 127.0.0.1")
	require.ErrorIs(t, <-ended, transport.ErrBanned)
	require.ErrorIs(t, <-ended, transport.ErrBanned)
}

func liftABanTwice(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	g.run("ban 192.0.2.1 forever")
	page.open(g.url, "bans")
	page.enter("#ban-address", "192.0.2")
	page.shows("#toast", "an address such as")
	page.enter("#ban-address", "192.0.2.2")
	page.shows("dialog", "No client is connected from there")
	page.Click("#ban-confirm")
	page.shows("#ban-table", "192.0.2.2")

	page.Click("#ban-table button")
	page.shows("#ban-table button", "Lifted")
	page.Click("#ban-table button")
	page.Click("#ban-address") // the pointer leaves, and then the row does
	page.Until("!document.querySelector('#ban-table').innerText.includes('192.0.2.1')")
	require.Equal(t, []string{"192.0.2.2/32"}, prefixes(&g.bans))
}

func freezeTheGame(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	page.open(g.url, "world")
	var frozen sync.Mutex
	frozen.Lock()
	thaw := sync.OnceFunc(frozen.Unlock)
	defer thaw()
	require.NoError(t, g.m.Do(frozen.Lock))
	page.shows("#status", "Frozen")
	page.shows("#problem", "paused, stuck or overloaded")
	page.Screenshot("frozen")
	thaw()
	page.shows("#status", "Live")
	page.has("#problem", "textContent", "")
}

func failRequests(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	var handler atomic.Pointer[http.HandlerFunc]
	handler.Store(new(http.HandlerFunc(g.in.ServeHTTP)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*handler.Load())(w, r) }))
	t.Cleanup(server.Close)
	page.Tolerate("status of 401", "status of 502", "ERR_EMPTY_RESPONSE")
	page.open(server.URL+"/", "bans")
	for advice, fail := range map[string]http.HandlerFunc{
		"Open its link again":      inspect.New(g.m, inspect.Config{}).ServeHTTP, // as after a restart with a new token
		"any proxy in front of it": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"Check that it is running": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		handler.Store(&fail)
		page.shows("#problem", advice)
		page.shows("#status", "Not live")
	}
	handler.Store(new(http.HandlerFunc(g.in.ServeHTTP)))
	page.shows("#status", "Live")
}

func useTheKeyboard(t *testing.T, page tab) {
	g := newGame(t, inspect.Config{})
	g.join("ann")
	bob, _ := g.join("bob")
	var east netid.ID
	g.do(func() {
		Rocks.Spawn(g.m, &Rock{Pos: entity.Vec2{X: -50}})
		east = Rocks.Spawn(g.m, &Rock{Pos: entity.Vec2{X: 50}})
	})
	visit := func(view string) {
		page.tabTo("[href='#" + view + "']")
		page.press(kb.Enter)
	}
	page.open(g.url, "world")
	page.tabTo("#map")
	page.Until("viewer.options.length === 3")
	eventually(t, func() bool {
		page.press(kb.Enter)
		return page.is("!entity.hidden")
	})
	page.press(strings.Repeat(kb.ArrowRight, 10) + kb.Enter)
	page.shows("#entity-name", fmt.Sprintf("rock #%v", east))
	page.Screenshot("keyboard-map")

	page.tabTo("#viewer")
	page.press(kb.ArrowDown + kb.ArrowDown)
	page.shows("#client-name", "bob")
	visit("entities")
	page.tabTo("#type-choice [data-type='2']")
	page.press(kb.Enter)
	page.shows("#entity-table", "Ore")
	page.tabTo("#entity-table button")
	page.press(kb.End + kb.ArrowUp + kb.Enter)
	page.shows("#entity-name", fmt.Sprintf("rock #%v", east-1))
	page.Screenshot("keyboard-rows")

	page.Do(chromedp.Reload())
	page.shows("#entity-table .chosen", fmt.Sprintf("#%v", east-1))
	page.has("#viewer", "value", bob)

	visit("clients")
	page.tabTo("[data-order=rtt] button")
	page.press(kb.Enter)
	page.has("[data-order=rtt]", "ariaSort", "descending")
	page.tabTo("[data-order=''] button")
	page.press(kb.Enter)
	page.has("[data-order=rtt]", "ariaSort", "null")
	page.tabTo("#client-table tbody button")
	page.press(kb.Home + kb.Enter)
	page.shows("#client-name", "ann")
	page.tabTo("#kick")
	page.press(kb.Enter)
	g.until(func() bool { return errors.Is(g.ended["ann"], transport.ErrKicked) })
}
