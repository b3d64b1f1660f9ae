// Package loss measures what a player sees in Chromium, over WebTransport and over WebSocket, on a link that loses
// IP packets. It has only a test, which runs when asked to: see docs/webtransport.md.
package loss
