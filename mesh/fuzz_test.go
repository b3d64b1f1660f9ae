package mesh

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/printable"
	"github.com/reckon/reckon/internal/transport/rendezvous"
)

// FuzzReplies has a directory answer anything. What gets through must be fit to start a member with.
func FuzzReplies(f *testing.F) {
	request := rendezvous.Request{
		Op: rendezvous.Create, Settings: rendezvous.Settings{MaxMembers: 2},
		Member: rendezvous.Member{Name: "Ann", ListenKey: rendezvous.Key{1}, DialKey: rendezvous.Key{2}},
	}
	_, created := rendezvous.Apply(time.Unix(1, 0), "", nil, request)
	for _, reply := range []rendezvous.Reply{created, rendezvous.Refuse(rendezvous.Busy, "wait")} {
		body, err := json.Marshal(reply)
		require.NoError(f, err)
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := parseReply(request, body)
		switch {
		case err != nil:
			require.NoError(t, printable.Check("the error", err.Error(), 1000))
		case reply.Refusal != "":
			require.NoError(t, printable.Check("the error", refusalError(reply).Error(), 1000))
		default:
			require.NoError(t, printable.Check("the name", reply.Game.Member(reply.Self).Name, rendezvous.MaxName))
		}
	})
}
