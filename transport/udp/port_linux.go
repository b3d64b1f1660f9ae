package udp

import (
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/group"
)

// openPort returns the best way to serve on a socket.
func openPort(s transport.Socket) (port, error) {
	bound, ok := s.(*socket)
	if !ok {
		return plainPort{s}, nil
	}
	g, err := group.New(bound.conn, growBuffers)
	if err != nil {
		return nil, err
	}
	bound.replacement.Store(new(port(g)))
	return g, nil
}
