package udp

import "github.com/reckon/reckon/transport"

// NewPortableListener is NewListener as it is on systems other than Linux.
func NewPortableListener(socket transport.Socket, config Config) (*Listener, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	return serve(socket, plainPort{socket}, config), nil
}
