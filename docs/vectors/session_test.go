package vectors_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/transport/reason"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

type token struct {
	HP  int         `net:"max=100"`
	Pos entity.Vec2 `net:"position"`
}

var (
	chat = entity.NewSchema("chat")
	_    = entity.Define[token](chat, "token", entity.Rate(10), entity.Extrapolate)
	_    = replica.DefineInput[bool](chat, "jump")
	note = replica.DefineEvent[string](chat, "note")
	ask  = replica.DefineCall[string, string](chat, "ask")
)

// chatWelcome returns a welcome of the schema chat, after a change.
func chatWelcome(epoch uint64, change func(*wire.Welcome)) *wire.Welcome {
	w := &wire.Welcome{
		Epoch: epoch, Room: "hall", Player: uuid.UUID{0: 1, 15: 16}, Secret: "s1", Grace: 60, TickRate: 30, Tick: 100, Origin: 1000,
		Seed: 1<<64 - 3, Schema: (*schema.Schema)(chat).Describe(),
	}
	if change != nil {
		change(w)
	}
	return w
}

// unpacked returns a msgpack body as the vectors show it.
func unpacked(t *testing.T, body []byte) (value any) {
	require.NoError(t, msgpack.Unmarshal(body, &value))
	return portable(value)
}

func TestSessionIsFresh(t *testing.T) {
	var messages []object
	add := func(about string, m wire.Message, body any) {
		v := object{"about": about, "kind": m.Kind, "index": m.Index, "entity": uint64(m.Entity), "tick": m.Tick, "number": m.Number}
		if body != nil {
			m.Body = packed(t, body)
			v["value"] = unpacked(t, m.Body)
		}
		v["data"] = hexBytes(m.Append(nil))
		messages = append(messages, v)
	}
	addresses := []string{"udp://192.0.2.1:7777#" + strings.Repeat("ab", 32), "wss://a.example.com/play"}
	add("a hello to any game", wire.Message{Kind: wire.KindHello}, wire.Hello{Version: wire.Version})
	add("a hello that resumes", wire.Message{Kind: wire.KindHello}, wire.Hello{Version: wire.Version, Schema: "chat", Room: "hall", Resume: "s1", Epoch: 2, Received: 300})
	add("a first welcome", wire.Message{Kind: wire.KindWelcome}, chatWelcome(1, nil))
	add("a welcome after a server was lost", wire.Message{Kind: wire.KindWelcome}, chatWelcome(3, func(w *wire.Welcome) {
		w.TickRate, w.After, w.Received, w.Since = 22.5, 70000, 5, 3
	}))
	add("loaded", wire.Message{Kind: wire.KindLoaded, Number: 3}, nil)
	add("synced", wire.Message{Kind: wire.KindSynced, Tick: 104}, nil)
	add("got bulk", wire.Message{Kind: wire.KindGotBulk, Number: 3}, nil)
	add("hold", wire.Message{Kind: wire.KindHold, Number: 2}, nil)
	add("predicts", wire.Message{Kind: wire.KindPredicts}, []wire.Predicted{{Input: 0, Types: []int{0, 2}}, {Input: 1}})
	add("a redirect", wire.Message{Kind: wire.KindRedirect}, wire.Redirect{Room: "cave", Addresses: addresses, Pass: wire.PassPrefix + "opaque", Wait: 20})
	add("servers", wire.Message{Kind: wire.KindServers}, wire.Servers{Addresses: addresses, Silence: 2.5, Wait: 20})
	add("servers, while the room is on hold", wire.Message{Kind: wire.KindServers}, wire.Servers{Addresses: addresses, Silence: 2.5, Wait: 20, Hold: true})
	for code, about := range []string{"no such room", "another schema", "the session has ended"} {
		add("a refusal: "+about, wire.Message{Kind: wire.KindRefusal, Number: uint64(code + 1)}, nil)
	}
	check(t, "session.json", object{
		"messages": messages, "closes": closeVectors(), "streams": streamVectors(t),
		"return": object{"secret": "s1", "room": "a:b", "credential": wire.ReturnCredential("s1", "a:b")},
	})
}

func closeVectors() (vectors []object) {
	names := []string{"closed", "shutdown", "timeout", "kicked", "full", "banned", "denied", "wrongKey", "version", "protocol", "queueFull", "tooLarge"}
	add := func(data []byte) {
		err := reason.Parse(data)
		code, _ := reason.Code(err)
		text := ""
		if len(data) > 1 {
			text = err.Error()
		}
		vectors = append(vectors, object{"data": hexBytes(data), "reason": names[code], "text": text})
	}
	for code := range len(names) + 1 {
		add([]byte{byte(code)})
	}
	add(reason.Append(nil, fmt.Errorf("%w: tschüss", transport.ErrKicked)))
	add([]byte("\x06a\nb\x1b[0m\u202ec"))
	return vectors
}

// playedConn is a connection whose server is played by the test.
type playedConn struct {
	transport.Conn
	events []transport.Event
	sent   [][]byte
}

func (c *playedConn) Receive() (e transport.Event, ok bool) {
	if ok = len(c.events) > 0; ok {
		e, c.events = c.events[0], c.events[1:]
	}
	return e, ok
}

func (c *playedConn) Send(data []byte, _ transport.Delivery) error {
	c.sent = append(c.sent, append([]byte(nil), data...))
	return nil
}

func (*playedConn) Flush(time.Time)        {}
func (*playedConn) Close(error)            {}
func (*playedConn) Stats() transport.Stats { return transport.Stats{} }

func streamVectors(t *testing.T) (vectors []object) {
	receive := func(m wire.Message) object { return object{"receive": hexBytes(m.Append(nil))} }
	welcome := func(epoch uint64, change func(*wire.Welcome)) object {
		return receive(wire.Message{Kind: wire.KindWelcome, Body: packed(t, chatWelcome(epoch, change))})
	}
	received := func(n uint64) func(*wire.Welcome) { return func(w *wire.Welcome) { w.Received = n } }
	event := func(text string, unreliable bool) object {
		return receive(wire.Message{Kind: wire.KindEvent, Tick: 1, Unreliable: unreliable, Body: packed(t, text)})
	}
	ack := func(n uint64) object { return receive(wire.Message{Kind: wire.KindAck, Number: n}) }
	send := func(text string) object { return object{"send": text} }
	call := func(text string) object { return object{"call": text} }
	wait := func(ms int) object { return object{"wait": ms} }
	reconnect := func() object { return object{"reconnect": true} }

	for _, s := range []struct {
		about string
		steps []object
	}{
		{"only the stream's messages are counted", []object{
			event("a", false), event("b", true), receive(wire.Filler), receive(wire.Message{Kind: wire.KindMissed, Entity: 7, Tick: 1}),
			wait(1100), wait(1100), send("c"), send("d"), ack(1), ack(2),
		}},
		{"calls in both directions", []object{
			call("a"), call("b"), receive(wire.Message{Kind: wire.KindReply, Number: 2, Failed: true, Body: []byte("no")}),
			receive(wire.Message{Kind: wire.KindReply, Number: 1, Body: packed(t, "yes")}),
			receive(wire.Message{Kind: wire.KindReply, Number: 1, Body: packed(t, "again")}),
			receive(wire.Message{Kind: wire.KindCall, Index: 1, Tick: 1, Number: 9, Body: packed(t, "echo")}),
			receive(wire.Message{Kind: wire.KindReply, Failed: true, Body: []byte("not yours")}), wait(1100),
		}},
		{"a resume sends what the server lacks", []object{
			send("a"), send("b"), send("c"), ack(1), event("x", false), reconnect(), send("d"), welcome(2, received(2)), event("y", false), wait(1100),
		}},
		{"a call that has timed out is withdrawn", []object{call("a"), send("b"), wait(10_500), reconnect(), welcome(2, nil)}},
		{"a move to another room changes nothing", []object{
			send("a"), event("x", false), welcome(2, func(w *wire.Welcome) { w.Room = "cave" }), send("b"), event("y", false), wait(1100),
		}},
		{"a lost server loses what it was given", []object{
			send("a"), call("b"), event("x", false), reconnect(), send("c"), welcome(2, func(w *wire.Welcome) { w.Since = 2 }), event("y", false), wait(1100),
		}},
		{"a new session drops everything", []object{
			send("a"), event("x", false), reconnect(), send("b"), welcome(1, func(w *wire.Welcome) { w.Secret = "s2" }), send("c"), event("y", false), wait(1100),
		}},
		{"the next server has other indexes", []object{
			send("a"), call("b"), reconnect(),
			welcome(2, func(w *wire.Welcome) {
				other := entity.NewSchema("chat")
				replica.DefineCall[string, string](other, "ask")
				replica.DefineEvent[string](other, "note")
				described := (*schema.Schema)(other).Describe()
				described.Types, described.Inputs = w.Schema.Types, w.Schema.Inputs
				w.Schema = described
			}),
		}},
	} {
		steps := append([]object{welcome(1, nil)}, s.steps...)
		playStream(t, steps)
		vectors = append(vectors, object{"about": s.about, "steps": steps})
	}
	return vectors
}

// playStream has the Go client take each step, and adds to the step what came of it.
func playStream(t *testing.T, steps []object) {
	conn, now := &playedConn{}, time.Unix(1e9, 0)
	client := replica.NewClient(conn, chat, replica.ClientConfig{Room: "hall"})
	var sent []hexBytes
	var told []string
	note.Handle(client, func(_ replica.From, text string) { told = append(told, "note "+text) })
	ask.Handle(client, func(_ replica.From, text string) (string, error) { return text, nil })
	client.OnEventsLost(func(error) { told = append(told, "lost") })
	answered := func(text string, err error) {
		switch {
		case errors.Is(err, replica.ErrRefused):
			told = append(told, "refused")
		case err != nil:
			told = append(told, "noReply")
		default:
			told = append(told, "reply "+text)
		}
	}
	for i, step := range steps {
		sent, told = []hexBytes{}, []string{}
		switch {
		case step["receive"] != nil:
			conn.events = append(conn.events, transport.Event{Kind: transport.Message, Data: step["receive"].(hexBytes), Time: now})
		case step["send"] != nil:
			require.NoError(t, note.Send(client, step["send"].(string)))
		case step["call"] != nil:
			require.NoError(t, ask.Send(client, step["call"].(string), answered))
		case step["wait"] != nil:
			now = now.Add(time.Duration(step["wait"].(int)) * time.Millisecond)
		default:
			conn = &playedConn{}
			client.Resume(conn)
		}
		require.NoError(t, client.Update(now))
		for _, data := range conn.sent {
			m, err := wire.Parse(data)
			require.NoError(t, err)
			if m.Kind == wire.KindHello && i > 0 {
				step["hello"] = unpacked(t, m.Body)
			} else if m.InStream() || m.Kind == wire.KindAck {
				sent = append(sent, data)
			}
		}
		conn.sent = nil
		step["sent"], step["told"], step["unconfirmed"] = sent, told, client.Unconfirmed()
	}
}
