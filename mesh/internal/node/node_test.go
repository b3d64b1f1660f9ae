package node

import (
	"context"
	"crypto/ed25519"
	"encoding/binary"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
)

// The members of a rig's game.
const (
	firstHost = iota + 1
	successor
	stranger
	subject
)

// rig is one real member, and the other ends of its links.
type rig struct {
	*Node
	net   *netsim.Network
	keys  map[uint32]Keys
	links map[uint32]transport.Conn
}

func (*rig) Add(uint32) error                  { return nil }
func (*rig) Direct(uint32) bool                { return true }
func (*rig) Remove(uint32)                     {}
func (*rig) HandleSignal(uint32, []byte) error { return nil }

func (r *rig) Listen() (transport.Socket, error) { return r.net.Socket(netsim.Conditions{}), nil }

func (*rig) Dial(uint32) (transport.Socket, netip.AddrPort, error) {
	return nil, netip.AddrPort{}, ErrNotMember
}

func newRig(t testing.TB) *rig {
	r := &rig{net: netsim.New(1), keys: map[uint32]Keys{}, links: map[uint32]transport.Conn{}}
	config := Config{
		Network: r, MaxUndo: time.Second, Logger: slog.New(slog.DiscardHandler),
		Call: func(rendezvous.Request, func(rendezvous.Reply)) {}, Run: func(*Room) {},
	}
	var reply rendezvous.Reply
	for id := uint32(firstHost); id <= subject; id++ {
		r.keys[id] = NewKeys()
		request := config.Introduction(r.keys[id], "")
		request.Op, request.Settings.MaxMembers = rendezvous.Join, rendezvous.MaxMembers
		if id == firstHost {
			request.Op = rendezvous.Create
		}
		_, reply = rendezvous.Apply(r.net.Now(), "", reply.Game, request)
	}
	reply.Game.Lineup.Successors = []uint32{successor}
	var err error
	r.Node, err = New(r.net.Now(), config, r.keys[subject], reply)
	require.NoError(t, err)
	for _, m := range r.members {
		listener := pipe.NewListener()
		r.links[m.ID] = listener.Dial(pipe.Link{Now: r.net.Now})
		m.link, _ = listener.Accept()
	}
	r.step()
	return r
}

func (r *rig) step() {
	r.net.Advance(10 * time.Millisecond)
	r.Step(r.net.Now())
}

func encode(t testing.TB, msg message) []byte {
	data, err := msgpack.Marshal(msg)
	require.NoError(t, err)
	return data
}

func (r *rig) say(from uint32, data []byte, how transport.Delivery) {
	_ = r.links[from].Send(data, how) // The member may have closed the link.
	r.links[from].Flush(r.net.Now())
	r.step()
}

func nextTerm(host uint32) rendezvous.Lineup {
	return rendezvous.Lineup{Term: rendezvous.Term{Grant: 2}, Host: host}
}

// samples returns one message of each kind, with which a member would take or end the game.
func samples(t testing.TB, from uint32) (all [][]byte) {
	first := rendezvous.Term{Grant: 1}
	d, err := compress(&snapshot{position{Term: first}, []byte("a checkpoint")}, nil)
	require.NoError(t, err)
	for _, msg := range []message{
		{Heartbeat: &heartbeat{Number: 1, Lineup: nextTerm(from)}}, {Heartbeat: &heartbeat{Number: 1, Lineup: rendezvous.Lineup{Term: first, Version: 9, Host: from}}},
		{Ack: &ack{Term: first, Heartbeat: 1}}, {Checkpoint: d}, {Holds: &position{Term: first}}, {Signal: []byte{1}},
		{Handover: &handover{Lineup: rendezvous.Lineup{Term: rendezvous.Term{Grant: 1, Handovers: 1}, Host: subject}}},
		{Kick: &kickNotice{"go"}}, {Farewell: &farewell{Term: first, End: true}},
	} {
		all = append(all, encode(t, msg))
	}
	return all
}

func TestANewHostRemovesThoseWhomTheLastOneKicked(t *testing.T) {
	r := newRig(t)
	r.say(firstHost, samples(t, firstHost)[3], inOrder)
	lineup := rendezvous.Lineup{Term: rendezvous.Term{Grant: 1, Handovers: 1}, Host: subject}
	r.say(firstHost, encode(t, message{Handover: &handover{Lineup: lineup, Kicked: []uint32{stranger, subject, 99}}}), inOrder)
	require.NotNil(t, r.host)
	require.ErrorIs(t, r.member(stranger).reason, transport.ErrKicked)
	require.False(t, r.member(successor).gone())
}

// FuzzMessages has members say anything. One that the game does not trust must change nothing but its own link.
func FuzzMessages(f *testing.F) {
	for _, from := range []uint32{firstHost, stranger} {
		all := samples(f, from)
		for _, data := range all {
			f.Add(from == firstHost, all[3], data)
		}
	}
	f.Fuzz(func(t *testing.T, fromHost bool, first, second []byte) {
		r, from := newRig(t), uint32(stranger)
		if fromHost {
			from = firstHost
		}
		before := r.Status().Lineup
		r.say(from, first, inOrder)
		r.say(from, second, inOrder)
		r.links[from].Close(nil)
		r.step()
		if !fromHost {
			require.Equal(t, before, r.Status().Lineup)
			require.NoError(t, r.Status().Err)
			require.Nil(t, r.follower.checkpoint)
		}
	})
}

func TestASuccessorIsBelievedToBeTheNextHost(t *testing.T) {
	r := newRig(t)
	r.say(successor, samples(t, successor)[0], atOnce)
	require.Equal(t, nextTerm(successor), r.Status().Lineup)
	r.say(firstHost, samples(t, firstHost)[1], atOnce)
	require.Equal(t, nextTerm(successor), r.Status().Lineup)
}

func TestOnlyAMemberCanDialAndOnlyTheListenerThatItMeant(t *testing.T) {
	r := newRig(t)
	try := func(claimed, signer, listener uint32) error {
		header := binary.BigEndian.AppendUint32([]byte{forLink}, claimed)
		signature := ed25519.Sign(r.keys[signer].Dial, signedPart(header, rendezvous.Key(r.keys[listener].Listen.Public())))
		_, err := r.admit(context.Background(), append(header, signature...), nil)
		return err
	}
	require.NoError(t, try(stranger, stranger, subject))
	require.ErrorIs(t, try(firstHost, stranger, subject), transport.ErrDenied)
	require.ErrorIs(t, try(firstHost, firstHost, stranger), transport.ErrDenied)
	require.ErrorIs(t, try(99, stranger, subject), transport.ErrDenied)
	_, err := r.admit(context.Background(), nil, nil)
	require.ErrorIs(t, err, transport.ErrDenied)
}

func TestMessagesThatTheGameHasNotTakenWaitAtTheirSender(t *testing.T) {
	const size, count = 1 << 20, 20
	r := newRig(t)
	for range count {
		r.say(stranger, make([]byte, size), transport.Delivery{})
	}
	require.Less(t, r.member(stranger).unread, maxUnread+size)
	taken := 0
	for e, ok := r.Receive(); ok; e, ok = r.Receive() {
		taken += len(e.Data)
		r.step()
	}
	require.Equal(t, size*count, taken)
}

func TestMembersThatHaveGoneLeaveOnlySoMuchBehind(t *testing.T) {
	r := newRig(t)
	for range r.members {
		e, _ := r.Receive()
		require.Equal(t, Joined, e.Kind)
	}
	megabyte := make([]byte, 1<<20)
	for _, m := range r.members {
		for range maxUnreadInAll>>20/2 - 1 {
			r.emit(Event{Kind: Message, Member: m.Member, Data: megabyte})
		}
	}
	r.game.Members = slices.Delete(r.game.Members, 1, 3) // the successor and the stranger
	r.updateRoster()
	r.net.Advance(dropAfter)
	r.step()

	var lefts []error
	messages := map[uint32]int{}
	for e, ok := r.Receive(); ok; e, ok = r.Receive() {
		messages[e.Member.ID] += len(e.Data) >> 20
		if e.Kind == Left {
			lefts = append(lefts, e.Err)
		}
	}
	require.Equal(t, map[uint32]int{firstHost: 31, successor: 0, stranger: 31}, messages)
	require.Len(t, lefts, 2)
	require.ErrorIs(t, lefts[0], transport.ErrQueueFull)
	require.Zero(t, r.unread)
}

func TestACheckpointOverTheLimitIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many megabytes")
	}
	for size, fits := range map[int]bool{maxCheckpoint: true, maxCheckpoint + 1: false} {
		d, err := compress(&snapshot{data: make([]byte, size)}, nil)
		require.NoError(t, err)
		data, err := d.decompress(nil)
		require.Equal(t, fits, err == nil && len(data) == size, "%d: %v", size, err)
	}
}
