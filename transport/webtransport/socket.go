package webtransport

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	wt "github.com/quic-go/webtransport-go"

	"github.com/reckon/reckon/internal/transport/web"
	"github.com/reckon/reckon/transport"
)

// receiveWindow bounds what QUIC holds of a peer's streams, unread. No sender of ours has more than half in flight.
const receiveWindow = 4 << 20

// sessionLimits allows the one stream that the protocol has.
var sessionLimits = wt.Config{MaxIncomingStreams: 1, MaxIncomingUniStreams: -1, MaxIncomingData: receiveWindow}

func quicConfig(timeout time.Duration) *quic.Config {
	return &quic.Config{
		EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true, // as WebTransport needs

		HandshakeIdleTimeout: timeout,
		MaxIdleTimeout:       2 * timeout, // our own comes first, even after a silent Admission.Check
		InitialPacketSize:    1200,        // the least, which passes through tunnels

		MaxIncomingStreams: 4, MaxIncomingUniStreams: 8, // HTTP/3 needs some of its own
		MaxStreamReceiveWindow: receiveWindow, MaxConnectionReceiveWindow: receiveWindow,
	}
}

// socket is a session with its one stream, on which each packet follows its length in two bytes.
type socket struct {
	conn    *quic.Conn
	session *wt.Session
	stream  *wt.Stream
}

// buffers are held only while a packet is read or written, so an idle connection has none.
var buffers = sync.Pool{New: func() any { return new([2 + web.MaxPacket]byte) }}

func (s *socket) ReadPacket(ctx context.Context, use func([]byte)) error {
	defer s.bind(ctx)()
	return readPacket(s.stream, use)
}

func readPacket(r io.Reader, use func([]byte)) error {
	var length [2]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return broken(err)
	}
	size := int(binary.BigEndian.Uint16(length[:]))
	if size == 0 || size > web.MaxPacket {
		return fmt.Errorf("%w: a packet has %d bytes, and the limits are 1 and %d", transport.ErrProtocol, size, web.MaxPacket)
	}
	buf := buffers.Get().(*[2 + web.MaxPacket]byte)
	defer buffers.Put(buf)
	if _, err := io.ReadFull(r, buf[:size]); err != nil {
		return broken(err)
	}
	use(buf[:size])
	return nil
}

func (s *socket) WritePacket(ctx context.Context, packet []byte) error {
	defer s.bind(ctx)()
	buf := buffers.Get().(*[2 + web.MaxPacket]byte)
	defer buffers.Put(buf)
	if _, err := s.stream.Write(append(binary.BigEndian.AppendUint16(buf[:0], uint16(len(packet))), packet...)); err != nil {
		return broken(err)
	}
	return nil
}

// bind aborts the socket if ctx ends before stop is called.
func (s *socket) bind(ctx context.Context) (stop func() bool) {
	if ctx.Done() == nil {
		return func() bool { return true } // which saves an allocation for each packet
	}
	return context.AfterFunc(ctx, s.Abort)
}

func (s *socket) ReadDatagram(ctx context.Context) ([]byte, error) {
	return s.session.ReceiveDatagram(ctx)
}

func (s *socket) WriteDatagram(data []byte) { _ = s.session.SendDatagram(data) }

func (s *socket) RemoteAddr() net.Addr { return s.conn.RemoteAddr() }

func (s *socket) Abort() { hangUp(s.conn) }

func hangUp(conn *quic.Conn) {
	_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // it never fails
}

// broken names the end of a socket that came without a close frame. Only a session that the peer closed with code 0
// was left on purpose. Any other end counts as a timeout, after which a player can resume.
func broken(err error) error {
	if closed, ok := errors.AsType[*wt.SessionError](err); ok && closed.Remote && closed.ErrorCode == 0 {
		return fmt.Errorf("%w: the session was closed", transport.ErrClosed)
	}
	// The library's text may quote the peer.
	return fmt.Errorf("%w: %.200q", transport.ErrTimeout, err.Error())
}
