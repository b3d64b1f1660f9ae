package session

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reckon/reckon/transport"
)

const testMaxMessage = 64 << 10

var (
	clientAddr = netip.MustParseAddrPort("10.0.0.2:2")
	serverAddr = netip.MustParseAddrPort("10.0.0.1:1")
)

// sessionPair is two sessions whose datagrams wait until a test carries them across.
type sessionPair struct {
	now            time.Time
	server, client *Session
	up, down       [][]byte
}

func newJoiningPair(c Cipher) *sessionPair {
	d := &sessionPair{now: time.Unix(1e9, 0)}
	config := Config{Timeout: 10 * time.Second, MaxMessage: testMaxMessage}
	config.Remote, config.Send = clientAddr, func(_ netip.AddrPort, b []byte) { d.down = append(d.down, bytes.Clone(b)) }
	d.server = New(d.now, config)
	config.Client = true
	config.Remote, config.Send = serverAddr, func(_ netip.AddrPort, b []byte) { d.up = append(d.up, bytes.Clone(b)) }
	d.client = New(d.now, config)
	d.server.Start(d.now, 7, Keys{Cipher: c, Send: [32]byte{1}, Receive: [32]byte{2}})
	d.client.Start(d.now, 7, Keys{Cipher: c, Send: [32]byte{2}, Receive: [32]byte{1}})
	d.client.Join(d.now, testMaxMessage, nil)
	d.carry()
	return d
}

func newPair() *sessionPair { return newPairWith(AESGCM) }

func newPairWith(c Cipher) *sessionPair {
	d := newJoiningPair(c)
	d.server.Admit(d.now)
	d.step(100 * time.Millisecond)
	d.step(100 * time.Millisecond)
	drain(d.server)
	drain(d.client)
	return d
}

func (d *sessionPair) carry() {
	for len(d.up)+len(d.down) > 0 {
		up, down := d.up, d.down
		d.up, d.down = nil, nil
		for _, b := range up {
			d.server.Handle(d.now, d.now, clientAddr, b)
		}
		for _, b := range down {
			d.client.Handle(d.now, d.now, serverAddr, b)
		}
	}
}

func (d *sessionPair) step(by time.Duration) {
	d.now = d.now.Add(by)
	d.server.Wake(d.now)
	d.client.Wake(d.now)
	d.carry()
}

// raw seals any plaintext, as a peer that holds the keys and keeps no rule would.
func (s *Session) raw(plain []byte) {
	if len(plain) == 0 || len(plain) > MaxDatagram-s.overhead()+1 {
		return
	}
	o := s.begin()
	o.flags, o.buf = plain[0], append(o.buf, plain[1:]...)
	s.finish(&o, s.remote)
}

func pieces(all ...piece) []byte {
	b := []byte{flagPieces}
	for _, p := range all {
		b = append(p.appendHead(b), p.data...)
	}
	return b
}

func drain(s *Session) (events []transport.Event) {
	for e, ok := s.Receive(); ok; e, ok = s.Receive() {
		e.Data = bytes.Clone(e.Data)
		events = append(events, e)
	}
	return events
}

func TestWireFormatIsStable(t *testing.T) {
	d := newPair()
	require.NoError(t, d.server.Send(d.now, []byte("hi"), transport.Delivery{Channel: 3}))
	_, err := d.server.SendState(d.now, []byte("state"))
	require.NoError(t, err)
	plain, _, ok := d.client.opener.open(d.down[0], numberSize)
	require.True(t, ok)
	require.Equal(t, "66"+"00030003"+"a01f"+"03"+"12"+"000000"+"6869"+"ff"+"7374617465", hex.EncodeToString(plain))

	// These were worked out from the specification, with another library's ciphers.
	for c, want := range [Ciphers][2]string{
		AESGCM:     {"0001a11260261ff2dc7830b1b5ed11", "0001d9d591511bdf117a4fea05ff62"},
		ChaChaPoly: {"00011e48278016a22a3250d22bf3fd7faedd14", "000155db7fb1bb3a35a4b297f16351d5020767"},
	} {
		s := newSealer(Cipher(c), [32]byte{1})
		for i, number := range []int64{1, packetsPerKey + 1} {
			require.Equal(t, want[i], hex.EncodeToString(s.seal(append(make([]byte, numberSize, 64), flagPing), numberSize, number)))
		}
	}
}

func TestKeysRotateAndOldOnesAreForgotten(t *testing.T) {
	for c := range Ciphers {
		t.Run(c.String(), func(t *testing.T) { testKeysRotate(t, c) })
	}
}

func testKeysRotate(t *testing.T, c Cipher) {
	s, o := newSealer(c, [32]byte{1}), newOpener(c, [32]byte{1})
	seal := func(number int64) []byte { return s.seal(make([]byte, numberSize+1, 64), numberSize, number) }
	opens := func(datagram []byte) bool {
		_, _, ok := o.open(bytes.Clone(datagram), numberSize)
		return ok
	}
	first := seal(1)
	require.True(t, opens(first))
	require.True(t, opens(seal(maxUnanswered)))
	late, tooLate := seal(packetsPerKey-1), seal(packetsPerKey-2)
	require.True(t, opens(seal(packetsPerKey)))
	require.False(t, opens(first), "its low bits name a packet that is yet to come")
	require.True(t, opens(late))
	require.False(t, opens(late))
	require.True(t, opens(seal(packetsPerKey+replayWindow)))
	require.Nil(t, o.previous)
	require.False(t, opens(tooLate))
}

func TestAnAckNeverLiesAndLeavesNothingOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a acks
		arrived := map[int64]bool{}
		gaps := rapid.SliceOfN(rapid.SampledFrom([]int64{1, 1, 1, 1, 1, 1, 2, 3, 40, 900}), 1, 100).Draw(t, "gaps")
		var top int64
		for _, gap := range gaps {
			top += gap
			arrived[top] = true
			a.take(0, top, 1, never)
		}
		a.confirmed = rapid.Int64Range(0, top).Draw(t, "told")
		b, form := a.append([]byte{0}, 0)
		b[0] = form
		p, ok := parsePacket(b)
		require.True(t, ok)
		require.GreaterOrEqual(t, int64(p.ack.depth()), min(top-a.confirmed-1, replayWindow-1))
		for back := range min(p.ack.depth()+1, replayWindow) {
			if arrived[top-int64(back)] != p.ack.has(back) {
				t.Fatalf("wrong about the packet %d before the largest", back)
			}
		}
	})
}

func TestModesHoldAcrossTheWrapOfMessageNumbers(t *testing.T) {
	for mode := range transport.UnreliableSequenced + 1 {
		d, how := newPair(), transport.Delivery{Mode: mode}
		// A first message opens the congestion window, so that all six can be in flight together.
		require.NoError(t, d.server.Send(d.now, make([]byte, 8*pieceSize), transport.Delivery{Channel: 1}))
		for range 5 {
			d.step(100 * time.Millisecond)
		}
		require.Len(t, drain(d.client), 1)
		d.server.outbox.lane(laneOf(how)).next = 1<<seqBits - 3
		if mode != transport.Unreliable {
			d.client.inbox.lane(laneOf(how)).next = 1<<seqBits - 3
		}
		for i := range 6 {
			require.NoError(t, d.server.Send(d.now, bytes.Repeat([]byte{byte(i)}, 1+i%2*(2*pieceSize-1)), how))
			d.now = d.now.Add(10 * time.Millisecond)
			d.server.Flush(d.now)
			d.server.Flush(d.now.Add(5 * time.Millisecond)) // pacing may hold the second piece
		}
		require.Equal(t, 9, len(d.down))
		// The first message after the wrap overtakes the last one before it.
		d.down[3], d.down[4], d.down[5] = d.down[4], d.down[5], d.down[3]
		d.carry()
		var got []byte
		for _, e := range drain(d.client) {
			got = append(got, e.Data[0])
		}
		want := []byte{0, 1, 3, 2, 4, 5}
		if mode == transport.ReliableOrdered {
			want = []byte{0, 1, 2, 3, 4, 5}
		} else if laneOf(how).sequenced() {
			want = []byte{0, 1, 3, 4, 5}
		}
		require.Equal(t, want, got, mode)
		require.Zero(t, d.client.inbox.cost)
	}
}

func TestAPeerThatBreaksALimitIsClosed(t *testing.T) {
	full := make([]byte, pieceSize)
	for want, packet := range map[string]func(i int) []byte{
		"malformed":    func(int) []byte { return []byte{flagPieces, 0} },
		"a message is": func(int) []byte { return pieces(piece{count: 1000, data: full}) },
		"disagree":     func(i int) []byte { return pieces(piece{count: 2 + i, data: full}) },
		"second control": func(int) []byte {
			return pieces(piece{lane: controlLane, level: controlLevel, seq: 1, count: 1})
		},
		"early messages": func(i int) []byte { return pieces(piece{seq: int64(1 + i), count: 1, data: full}) },
		"incomplete and": func(i int) []byte { return pieces(piece{seq: int64(i), index: 1, count: 2, data: full[:1]}) },
	} {
		d := newPair()
		for i := 0; i < (testMaxMessage+queueSlack)/pieceSize && !d.server.Ended(); i++ {
			d.client.raw(packet(i))
			d.carry()
		}
		require.ErrorIs(t, d.server.Err(), transport.ErrProtocol, want)
		require.ErrorContains(t, d.client.Err(), want)
	}
}

func TestNothingReachesTheGameBeforeAdmission(t *testing.T) {
	for _, plain := range [][]byte{{flagState, 1}, pieces(piece{count: 1})} {
		d := newJoiningPair(AESGCM)
		d.client.raw(plain)
		d.carry()
		events := drain(d.server)
		require.Len(t, events, 1)
		require.ErrorIs(t, events[0].Err, errEarly)
	}
}

func TestUnfinishedUnreliableMessagesAreForgotten(t *testing.T) {
	d := newPair()
	for i := range 3 * maxReassembling {
		d.client.raw(pieces(piece{lane: laneID(transport.Unreliable) << 5, seq: int64(i), count: 2, data: make([]byte, pieceSize)}))
	}
	d.carry()
	require.Len(t, d.server.inbox.unreliable, maxReassembling)
	for range 6 {
		d.step(time.Second)
	}
	require.Zero(t, d.server.inbox.cost)
	require.NoError(t, d.server.Err())
}

func TestAClientThatNeverAcksCostsBoundedMemoryAndTimesOut(t *testing.T) {
	d := newPair()
	sent, notices := 0, 0
	for !d.server.Ended() {
		d.now = d.now.Add(10 * time.Millisecond)
		d.client.raw([]byte{flagPing})
		d.down = nil
		d.server.Handle(d.now, d.now, clientAddr, d.up[0])
		d.up = nil
		for range 200 {
			if _, err := d.server.SendState(d.now, nil); err == nil {
				sent++
			} else {
				require.Equal(t, maxUnanswered, int(d.server.next()-d.server.largestAcked-1)/1000*1000)
				break
			}
		}
		d.server.Wake(d.now)
		require.LessOrEqual(t, d.server.history.Len(), maxHistory)
		notices += len(drain(d.server))
	}
	require.Equal(t, sent+1, notices, "one for each packet, and Closed")
	require.ErrorIs(t, d.server.Err(), transport.ErrTimeout)
	require.ErrorContains(t, d.server.Err(), "acknowledged nothing")
}

// FuzzPackets has a peer with the right keys send any run of packets to a busy session.
func FuzzPackets(f *testing.F) {
	script := func(packets ...[]byte) (b []byte) {
		for _, p := range packets {
			b = append(binary.AppendUvarint(append(b, 3), uint64(len(p))), p...)
		}
		return b
	}
	for i := range 3 * byte(Ciphers) {
		role, cipher := i%3, i/3
		f.Add(role, cipher, script([]byte{ackClean | flagStamp | flagState, 0, 6, 4, 9, 1}, []byte{ackBitmap, 0, 9, 200, 1, 1, 5}))
		f.Add(role, cipher, script(pieces(piece{seq: 1, count: 1, data: []byte("b")}, piece{count: 1}), []byte{flagSignal, signalClose, 3, 'x'}))
		f.Add(role, cipher, script(pieces(piece{lane: 64, index: 1, count: 2, data: []byte("b")}), pieces(piece{lane: 64, count: 2, data: make([]byte, pieceSize)})))
		f.Add(role, cipher, script([]byte{flagSignal, signalChallenge, 1, 2, 3, 4, 5, 6, 7, 8}, []byte{ackByte | flagWantStamp, 0, 8, 255, 2}))
	}
	f.Fuzz(func(t *testing.T, role, cipher byte, script []byte) {
		c := Cipher(cipher) % Ciphers
		d := newJoiningPair(c)
		if role%3 != 2 {
			d = newPairWith(c)
		}
		victim, peer, wire := d.server, d.client, &d.up
		if role%3 == 1 {
			victim, peer, wire = d.client, d.server, &d.down
		}
		victim.SetBudget(d.now, int(role/3)*1000)
		var awaited []uint64
		var clock time.Time
		closed := false
		for r := (reader{rest: script}); len(r.rest) > 0; {
			d.now = d.now.Add(time.Duration(r.uint(1)) * 4 * time.Millisecond)
			_ = victim.Send(d.now, make([]byte, 1500), transport.Delivery{}) // it may have ended
			if seq, err := victim.SendState(d.now, []byte("state")); err == nil {
				awaited = append(awaited, seq)
			}
			victim.Wake(d.now)
			d.up, d.down = nil, nil
			peer.raw(r.bytes(int(r.uvarint(MaxDatagram))))
			for _, b := range *wire {
				victim.Handle(d.now, d.now, victim.remote, b)
			}
			victim.Wake(d.now)
			if wait, alive := victim.Deadline(); alive && wait <= 0 {
				t.Fatal("the timer would spin")
			}
			for _, e := range drain(victim) {
				require.False(t, closed, "an event followed Closed")
				closed = e.Kind == transport.Closed
				if e.Kind == transport.Delivered || e.Kind == transport.Lost {
					require.Equal(t, awaited[0], e.Seq)
					awaited = awaited[1:]
				}
			}
			before := clock
			clock = victim.ServerTime(d.now)
			require.False(t, clock.Before(before))
			require.True(t, victim.inbox.cost >= 0 && victim.inbox.cost <= victim.inbox.maxCost)
			require.True(t, victim.bytesInFlight >= 0 && victim.outbox.bytes >= 0 && victim.Allowance(d.now) >= 0)
		}
		if closed {
			require.Empty(t, awaited)
		}
	})
}

func TestTheWaitToBeReadIsNoPartOfEitherRoundTrip(t *testing.T) {
	const oneWay, unread, tick = 10 * time.Millisecond, 8 * time.Millisecond, 30 * time.Millisecond
	d := newPair()
	var arrived time.Time
	for range 200 {
		_, err := d.server.SendState(d.now, []byte("state"))
		require.NoError(t, err)
		d.now = d.now.Add(oneWay)
		for _, b := range d.down {
			d.client.Handle(d.now, d.now, serverAddr, b)
		}
		require.NoError(t, d.client.Send(d.now, []byte("input"), transport.Delivery{Mode: transport.Unreliable}))
		d.client.Flush(d.now)
		arrived = d.now.Add(oneWay)
		for _, b := range d.up {
			d.server.Handle(arrived.Add(unread), arrived, clientAddr, b)
		}
		d.now, d.up, d.down = d.now.Add(tick), nil, nil
	}
	require.InDelta(t, 2*oneWay, d.server.Stats().RTT, float64(time.Millisecond))
	require.InDelta(t, 2*oneWay, d.client.Stats().RTT, float64(time.Millisecond))
	events := drain(d.server)
	require.Equal(t, arrived, events[len(events)-1].Time)
}
