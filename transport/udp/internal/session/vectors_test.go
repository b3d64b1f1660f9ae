package session

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/test/vectorfile"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/transport"
)

type (
	object   = vectorfile.Object
	hexBytes = vectorfile.Hex
)

const vectorFolder = "../../../../docs/vectors/"

func TestRecordVectorsAreFresh(t *testing.T) {
	const id uint32 = 0xdeadbeef
	key := sha256.Sum256([]byte("key"))
	var rekeys, records, arrivals []object
	for c := range Ciphers {
		r := ratchet(key)
		for times := 1; times <= 2; times++ {
			r.next(c)
			rekeys = append(rekeys, object{"cipher": uint8(c), "times": times, "key": hexBytes(bytes.Clone(r[:]))})
		}
		seal := func(fromClient bool, number int64, plain []byte) []byte {
			s, header := newSealer(c, key), binary.BigEndian.AppendUint32(make([]byte, numberSize, 2*MaxDatagram), id)[:headerSize(fromClient)]
			return s.seal(append(header, plain...), len(header), number)
		}
		plain := append([]byte{flagState}, "state"...)
		for _, fromClient := range []bool{true, false} {
			for _, number := range []int64{1, 258, packetsPerKey - 1, packetsPerKey, 2*packetsPerKey + 3} {
				records = append(records, object{
					"cipher": uint8(c), "fromClient": fromClient, "number": number, "packet": hexBytes(plain), "data": hexBytes(seal(fromClient, number, plain)),
				})
			}
		}

		record := func(number int64) []byte { return seal(false, number, plain) }
		forged := record(9000)
		forged[len(forged)-1] ^= 1
		o := newOpener(c, key)
		for _, a := range []struct {
			about string
			data  []byte
			want  int64
		}{
			{"the first to arrive", record(2), 2},
			{"an overtaken one", record(1), 1},
			{"a copy", record(2), 0},
			{"a damaged tag", forged, 0},
			{"the damaged one has not moved the window", record(3), 3},
			{"no ciphertext", seal(false, 4, nil), 0},
			{"after a gap", record(3000), 3000},
			{"just behind the window", record(3000 - replayWindow), 0},
			{"the oldest in the window", record(3001 - replayWindow), 3001 - replayWindow},
			{"far ahead", record(30000), 30000},
			{"the first under the second key", record(packetsPerKey), packetsPerKey},
			{"a late one under the first key", record(packetsPerKey - 1), packetsPerKey - 1},
			{"a copy whose low bits name a later packet", record(3), 0},
			{"the packet with those low bits", record(packetsPerKey + 3), packetsPerKey + 3},
			{"far ahead again", record(60000), 60000},
			{"under the third key", record(2*packetsPerKey + 1), 2*packetsPerKey + 1},
		} {
			_, number, _ := o.open(bytes.Clone(a.data), numberSize)
			require.Equal(t, a.want, number, a.about)
			arrivals = append(arrivals, object{"cipher": uint8(c), "about": a.about, "data": hexBytes(a.data), "number": number})
		}
	}
	vectorfile.Check(t, vectorFolder+"udp-records.json", object{
		"key": hexBytes(key[:]), "id": id, "rekeys": rekeys, "records": records, "arrivals": arrivals,
	})
}

func TestPacketVectorsAreFresh(t *testing.T) {
	var delays []object
	for _, microseconds := range []time.Duration{0, 249, 250, 31_999, 32_000, 33_999, 34_000, 285_999, 286_000, 5_000_000} {
		delays = append(delays, object{"microseconds": microseconds, "code": encodeDelay(microseconds * time.Microsecond)})
	}
	vectorfile.Check(t, vectorFolder+"udp-packets.json", object{
		"packets": packetVectors(t), "malformed": malformedVectors(t), "acks": ackVectors(), "delays": delays, "lanes": laneVectors(t),
	})
}

func unhex(t *testing.T, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return data
}

func packetVectors(t *testing.T) (vectors []object) {
	add := func(about string, data []byte) {
		p, ok := parsePacket(data)
		require.True(t, ok, about)
		v := object{"about": about, "data": hexBytes(data), "ping": p.flags&flagPing != 0, "wantsStamp": p.flags&flagWantStamp != 0}
		if form := p.flags & ackMask; form != 0 {
			v["ack"] = object{"form": form, "largest": p.ack.largest, "delay": p.ack.delay, "run": p.ack.run, "bitmap": hexBytes(p.ack.bitmap)}
		}
		if p.flags&flagStamp != 0 {
			v["stamp"] = p.stamp
		}
		if p.flags&flagSignal != 0 {
			v["signal"] = object{"type": p.signal, "body": hexBytes(p.body)}
		}
		var all []object
		for r := (reader{rest: p.pieces}); len(r.rest) > 0; {
			c := parsePiece(&r)
			all = append(all, object{"lane": c.lane, "level": c.level, "seq": c.seq, "index": c.index, "count": c.count, "data": hexBytes(c.data)})
			v["pieces"] = all
		}
		if p.flags&flagState != 0 {
			v["state"] = hexBytes(p.body)
		}
		vectors = append(vectors, v)
	}
	// first returns the plaintext of the first datagram that an end sent.
	first := func(datagrams [][]byte, key byte, fromClient bool) []byte {
		o := newOpener(AESGCM, [32]byte{key})
		plain, _, ok := o.open(datagrams[0], headerSize(fromClient))
		require.True(t, ok)
		return plain
	}
	d := newJoiningPair(AESGCM)
	client := New(d.now, d.client.config)
	client.Start(d.now, 7, Keys{Send: [32]byte{2}})
	client.Join(d.now, testMaxMessage, []byte("sesame"))
	add(`a client's first packet, with the credential "sesame"`, first(d.up, 2, true))
	d.server.Admit(d.now)
	add("the server admits a client", first(d.down, 1, false))
	d = newJoiningPair(AESGCM)
	d.server.Close(d.now, fmt.Errorf("%w: wrong password", transport.ErrDenied))
	add("the server refuses a client", first(d.down, 1, false))

	add("a close with no text", reason.Append([]byte{flagSignal, signalClose}, transport.ErrWrongKey))
	for _, p := range [][2]string{
		{"a close with no body", "80 00"},
		{"a challenge", "80 01 0102030405060708"},
		{"a response", "80 02 0102030405060708"},
		{"nothing", "00"},
		{"a ping that wants a stamp", "18"},
		{"an ack of form 1", "01 fffe 7f"},
		{"an ack of form 2", "02 0102 80 a5"},
		{"an ack of form 3", "03 0900 ff 8201 02 0e01"},
		{"an ack of form 3 with the longest run, and no bitmap", "03 0900 00 8010 00"},
		{"a stamp below zero", "05 0020 00 03"},
		{"the largest stamp", "05 0020 00 feffffffffff07"},
		{"empty state", "40"},
		{"state that starts with ff", "40 ff00"},
		{"an ack, a stamp, a message and state", "66 0003 00 03 a01f 03 12 000000 6869 ff 7374617465"},
	} {
		add(p[0], unhex(t, p[1]))
	}
	add("a message in each mode", pieces(
		piece{lane: 0, level: 1, count: 1},
		piece{lane: 32 + 31, level: 0, seq: 1<<seqBits - 1, count: 1, data: []byte{endOfPieces}},
		piece{lane: 64 + 1, level: 2, seq: 258, count: 1, data: []byte("c")},
		piece{lane: 96, level: 2, count: 1, data: []byte("an input, with no seq")},
		piece{lane: 128 + 5, level: 1, seq: 7, count: 1, data: []byte("e")},
	))
	add("a full piece of a split message", pieces(piece{lane: 1, level: 1, seq: 3, index: 128, count: 300, data: make([]byte, pieceSize)}))
	add("the last piece of a split unreliable message", pieces(piece{lane: 96, level: 1, seq: 9, index: 1, count: 2, data: []byte("z")}))
	return vectors
}

func malformedVectors(t *testing.T) (vectors []object) {
	for _, p := range [][2]string{
		{"bytes left over", "08 00"},
		{"an ack that is cut short", "02 0001 00"},
		{"a run that is too long", "03 0900 00 8110 00"},
		{"a bitmap that is too long", "03 0900 00 00 8102" + strings.Repeat("00", 257)},
		{"a stamp that is too large", "04 80808080808008"},
		{"a varint with no end", "04 80"},
		{"a signal with no type", "80"},
		{"a signal of an unknown type", "80 03 0102030405060708"},
		{"a short token", "80 01 01020304050607"},
		{"a signal with state", "c0 00 00"},
		{"a signal with pieces", "a0 00 00"},
		{"pieces and state with no ff between", "60 60 0a 61"},
		{"an ff that no state follows", "20 60 0a 61 ff"},
		{"a piece that is cut short", "20 00 12 000000 68"},
		{"a piece that is too long", "20 60 8a48" + strings.Repeat("00", pieceSize+1)},
		{"a lane past the control lane", "20 a1 02 000000"},
		{"level 3 outside the control lane", "20 00 06 000000"},
		{"the control lane at level 1", "20 a0 02 000000"},
		{"a split message of one piece", "20 00 0b 000000 00 01 61"},
		{"an index past the count", "20 00 0b 000000 02 02 61"},
		{"a short piece that is not the last", "20 00 0b 000000 00 02 61"},
		{"an empty last piece", "20 00 03 000000 01 02"},
		{"state that is too long", "40" + strings.Repeat("00", transport.MaxState+1)},
	} {
		data := unhex(t, p[1])
		_, ok := parsePacket(data)
		require.False(t, ok, p[0])
		vectors = append(vectors, object{"about": p[0], "data": hexBytes(data)})
	}
	return vectors
}

func ackVectors() (vectors []object) {
	for _, c := range []struct {
		taken [][2]int64
		heard int64
	}{
		{[][2]int64{{1, 1}}, 0},
		{[][2]int64{{1, 2}, {4, 4}, {7, 9}}, 0},
		{[][2]int64{{1, 12}}, 0},
		{[][2]int64{{1, 40}}, 30},
		{[][2]int64{{1, 200}}, 0},
		{[][2]int64{{1, 10}, {12, 20}, {25, 25}, {27, 50}}, 5},
		{[][2]int64{{65530, 65535}, {65537, 65540}}, 65529},
		{[][2]int64{{1, 5}, {2051, 2051}}, 0},
	} {
		var a acks
		for _, span := range c.taken {
			for n := span[0]; n <= span[1]; n++ {
				a.take(0, n, 1, never)
			}
		}
		a.confirmed = c.heard
		data, form := a.append([]byte{0}, 0)
		data[0] = form
		vectors = append(vectors, object{"taken": c.taken, "heard": c.heard, "data": hexBytes(data)})
	}
	return vectors
}

// laneVectors gives each mode the same pieces. Message 1 is split, and 2 overtakes both its pieces.
func laneVectors(t *testing.T) (vectors []object) {
	long := slices.Concat([]byte{1}, make([]byte, pieceSize-1), []byte{9})
	for mode := range transport.UnreliableSequenced + 1 {
		var handed []object
		in := inbox{maxMessage: testMaxMessage, maxCost: testMaxMessage, deliver: func(e entry, _ laneID, _ bool) {
			handed = append(handed, object{"first": e.data[0], "length": len(e.data)})
		}}
		var steps []object
		whole := func(seq int64) piece { return piece{seq: seq, count: 1, data: []byte{byte(seq)}} }
		part := func(index int) piece {
			return piece{seq: 1, index: index, count: 2, data: long[index*pieceSize : min((index+1)*pieceSize, len(long))]}
		}
		for _, p := range []piece{part(1), whole(0), whole(2), whole(2), part(1), part(0), whole(0), whole(4), whole(3)} {
			p.lane, p.level = laneOf(transport.Delivery{Mode: mode, Channel: 2}), 1
			handed = []object{}
			require.NoError(t, in.add(0, p))
			steps = append(steps, object{"data": hexBytes(pieces(p)), "messages": handed})
		}
		vectors = append(vectors, object{"mode": uint8(mode), "steps": steps})
	}
	return vectors
}
