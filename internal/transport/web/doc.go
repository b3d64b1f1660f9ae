// Package web is the machinery of transport/ws and transport/webtransport. Both run the protocol of
// docs/protocol-ws.md on a reliable Socket, and admit their clients alike. WebTransport adds datagrams, for
// state and unreliable messages: see docs/protocol-webtransport.md.
//
// A session is the protocol alone, with no socket, clock or lock. A conn runs one on a socket. Nothing
// here imports QUIC.
package web
