package session

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

// rawMessage sends a message of any size in pieces, whatever the window and the limits say.
func (d *sessionPair) rawMessage(first piece, size int) {
	first.count = (size + pieceSize - 1) / pieceSize
	for p := first; p.index < p.count; p.index++ {
		p.data = make([]byte, min(pieceSize, size-p.index*pieceSize))
		d.client.raw(pieces(p))
		d.carry()
	}
}

// newKeyedPair is a server that has yet to get a credential.
func newKeyedPair() *sessionPair {
	d := newJoiningPair(AESGCM)
	d.server.inbox = inbox{maxMessage: d.server.inbox.maxMessage, maxCost: d.server.inbox.maxCost, deliver: d.server.deliver}
	d.server.Credential()
	return d
}

func TestAPeerMayReachEachLimitAndNotPassIt(t *testing.T) {
	for _, c := range []struct {
		name  string
		start func() *sessionPair
		most  int
		send  func(d *sessionPair, n int) (taken int)
		says  string
	}{
		{"message", newPair, testMaxMessage, func(d *sessionPair, n int) int {
			d.rawMessage(piece{}, n)
			return len(drain(d.server)[0].Data)
		}, "a message is over the limit of 65536 bytes"},
		{"credential", newKeyedPair, 8192, func(d *sessionPair, n int) int {
			d.rawMessage(piece{lane: controlLane, level: controlLevel}, n)
			credential, _ := d.server.Credential()
			return len(credential)
		}, "over the limit of 8192 bytes"},
		{"state", newPair, 1120, func(d *sessionPair, n int) int {
			d.client.raw(append([]byte{flagState}, make([]byte, n)...))
			d.carry()
			return len(drain(d.server)[0].Data)
		}, "malformed packet"},
		{"early messages", newPair, testMaxMessage + 4<<20, func(d *sessionPair, n int) (taken int) {
			const each = 1024
			for seq := range int64(n / each) {
				size := each - 128
				if seq == 0 {
					size += n % each
				}
				d.rawMessage(piece{seq: 1 + seq}, size)
			}
			d.rawMessage(piece{}, 1)
			for _, e := range drain(d.server)[1:] {
				taken += len(e.Data) + 128
			}
			return taken
		}, "early messages are over the limit of 4259840 bytes"},
	} {
		d := c.start()
		require.Equal(t, c.most, c.send(d, c.most), c.name)
		require.NoError(t, d.server.Err(), c.name)

		d = c.start()
		require.Zero(t, c.send(d, c.most+1), c.name)
		require.ErrorIs(t, d.client.Err(), transport.ErrProtocol, c.name)
		require.ErrorContains(t, d.client.Err(), c.says, c.name)
	}
}

func TestAnAnnouncedMessageCostsOnlyWhatHasArrived(t *testing.T) {
	const largest = 256 << 20
	for count, fits := range map[int]bool{largest / pieceSize: true, maxPieces: false} {
		d := newPair()
		d.server.inbox.maxMessage = largest
		d.client.raw(pieces(piece{count: count, data: make([]byte, pieceSize)}))
		d.carry()
		require.Equal(t, fits, d.server.Err() == nil)
		require.LessOrEqual(t, d.server.inbox.cost, pieceSize+messageCost)
	}
}

func TestPacketsAreRefusedWhileAMebibyteIsUnread(t *testing.T) {
	d := newPair()
	for seq := range int64(1025) {
		d.rawMessage(piece{seq: seq}, 1024-64)
	}
	require.Len(t, drain(d.server), 1024)
	require.EqualValues(t, 1, d.server.Stats().Rejected)

	d.rawMessage(piece{seq: 1024}, 1024-64)
	require.Len(t, drain(d.server), 1, "it is taken when sent again")
}

func TestAnUnreliableMessageWaitsTwoSecondsToLeave(t *testing.T) {
	for wait, want := range map[time.Duration]int{2*time.Second - time.Millisecond: 1, 2*time.Second + time.Millisecond: 0} {
		d := newPair()
		require.NoError(t, d.server.Send(d.now, []byte("news"), transport.Delivery{Mode: transport.Unreliable}))
		d.step(wait)
		require.Len(t, drain(d.client), want, wait)
	}
}

func TestADatagramThatIsTooLongOrTooLateIsDropped(t *testing.T) {
	for c := range Ciphers {
		s, o := newSealer(c, [32]byte{1}), newOpener(c, [32]byte{1})
		opens := func(number int64, size int) bool {
			_, _, ok := o.open(bytes.Clone(s.seal(make([]byte, size-c.tagSize(), size), numberSize, number)), numberSize)
			return ok
		}
		require.False(t, opens(3000, 1201))
		require.False(t, opens(3000, numberSize+c.tagSize()), "it has no flags")
		require.True(t, opens(3000, 1200))
		require.False(t, opens(3000-2048, 100))
		require.True(t, opens(3000-2047, 100))
	}
}
