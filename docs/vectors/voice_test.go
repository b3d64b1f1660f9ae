package vectors_test

import (
	"bytes"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/voicewire"
)

func TestVoiceIsFresh(t *testing.T) {
	ada, bob := uuid.MustParse("0f1e2d3c-4b5a-4978-8796-a5b4c3d2e1f0"), uuid.MustParse("a0b1c2d3-e4f5-4607-9829-3a4b5c6d7e8f")
	near := voicewire.Description{Player: ada, Entity: 1<<53 - 1}
	radio := voicewire.Description{Player: bob, Channel: 3, Radio: true}
	var cases []object
	for _, m := range []voicewire.Message{
		{Kind: voicewire.KindListen, Epoch: 1},
		{Kind: voicewire.KindListen, Epoch: 300, Deaf: true, Mutes: []uuid.UUID{ada, bob}},
		{Kind: voicewire.KindSpeak, Epoch: 1, Level: 26, Frames: []voicewire.Frame{{Seq: 1, Data: []byte{0x48, 1, 2}, Copy: []byte{0x08, 3}}}},
		{Kind: voicewire.KindSpeak, Epoch: 2, Channel: 255, Level: voicewire.Silence, Frames: []voicewire.Frame{{Seq: 65535}}},
		{Kind: voicewire.KindSpeak, Epoch: 2, Frames: []voicewire.Frame{{Seq: 258, Data: bytes.Repeat([]byte{7}, voicewire.MaxFrame)}}},
		{Kind: voicewire.KindStatus, Epoch: 1, Bitrate: 24_000, LowBitrate: 8000},
		{Kind: voicewire.KindStatus, Epoch: 1, Muted: true, Bitrate: voicewire.MinBitrate, LowBitrate: voicewire.MinBitrate},
		{Kind: voicewire.KindHear, Epoch: 1, Frames: []voicewire.Frame{
			{Speaker: 1, Described: true, Description: near, Seq: 7, Data: []byte{0x48, 1}},
			{Speaker: 1, Seq: 8},
			{Speaker: 64, Described: true, Description: radio, Seq: 40_000, Data: bytes.Repeat([]byte{9}, 240)},
		}},
		{Kind: voicewire.KindAsk, Epoch: 5},
	} {
		data := m.Append(nil)
		require.NoError(t, new(voicewire.Message).Parse(data))
		c := object{"data": hexBytes(data), "kind": m.Kind, "epoch": m.Epoch}
		switch m.Kind {
		case voicewire.KindListen:
			c["deaf"], c["mutes"] = m.Deaf, append([]uuid.UUID{}, m.Mutes...)
		case voicewire.KindSpeak:
			c["channel"], c["level"], c["seq"], c["frame"] = m.Channel, m.Level, m.Frames[0].Seq, hexBytes(m.Frames[0].Data)
			c["copy"] = hexBytes(m.Frames[0].Copy)
		case voicewire.KindStatus:
			c["muted"], c["bitrate"], c["lowBitrate"] = m.Muted, m.Bitrate, m.LowBitrate
		case voicewire.KindHear:
			c["frames"] = heardFrames(m.Frames)
		}
		cases = append(cases, c)
	}
	check(t, "voice.json", object{"messages": cases})
}

func heardFrames(frames []voicewire.Frame) (list []object) {
	for _, f := range frames {
		frame := object{"speaker": f.Speaker, "seq": f.Seq, "data": hexBytes(f.Data)}
		if f.Described {
			frame["description"] = object{"player": f.Player, "entity": uint64(f.Entity), "channel": f.Channel, "radio": f.Radio}
		}
		list = append(list, frame)
	}
	return list
}
