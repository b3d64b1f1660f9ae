package voicewire

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/msgpack"
)

var samples = []Message{
	{Kind: KindListen, Epoch: 1, Deaf: true, Mutes: []uuid.UUID{{1}, {2}}},
	{Kind: KindSpeak, Epoch: 300, Channel: 2, Level: Silence, Frames: []Frame{{Seq: 65535, Data: make([]byte, MaxFrame), Copy: []byte{1}}}},
	{Kind: KindStatus, Epoch: 1, Muted: true, Bitrate: MaxBitrate, LowBitrate: MinBitrate},
	{Kind: KindHear, Epoch: 1, Frames: []Frame{
		{Speaker: 70, Described: true, Description: Description{uuid.UUID{9}, 1 << 40, 3, true}, Seq: 1, Data: []byte{1, 2}},
		{Speaker: 70, Seq: 2, Data: []byte{}},
	}},
	{Kind: KindAsk, Epoch: 1},
}

func TestAMessageIsAMsgpackByteStringAndIsRefusedIfCut(t *testing.T) {
	for _, want := range samples {
		data := want.Append([]byte{0xee})[1:]
		var got Message
		require.NoError(t, got.Parse(data))
		require.Equal(t, want, got)
		require.NoError(t, msgpack.Unmarshal(data, new([]byte)))
		for size := range data {
			require.Error(t, got.Parse(data[:size]))
		}
	}
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	for _, m := range []Message{
		{}, {Kind: KindAsk + 1},
		{Kind: KindListen, Mutes: []uuid.UUID{{2}, {1}}},
		{Kind: KindSpeak, Level: Silence + 1, Frames: []Frame{{}}},
		{Kind: KindStatus, Bitrate: MinBitrate, LowBitrate: MinBitrate - 1},
		{Kind: KindStatus, Bitrate: MinBitrate, LowBitrate: MinBitrate + 1},
		{Kind: KindStatus, Bitrate: MaxBitrate + 1, LowBitrate: MinBitrate},
	} {
		require.Error(t, new(Message).Parse(m.Append(nil)), "%+v", m)
	}
}

func FuzzParse(f *testing.F) {
	for _, m := range samples {
		f.Add(m.Append(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Message
		if first.Parse(data) == nil {
			require.NoError(t, second.Parse(first.Append(nil)))
			require.Equal(t, first, second)
		}
	})
}
