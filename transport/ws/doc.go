// Package ws carries Reckon over WebSocket, for browsers and for networks that block UDP.
//
// It encrypts nothing itself: serve it over TLS (wss), whose certificate stands in for a pinned key.
// TCP loses nothing, so every message arrives whatever its mode. State never queues: while the
// link or the reader is behind, Allowance is zero, and a packet sent in spite of that is Lost.
//
// Under GOOS=js a client uses the browser's own WebSocket, and nothing can listen: see docs/wasm.md.
//
// The wire format and the limits are in docs/protocol-ws.md.
package ws
