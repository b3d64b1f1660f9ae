//go:build !js

package web

import (
	"context"
	"io"

	"github.com/coder/websocket"
)

// librarySocket is a socket of package websocket.
type librarySocket struct{ *websocket.Conn }

func (s librarySocket) ReadPacket(ctx context.Context, use func([]byte)) error {
	kind, r, err := s.Reader(ctx)
	if err != nil {
		return broken(err)
	}
	buf := buffers.Get().(*[maxPacket + 1]byte)
	defer buffers.Put(buf)
	n := 0
	for err == nil && n < len(buf) { // io.ReadFull cannot tell a message's end from a cut socket
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	if err == io.EOF { //nolint:errorlint // as below
		// The library also says EOF for a socket that ends between a frame's header and its payload.
		_, err = r.Read(nil)
		if err == nil {
			err = io.ErrUnexpectedEOF
		}
	}
	switch {
	case n > maxPacket: // which is below the library's own limit, where it would close without our reason
		return errLongPacket
	case err != io.EOF: //nolint:errorlint // a message ends with a bare EOF
		return broken(err)
	case kind != websocket.MessageBinary:
		return errTextPacket
	}
	use(buf[:n])
	return nil
}

func (s librarySocket) WritePacket(ctx context.Context, packet []byte) error {
	if err := s.Write(ctx, websocket.MessageBinary, packet); err != nil {
		return broken(err)
	}
	return nil
}

func (s librarySocket) Abort() { _ = s.CloseNow() }

// broken names the failure of a socket.
func broken(err error) error { return closedWith(int(websocket.CloseStatus(err)), err) }
