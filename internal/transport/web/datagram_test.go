package web

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
)

type hexBytes []byte

func (h *hexBytes) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode([]byte{}, text)
	return err
}

type vectors struct {
	Offers, BadOffers []struct {
		About, URL, Error string
		Data              hexBytes
		Hashes            []hexBytes
	}
	Datagrams, Malformed []struct {
		About       string
		Data, State hexBytes
		Ack         struct{ Largest, Held, Missing uint64 }
		Number      uint64
		Messages    []struct {
			Sequenced         bool
			Priority, Channel uint8
			After             uint64
			Data              hexBytes
		}
	}
	Acks []struct {
		About string
		Steps []struct {
			Number, Largest uint64
			Missing         uint32
			Taken           bool
		}
	}
	Sequenced []struct {
		Channel             uint8
		After, Number       uint64
		OnStream, Delivered bool
	}
}

func readVectors(t testing.TB) (v vectors) {
	data, err := os.ReadFile("../../../docs/vectors/webtransport.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &v))
	require.Positive(t, min(len(v.Offers), len(v.BadOffers), len(v.Datagrams), len(v.Malformed), len(v.Acks), len(v.Sequenced)))
	return v
}

func (d datagram) encode() []byte {
	data := append(d.appendHead(nil), d.state...)
	for _, m := range d.messages {
		data = m.append(data)
	}
	return data
}

func TestOffersMatchTheVectors(t *testing.T) {
	v := readVectors(t)
	for _, c := range v.Offers {
		want := Offer{URL: c.URL}
		for _, hash := range c.Hashes {
			want.Hashes = append(want.Hashes, [32]byte(hash))
		}
		got, err := parseOffer(c.Data)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.EqualValues(t, c.Data, appendOffer(nil, want)[frameHeader:])
	}
	for _, c := range v.BadOffers {
		_, err := parseOffer(c.Data)
		require.ErrorIs(t, err, map[string]error{"version": transport.ErrVersion, "protocol": transport.ErrProtocol}[c.Error], c.About)
	}
}

func TestDatagramsMatchTheVectors(t *testing.T) {
	v := readVectors(t)
	for _, c := range v.Datagrams {
		want := datagram{ack: datagramAck{c.Ack.Largest, time.Duration(c.Ack.Held) * heldUnit, uint32(c.Ack.Missing)}, number: c.Number, isState: c.State != nil, state: c.State}
		for _, m := range c.Messages {
			how := transport.Delivery{Mode: transport.Unreliable, Channel: m.Channel, Priority: transport.Priority(m.Priority) + transport.Low}
			if m.Sequenced {
				how.Mode = transport.UnreliableSequenced
			}
			want.messages = append(want.messages, datagramMessage{how, m.After, m.Data})
		}
		got, err := parseDatagram(c.Data)
		require.NoError(t, err, c.About)
		require.Equal(t, want, got, c.About)
		require.EqualValues(t, c.Data, want.encode(), c.About)
	}
	for _, c := range v.Malformed {
		_, err := parseDatagram(c.Data)
		require.ErrorIs(t, err, transport.ErrProtocol, c.About)
	}
}

func TestAcksMatchTheVectors(t *testing.T) {
	for _, c := range readVectors(t).Acks {
		var a arrivals
		for _, step := range c.Steps {
			require.Equal(t, step.Taken, a.take(epoch, step.Number), "%s: %d", c.About, step.Number)
			require.Equal(t, datagramAck{largest: step.Largest, missing: step.Missing}, a.datagramAck, "%s: %d", c.About, step.Number)
		}
	}
}

func openSession(client bool) *session {
	s := newSession(testLimits, client, epoch)
	s.useDatagrams()
	s.start(epoch)
	return s
}

func TestSequencedMessagesMatchTheVectors(t *testing.T) {
	s := openSession(true)
	for i, step := range readVectors(t).Sequenced {
		how := transport.Delivery{Mode: transport.UnreliableSequenced, Channel: step.Channel}
		s.events = nil
		if step.OnStream {
			require.NoError(t, s.receivePiece(epoch, how, nil, true))
		} else {
			s.deliverDatagram(epoch, &datagram{number: step.Number, messages: []datagramMessage{{how: how, after: step.After}}})
		}
		require.Equal(t, step.Delivered, len(s.events) == 1, "step %d", i)
	}
}

func TestADatagramThatFindsNoRoomIsNotAcknowledged(t *testing.T) {
	s, state := openSession(false), make([]byte, transport.MaxState)
	for n := range uint64(2000) {
		s.receiveDatagram(epoch, datagram{number: n + 1, isState: true, state: state}.encode())
	}
	require.Less(t, s.unread, maxUnread+2*maxDatagram)
	require.EqualValues(t, len(s.events)-1, s.datagrams.arrivals.largest)
	require.NoError(t, s.reason)
}

func TestAnUnreliableMessageThatHasWaitedTwoSecondsIsDropped(t *testing.T) {
	s := openSession(false)
	for i, text := range []string{"stale", "fresh"} {
		require.NoError(t, s.send(epoch.Add(time.Duration(i)*time.Second), []byte(text), transport.Delivery{Mode: transport.Unreliable}))
	}
	d, err := parseDatagram(s.nextDatagram(epoch.Add(2500*time.Millisecond), nil))
	require.NoError(t, err)
	require.Len(t, d.messages, 1)
	require.EqualValues(t, "fresh", d.messages[0].data)
}

func FuzzOffer(f *testing.F) {
	for _, c := range readVectors(f).Offers {
		f.Add([]byte(c.Data))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if offer, err := parseOffer(body); err == nil {
			require.Equal(t, body, appendOffer(nil, offer)[frameHeader:])
		}
	})
}

// FuzzDatagrams feeds datagrams, split at a marker, to an end that has traffic of its own under way.
func FuzzDatagrams(f *testing.F) {
	for _, c := range readVectors(f).Datagrams {
		f.Add(false, []byte(c.Data))
	}
	f.Add(true, []byte("\x01\x02\x00\x01\xfe\xfe\x07\x04\x10\x02\x01x\xfe\xfe\x01\x01\x00\x00"))
	f.Fuzz(func(t *testing.T, client bool, input []byte) {
		s, now := openSession(client), epoch
		var sent, noticed []uint64
		for data := range bytes.SplitSeq(input, []byte{0xfe, 0xfe}) {
			if d, err := parseDatagram(data); err == nil {
				again, err := parseDatagram(d.encode())
				require.NoError(t, err)
				require.Equal(t, d, again)
			}
			if seq, err := s.sendState(now, make([]byte, 700)); err == nil {
				sent = append(sent, seq)
			}
			_ = s.send(now, make([]byte, 900), transport.Delivery{Mode: transport.UnreliableSequenced})
			for out := s.nextDatagram(now, nil); len(out) > 0; out = s.nextDatagram(now, nil) {
				_, err := parseDatagram(out)
				require.NoError(t, err)
			}
			now = now.Add(time.Duration(1+len(data)) * 10 * time.Millisecond)
			s.receiveDatagram(now, data)
			s.expireDatagrams(now)
			require.GreaterOrEqual(t, min(s.window.used[0], s.window.used[1], s.datagrams.outstanding, s.allowance(now)), 0)
		}
		s.end(now, transport.ErrClosed)
		for i, e := range s.events {
			require.Equal(t, i == len(s.events)-1, e.Kind == transport.Closed)
			if e.Kind == transport.Delivered || e.Kind == transport.Lost {
				noticed = append(noticed, e.Seq)
			}
		}
		require.Equal(t, sent, noticed)
		require.Zero(t, s.window.inFlight())
	})
}
