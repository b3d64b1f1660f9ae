package relay

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"
	"github.com/stretchr/testify/require"
)

func dialTCP(t *testing.T, r *Relay) net.Conn {
	conn := must(net.Dial("tcp", r.Addr().String()))
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	return conn
}

func answers(conn net.Conn) bool {
	_, _ = conn.Write(stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw)
	_, err := ReadFrame(conn, new([MaxFrame]byte))
	return err == nil
}

func TestAMessageWithAHugeLengthEndsItsConnection(t *testing.T) {
	r := open(t, Config{Listen: "127.0.0.1:0"})
	for _, start := range []string{"\x00\x01\xff\xec\x21\x12\xa4\x42", "\x40\x00\xff\xfc"} { // each wraps to 0 in 16 bits
		conn := dialTCP(t, r)
		require.True(t, answers(conn))
		must(conn.Write(append([]byte(start), make([]byte, 20)...)))
		_, err := conn.Read(make([]byte, 1))
		require.Error(t, err)
		require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	}
}

func TestConnectionsAreLimitedAndEndWithTheRelay(t *testing.T) {
	for limit, config := range map[int]Config{allocationsOfSite: {}, 3: {MaxAllocations: 3}} {
		config.Listen = "127.0.0.1:0"
		r := open(t, config)
		var last net.Conn
		for range limit {
			last = dialTCP(t, r)
		}
		require.True(t, answers(last))
		require.False(t, answers(dialTCP(t, r)))
		require.NoError(t, r.Close())
		_, err := last.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}
}

// pipeListener accepts one end of a pipe, which can run on a virtual clock.
type pipeListener struct {
	net.Listener
	conn net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) { return l.conn, nil }

func TestAConnectionLastsOnlyWhileItHasAnAllocation(t *testing.T) {
	for allocates, want := range map[bool]time.Duration{false: streamPatience, true: time.Minute + streamPatience} {
		synctest.Test(t, func(t *testing.T) {
			b, start := newSwitchboard(Config{MaxAllocations: 1}), time.Now()
			end, _ := net.Pipe()
			conn := must((&streamListener{pipeListener{conn: end}, b}).Accept())
			if allocates {
				a, addr, err := b.AllocatePacketConn(turn.AllocateListenerConfig{Network: "udp4", UserID: user{start, "game", 1}.String()})
				require.NoError(t, err)
				b.assign(addr, clientAt(conn.RemoteAddr()))
				time.AfterFunc(time.Minute, func() { a.Close() })
			}
			_, err := conn.Read(make([]byte, MaxFrame))
			require.ErrorIs(t, err, os.ErrDeadlineExceeded)
			require.Equal(t, want, time.Since(start))
			require.NoError(t, conn.Close())
			require.Empty(t, b.streams)
		})
	}
}

// FuzzStream checks that pion, reading what a stream lets through, finds the same messages in it.
func FuzzStream(f *testing.F) {
	request := stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw
	f.Add(append([]byte("\x40\x00\x00\x05hello\x00\x00\x00"), request...))
	f.Add(append([]byte("\x40\x00\x00\x14\x21\x12\xa4\x42aaaabbbbccccdddd"), request...))
	f.Add([]byte("\x00\x01\xff\xec\x21\x12\xa4\x42aaaabbbbcccc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		newStream := func() *stream {
			b := newSwitchboard(Config{MaxAllocations: 1})
			_, addr, _ := b.AllocatePacketConn(turn.AllocateListenerConfig{Network: "udp4", UserID: "1:game-1"})
			b.assign(addr, client{})
			b.byClient[client{}].requests.SetLimit(1e18)
			end, _ := net.Pipe()
			return &stream{Conn: end, board: b, reader: bytes.NewReader(data)}
		}
		ours, theirs := newStream(), turn.NewSTUNConn(newStream())
		want, got := make([]byte, MaxFrame), make([]byte, MaxFrame)
		for {
			n, err := ours.Read(want)
			m, _, theirErr := theirs.ReadFrom(got)
			require.Equal(t, err, theirErr)
			require.Equal(t, want[:n], got[:m])
			if err != nil {
				return
			}
		}
	})
}
