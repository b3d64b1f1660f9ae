package web

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

var (
	epoch      = time.Unix(1e9, 0)
	testLimits = limits{timeout: DefaultTimeout, maxMessage: 3000}
)

func FuzzHandshake(f *testing.F) {
	f.Add(helloPacket([]byte("sesame")))
	f.Add(appendPong(nil, frameWelcome, epoch, time.Millisecond))
	f.Add(appendClose(nil, transport.ErrFull))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if credential, err := parseHello(packet); err == nil {
			require.Equal(t, packet, helloPacket(credential))
		}
		s := newSession(testLimits, true, epoch)
		s.welcome(epoch.Add(time.Second), epoch, packet)
		require.Len(t, s.events, 1)
		require.Equal(t, s.open, s.events[0].Kind == transport.Connected)
	})
}

// FuzzSession feeds packets, split at a marker, to an end that has traffic of its own under way.
func FuzzSession(f *testing.F) {
	marker := []byte{0xfe, 0xfe}
	f.Add(true, []byte("\x06\x00\x09\x00\x00\x00\x01\x00\x00\x00\x00\x00\x04\x00\x00\xfe\xfe\x07\x00\x05\x00\x00\x00\x02x"))
	f.Add(false, []byte("\x09\x00\x03\x21\x01a\xfe\xfe\x08\x00\x03\x21\x01b\x03\x00\x02\x03x"))
	f.Add(true, appendPong(nil, framePong, epoch, 0))
	f.Fuzz(func(t *testing.T, client bool, input []byte) {
		now := epoch
		s := newSession(testLimits, client, now)
		s.start(now)
		var last time.Time
		for packet := range bytes.SplitSeq(input, marker) {
			_, _ = s.sendState(now, make([]byte, 700))
			_ = s.send(now, make([]byte, 900), transport.Delivery{})
			for out := s.nextPacket(now, nil); len(out) > 0; out = s.nextPacket(now, nil) {
				require.LessOrEqual(t, len(out), maxPacket)
			}
			now = now.Add(70 * time.Millisecond)
			s.receive(now, packet)
			require.GreaterOrEqual(t, min(s.inFlight, s.partBytes, s.window.used[0], s.window.used[1], s.allowance(now)), 0)
			require.False(t, s.clock.At(s.since(now)).Before(last))
			last = s.clock.At(s.since(now))
		}
		s.end(now, transport.ErrClosed)
		var notices uint64
		for i, e := range s.events {
			require.Equal(t, i == len(s.events)-1, e.Kind == transport.Closed)
			require.LessOrEqual(t, len(e.Data), testLimits.maxMessage)
			if e.Kind == transport.Delivered || e.Kind == transport.Lost {
				notices++
				require.Equal(t, notices, e.Seq)
			}
		}
		require.Equal(t, s.seq, notices)
	})
}
