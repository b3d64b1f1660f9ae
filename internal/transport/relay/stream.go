package relay

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/pion/stun/v4"
)

const (
	// MaxFrame is the size of the largest STUN message or ChannelData message.
	MaxFrame = 1500

	channelHeader = 4
	stunHeader    = 20

	// streamPatience is how long a TCP connection may stay without an allocation, or block a write.
	streamPatience = 10 * time.Second
)

var errFrame = errors.New("not a STUN or TURN message of at most 1,500 bytes")

func isChannelData(frame []byte) bool { return len(frame) >= channelHeader && frame[0]&0xc0 == 0x40 }

// ReadFrame reads one STUN or ChannelData message from a stream into buf, and returns its length.
// Pion's own reader spins on lengths near 65,536.
func ReadFrame(r io.Reader, buf *[MaxFrame]byte) (int, error) {
	if _, err := io.ReadFull(r, buf[:channelHeader]); err != nil {
		return 0, err
	}
	length := int(binary.BigEndian.Uint16(buf[2:]))
	size := stunHeader + length
	if isChannelData(buf[:]) {
		size = channelHeader + (length+3)&^3
	}
	if buf[0] >= 0x80 || size > MaxFrame {
		return 0, errFrame
	}
	if _, err := io.ReadFull(r, buf[channelHeader:size]); err != nil {
		return 0, err
	}
	return size, nil
}

// streamListener is the TCP listener, without the connections that are over a limit.
type streamListener struct {
	net.Listener
	board *switchboard
}

// Accept fails only once the listener is closed, since pion stops at any error.
func (l *streamListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // out of file descriptors
			continue
		}
		s := &stream{Conn: conn, board: l.board, client: clientAt(conn.RemoteAddr()), reader: bufio.NewReader(conn)}
		_ = conn.SetReadDeadline(time.Now().Add(streamPatience)) // lifted when it has an allocation
		if l.board.addStream(s) {
			return s, nil
		}
		conn.Close()
	}
}

// stream is a client's TCP connection. Each Read returns one whole message.
type stream struct {
	net.Conn
	board  *switchboard
	client client
	reader io.Reader
	frame  [MaxFrame]byte
	once   sync.Once
}

func (s *stream) Read(buf []byte) (int, error) {
	for {
		n, err := ReadFrame(s.reader, &s.frame)
		if err != nil {
			return 0, err
		}
		// Pion would misjudge the length of one that looks like both kinds of message, or like neither.
		frame := s.frame[:n]
		cookie := stun.IsMessage(s.frame[:])
		if isChannelData(frame) != cookie && n > 8 && s.board.admit(s.client, frame) {
			return copy(buf, frame), nil
		}
	}
}

// Write ends the connection if it fails, since part of a message may have gone.
func (s *stream) Write(frame []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(streamPatience)) // fails only if Write will
	n, err := s.Conn.Write(frame)
	if err != nil {
		s.Conn.Close()
	}
	return n, err
}

func (s *stream) Close() error {
	s.once.Do(func() { s.board.removeStream(s) })
	return s.Conn.Close()
}
