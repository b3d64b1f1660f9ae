package csharp_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

var zooConfig = replica.Config{Grace: time.Minute, Logger: slog.New(slog.DiscardHandler)}

// serveZoo runs the rooms "hall" and "cave" until the test ends.
func serveZoo(t *testing.T, listener transport.Listener) {
	rooms, err := replica.NewRooms(zoo, zooConfig)
	require.NoError(t, err)
	var running sync.WaitGroup
	for _, name := range []string{"hall", "cave"} {
		m, err := rooms.Open(name)
		require.NoError(t, err)
		room := newZooRoom(m, false)
		running.Go(func() { assert.NoError(t, m.Run(t.Context(), room.step)) })
	}
	rooms.Serve(listener)
	running.Go(func() { assert.NoError(t, rooms.Run(t.Context())) })
	t.Cleanup(running.Wait)
}

func TestPlaysOverUDPUnderLoss(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		socket, err := udp.Bind("127.0.0.1:0")
		require.NoError(t, err)
		bad := netsim.Conditions{Latency: 20 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.1, Duplicate: 0.02, Reorder: 0.05}
		listener, err := udp.NewListener(netsim.Wrap(socket, bad, 1), udp.Config{Admission: withPassword})
		require.NoError(t, err)
		serveZoo(t, listener)
		compareWithGo(t, r.run(t, "LiveTests.Play", "udp://"+listener.Addr().String()+"#"+listener.PublicKey().String()))
	})
}

func TestPlaysOverWebSocket(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		listener, err := ws.Listen("127.0.0.1:0", ws.Config{Admission: withPassword})
		require.NoError(t, err)
		serveZoo(t, listener)
		compareWithGo(t, r.run(t, "LiveTests.Play", "ws://"+listener.Addr().String()))
	})
}

// compareWithGo gives the Go client what reached the C# client, at the same times. Both must show the same in every frame.
func compareWithGo(t *testing.T, recording string) {
	var frames []scriptFrame
	require.NoError(t, json.Unmarshal([]byte(recording), &frames))
	conn := &scriptedConn{}
	c := replica.NewClient(conn, zoo, replica.ClientConfig{Room: "hall"})
	predictZoo(c)
	sampleSteering(c)
	compared, resumes := 0, 0
	for i, frame := range frames {
		conn.arrivals, conn.rtt = append(conn.arrivals, frame.Arrivals...), time.Duration(frame.RTT)*time.Microsecond
		if err := c.Update(scriptTime(frame.At)); err != nil {
			require.ErrorIs(t, err, transport.ErrTimeout)
			conn = &scriptedConn{arrivals: conn.arrivals}
			c.Resume(conn)
			resumes++
		}
		if c.Connected() { // The server's acks cover the C# client's messages, which are fewer than these.
			require.NoError(t, tallies.Send(c, tally{}))
		}
		entities := map[string]any{}
		for _, flyers := range []*entity.Type[flyer]{birds, planes, riders} {
			addEntities(entities, c, flyers)
		}
		for _, bodies := range []*entity.Type[body]{keepers, pushers, balls, springs} {
			addEntities(entities, c, bodies)
		}
		addEntities(entities, c, cursors)
		addEntities(entities, c, specimens)
		addEntities(entities, c, spinners)
		shown := map[string]any{"tick": c.Tick(), "corrections": float64(c.Stats().Corrections), "entities": entities}
		require.Empty(t, difference(shown, frame.Shown, fmt.Sprint("frame ", i)))
		compared += len(entities)
		if _, mine := cursors.Mine(c); mine != nil {
			mine.Pos.X = float64(frame.At) / 1e6
		}
	}
	require.Positive(t, resumes)
	require.Greater(t, compared, 1000)
	t.Logf("%d entities in %d frames are the same", compared, len(frames))
}

func addEntities[T any](entities map[string]any, c *replica.Client, typ *entity.Type[T]) {
	for id, value := range typ.All(c) {
		var world any
		if at, ok := c.WorldPosition(id); ok {
			world = dump(reflect.ValueOf(at))
		}
		entities[fmt.Sprintf("%s %d", typ.Name(), id)] = []any{dump(reflect.ValueOf(value)), world, c.Owns(id)}
	}
}

// A tappedConn notes what a client takes from a connection.
type tappedConn struct {
	transport.Conn
	start    time.Time
	arrivals []arrival
}

func (c *tappedConn) Receive() (transport.Event, bool) {
	event, ok := c.Conn.Receive()
	for name, kind := range arrivalKinds {
		if ok && event.Kind == kind {
			c.arrivals = append(c.arrivals, arrival{name, event.Time.Sub(c.start).Microseconds(), hex.EncodeToString(event.Data), event.Seq})
		}
	}
	return event, ok
}

// recordSteadyPlay returns what reaches a client in a minute of virtual time, in which no entity comes or goes
// and no text or list changes. The link is worse in the first half, so that all buffers reach their size.
func recordSteadyPlay(t *testing.T) (frames []scriptFrame) {
	network := netsim.New(1)
	serverSocket := network.Socket(netsim.Conditions{})
	clientSocket := network.Socket(netsim.Conditions{Latency: 60 * time.Millisecond, Jitter: 20 * time.Millisecond, Loss: 0.15, Reorder: 0.1})
	listener, err := udp.NewListener(serverSocket, udp.Config{})
	require.NoError(t, err)
	m, err := replica.NewManager(zoo, zooConfig)
	require.NoError(t, err)
	defer func() { require.NoError(t, m.Close()) }()
	m.Serve(listener)
	room := newZooRoom(m, false)
	room.isFrozen = true

	conn := &tappedConn{Conn: udp.Connect(clientSocket, serverSocket.Addr(), udp.DialConfig{}), start: network.Now()}
	c := replica.NewClient(conn, zoo, replica.ClientConfig{})
	predictZoo(c)
	sampleSteering(c)
	for i := range 3600 {
		if i == 1800 {
			clientSocket.SetConditions(netsim.Conditions{Latency: 40 * time.Millisecond, Jitter: 5 * time.Millisecond, Loss: 0.03, Reorder: 0.01})
		}
		network.Advance(time.Second / 60)
		if i%2 == 0 {
			m.Receive(network.Now())
			room.step(m.TickDuration())
			m.Send(network.Now())
		}
		require.NoError(t, c.Update(network.Now()))
		if c.Connected() && i%10 == 0 {
			require.NoError(t, tallies.Send(c, tally{}))
		}
		frames = append(frames, scriptFrame{At: network.Now().Sub(conn.start).Microseconds(), RTT: conn.Stats().RTT.Microseconds(), Arrivals: conn.arrivals})
		conn.arrivals = nil
	}
	return frames
}

func TestUpdateAllocatesNothing(t *testing.T) {
	t.Parallel()
	script, err := json.Marshal(map[string]any{"frames": recordSteadyPlay(t)})
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "script.json")
	require.NoError(t, os.WriteFile(file, script, 0o600))
	eachRuntime(t, func(t *testing.T, r runtime) {
		t.Log(r.run(t, "SteadyStateTests.Run", file))
	})
}
