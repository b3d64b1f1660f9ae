package batch

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
)

// recorder keeps the contents of each system call.
type recorder struct{ calls [][]string }

func (r *recorder) SendBatch(datagrams []Datagram) {
	var call []string
	for _, d := range datagrams {
		call = append(call, string(d.Data))
	}
	r.calls = append(r.calls, call)
}

func datagram(text string) Datagram { return Datagram{Data: []byte(text)} }

func TestDatagramsWaitForSendAndLeaveInOrder(t *testing.T) {
	var b Batch
	var socket recorder
	first, second := b.Slot(), b.Slot()
	reused := datagram("one")
	require.True(t, first.Add(&socket, reused))
	copy(reused.Data, "two")
	require.True(t, second.Add(&socket, reused))
	require.True(t, first.Add(&socket, datagram("three")))
	require.Empty(t, socket.calls)

	b.Send()
	require.Equal(t, [][]string{{"one", "two", "three"}}, socket.calls)
	require.False(t, first.Add(&socket, datagram("late")), "nobody would send it")
	require.False(t, new(Slot).Add(&socket, datagram("never held")))
	b.Send()
	require.Len(t, socket.calls, 1)
}

func TestAFullBatchOrAnotherSocketSendsEarly(t *testing.T) {
	var b Batch
	var one, other recorder
	slot := b.Slot()
	for range MaxDatagrams + 1 {
		require.True(t, slot.Add(&one, datagram("a")))
	}
	require.True(t, slot.Add(&other, datagram("b")))
	b.Send()
	require.Len(t, one.calls[0], MaxDatagrams)
	require.Equal(t, [][]string{{"a"}}, one.calls[1:])
	require.Equal(t, [][]string{{"b"}}, other.calls)
}

func TestReleaseSendsWhatASlotHas(t *testing.T) {
	var b Batch
	var socket recorder
	leaving, staying := b.Slot(), b.Slot()
	leaving.Add(&socket, datagram("goodbye"))
	leaving.Release()
	require.Equal(t, [][]string{{"goodbye"}}, socket.calls)
	require.False(t, leaving.Add(&socket, datagram("late")))
	require.True(t, staying.Add(&socket, datagram("hello")))
}

type discard struct{}

func (discard) SendBatch([]Datagram) {}

func TestABatchInUseAllocatesNothing(t *testing.T) {
	var b Batch
	d := Datagram{To: netip.MustParseAddrPort("127.0.0.1:1"), Data: make([]byte, 1200)}
	require.Zero(t, testing.AllocsPerRun(10, func() {
		slot := b.Slot()
		for range 3 * MaxDatagrams {
			slot.Add(discard{}, d)
		}
		b.Send()
	}))
}
