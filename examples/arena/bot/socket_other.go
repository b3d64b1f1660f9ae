//go:build !linux

package bot

import (
	"net/netip"

	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/transport"
)

// Connect starts to connect one of a Fleet's bots to a server.
func Connect(server netip.AddrPort) (transport.Conn, error) { return link.Link{}.Connect(server, 0) }
