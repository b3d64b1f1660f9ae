//go:build !linux

package udp

import "github.com/reckon/reckon/transport"

// openPort returns the best way to serve on a socket.
func openPort(s transport.Socket) (port, error) { return plainPort{s}, nil }
