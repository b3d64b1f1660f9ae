package transport

// Pinner is an optional interface of a client's [Conn] whose server proves its identity with a public key.
// The connections of package udp implement it. A replica.Client uses it to make sure that it sends the secret
// for resuming a session only to a server that the session has been on. A Conn that wraps another should
// forward the methods.
type Pinner interface {
	// ServerKey returns the public key of the server, or nil if the connection has not accepted one yet.
	ServerKey() []byte

	// Pin restricts a connection that would accept any server to the servers that have one of these keys. If
	// the server has another key, the connection ends with ErrWrongKey before it sends anything more. If
	// keys is empty, it ends with ErrInsecure. Pin returns that error if it is already known.
	//
	// Pin does nothing if the connection was dialled with a pinned key, over loopback, or with
	// AllowInsecure.
	Pin(keys [][]byte) error
}

func (c *hookedConn) ServerKey() []byte {
	if inner, ok := c.Conn.(Pinner); ok {
		return inner.ServerKey()
	}
	return nil
}

func (c *hookedConn) Pin(keys [][]byte) error {
	if inner, ok := c.Conn.(Pinner); ok {
		return inner.Pin(keys)
	}
	return nil
}
