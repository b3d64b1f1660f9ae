package udp

import (
	"net/netip"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp/internal/session"
)

// ConnectWith is Connect with a cipher of the test's choosing.
func ConnectWith(cipher session.Cipher, socket transport.Socket, server netip.AddrPort, config DialConfig) transport.Conn {
	return connect(socket, reachable(server), config, cipher, newRace(1))
}

// NewPortableListener is NewListener as it is on systems other than Linux.
func NewPortableListener(socket transport.Socket, config Config) (*Listener, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	return serve(socket, plainPort{socket}, config), nil
}
