package main

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/internal/test/browser"
)

func TestKeysInABrowserFlyAShipAndFireItsGun(t *testing.T) {
	players, arena, err := startArena()
	require.NoError(t, err)
	t.Cleanup(func() { arena.Manager.Close() })
	elsewhere := httptest.NewServer(players)
	t.Cleanup(elsewhere.Close)
	proxy, err := proxyTo(elsewhere.URL + "/")
	require.NoError(t, err)
	site, err := newSite(proxy)
	require.NoError(t, err)
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)

	await := func(what string, holds func(*game.Ship) bool) {
		require.Eventually(t, func() bool {
			result := make(chan bool)
			return arena.Manager.Do(func() {
				_, ship := game.Ships.First(arena.Manager)
				result <- ship != nil && holds(ship)
			}) == nil && <-result
		}, 2*time.Minute, 20*time.Millisecond, what)
	}
	// WebGL is drawn in software, so a small window saves time.
	page := browser.Open(t, server.URL, chromedp.Flag("enable-unsafe-swiftshader", true))
	page.Do(chromedp.EmulateViewport(640, 400))
	key := "KeyD"
	await("a ship joins", func(s *game.Ship) bool {
		if s.Pos.X > s.Edge/2 {
			key = "KeyA"
		}
		return true
	})
	for _, code := range []string{key, "Space"} {
		browser.Eval[bool](page, "document.querySelector('canvas').dispatchEvent(new KeyboardEvent('keydown', {code: '"+code+"'}))")
	}
	await("it flies", func(s *game.Ship) bool { return s.Vel.X != 0 })
	await("it fires", func(s *game.Ship) bool { return s.Ammo < game.FullAmmo })
	page.Screenshot("ebiten")
}
