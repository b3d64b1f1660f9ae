package record_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

func TestAServersRecordingPlaysEveryTickAsItWas(t *testing.T) {
	g, file := recordServer(t, 1, 900)
	p := play(t, file)
	c := p.Client()
	var chimes, hits, rooms int
	c.OnRoom(func(string) { rooms++ })
	Chime.Handle(c, func(replica.From, int64) { chimes++ })
	Hit.Handle(c, func(from replica.From, _ int64) {
		require.NotNil(t, Ships.Get(c, from.Entity))
		hits++
	})
	require.NoError(t, p.Update(3*dt))
	for p.Update(dt/2) == nil {
		g.check(t, c, true)
	}
	require.ErrorIs(t, p.Update(time.Hour), io.EOF)
	require.InDelta(t, 900.5, c.Tick(), .5)
	require.Equal(t, 30, chimes)
	require.Positive(t, hits)
	require.Equal(t, 1, rooms, "the views do not disturb plain playing")
	require.True(t, p.Complete() && c.Synced())
	require.InDelta(t, 899*dt, p.Length(), float64(time.Millisecond))
	require.Equal(t, p.Length(), p.Position())
	require.Equal(t, uint64(1), c.Seed())
	require.WithinDuration(t, g.network.Now(), c.ServerTime(time.Time{}), 3*dt)
}

func TestTheGameSeesNoPeerForItsRecorder(t *testing.T) {
	g := newGame(t, 1)
	g.m.OnJoin(func(*replica.Peer) { t.Error("a peer joined") })
	recorder := record.NewRecorder(io.Discard)
	require.NoError(t, recorder.Server(g.m))
	require.ErrorContains(t, recorder.Server(g.m), "one server or one client")
	g.run(5)
	require.Zero(t, g.m.Stats().Peers)
	require.NoError(t, recorder.Close())
	g.run(5)
	require.NoError(t, recorder.Close())
}

func TestSeekingEitherWayLandsOnTheWorldOfThatTime(t *testing.T) {
	g, file := recordServer(t, 2, 1500)
	p := play(t, file)
	c := p.Client()
	var chimes []int64
	Chime.Handle(c, func(_ replica.From, tick int64) { chimes = append(chimes, tick) })
	require.ErrorIs(t, p.Update(time.Hour), io.EOF)
	for range 25 {
		to := 200*time.Millisecond + time.Duration(g.random.Int64N(int64(p.Length()-3*time.Second)))
		require.NoError(t, p.Seek(to))
		require.NoError(t, p.Update(0))
		require.Equal(t, to, p.Position())
		require.InDelta(t, float64(to)/float64(dt), c.Tick(), 1.5)
		require.True(t, c.Synced())
		chimes = nil
		for range 60 {
			g.check(t, c, true)
			require.NoError(t, p.Update(dt))
		}
		require.NotEmpty(t, chimes)
		require.GreaterOrEqual(t, chimes[0], int64(to/dt), "the events before the target are skipped")
	}
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (r *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	r.bytes += len(p)
	return r.ReaderAt.ReadAt(p, offset)
}

func TestASeekReadsLittleOfALongRecording(t *testing.T) {
	if testing.Short() {
		t.Skip("records for long")
	}
	g, file := recordServer(t, 3, 12000)
	r := &countingReader{ReaderAt: bytes.NewReader(file)}
	p, err := record.NewPlayer(r, int64(len(file)), schema)
	require.NoError(t, err)
	defer p.Close()
	r.bytes = 0
	require.NoError(t, p.Seek(p.Length()-time.Second))
	require.NoError(t, p.Update(0))
	g.check(t, p.Client(), true)
	require.Less(t, r.bytes, len(file)/8)
}

func TestAClientsRecordingOfABadLinkSeeksToTheRightState(t *testing.T) {
	link := netsim.Conditions{Latency: 60 * time.Millisecond, Jitter: 30 * time.Millisecond, Loss: .1, Reorder: .1, Duplicate: .05}
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGame(t, seed+1)
			var file bytes.Buffer
			recorder := record.NewRecorder(&file)
			conn := recorder.Client(udp.Connect(g.network.Socket(link), g.socket.Addr(), udp.DialConfig{}))
			g.clients = append(g.clients, replica.NewClient(conn, schema, replica.ClientConfig{}))
			g.run(4 * cycle)
			require.NoError(t, recorder.Close())

			// Each position is coded against those before, so a wrong start would last into the rest.
			p := play(t, file.Bytes())
			for to := time.Duration(0); to < p.Length()-cycle*dt; to += 470 * time.Millisecond {
				require.NoError(t, p.Seek(to))
				require.NoError(t, p.Update(0))
				for int(p.Client().Tick())%cycle < cycle-20 {
					require.NoError(t, p.Update(7*dt))
				}
				g.check(t, p.Client(), false)
			}
		})
	}
}

func TestAClientsRecordingGoesOnPastAResumeByItself(t *testing.T) {
	g := newGame(t, 1)
	var file bytes.Buffer
	recorder := record.NewRecorder(&file)
	dial := func() transport.Conn {
		return udp.Connect(g.network.Socket(netsim.Conditions{Latency: dt}), g.socket.Addr(), udp.DialConfig{})
	}
	live := replica.NewClient(transport.Hook{}.Conn(recorder.Client(dial())), schema, replica.ClientConfig{})
	g.clients = append(g.clients, live)
	g.run(40)
	for _, next := range []transport.Conn{dial(), transport.Hook{}.Conn(recorder.Client(dial())), dial()} {
		live.Resume(next)
		g.run(40)
	}
	require.NoError(t, recorder.Close())

	p := play(t, file.Bytes())
	rooms := 0
	p.Client().OnRoom(func(string) { rooms++ })
	require.ErrorIs(t, p.Update(time.Hour), io.EOF)
	require.Equal(t, 4, rooms, "each connection is recorded, and once")
	require.InDelta(t, 160*dt, p.Length(), float64(15*dt))
}

func TestARecordingSpansAResumeAndHoldsNoSecret(t *testing.T) {
	g := newGame(t, 1)
	var file bytes.Buffer
	var secret string
	recorder := record.NewRecorder(&file)
	dial := func() transport.Conn {
		conn := udp.Connect(g.network.Socket(netsim.Conditions{Latency: dt}), g.socket.Addr(), udp.DialConfig{})
		return recorder.Client(transport.Hook{Receive: func(_ transport.Conn, e transport.Event) bool {
			if message, err := wire.Parse(e.Data); err == nil && e.Kind == transport.Message && message.Kind == wire.KindWelcome {
				var welcome wire.Welcome
				require.NoError(t, msgpack.Unmarshal(message.Body, &welcome))
				secret = welcome.Secret
			}
			return false
		}}.Conn(conn))
	}
	live := replica.NewClient(dial(), schema, replica.ClientConfig{})
	g.clients = append(g.clients, live)
	g.run(cycle)
	live.Resume(dial())
	g.run(cycle - 10)
	require.NoError(t, recorder.Close())
	require.NotEmpty(t, secret)
	require.NotContains(t, file.String(), secret)

	p := play(t, file.Bytes())
	rooms := 0
	p.Client().OnRoom(func(string) { rooms++ })
	require.ErrorIs(t, p.Update(time.Hour), io.EOF)
	require.Equal(t, 2, rooms)
	require.Equal(t, live.ID(), p.Client().ID())
	for _, tick := range []time.Duration{cycle - 40, 2*cycle - 40, cycle - 30} {
		require.NoError(t, p.Seek(tick*dt))
		require.NoError(t, p.Update(0))
		g.check(t, p.Client(), false)
	}
}

func TestACutFilePlaysToItsLastWholeTick(t *testing.T) {
	g, file := recordServer(t, 4, 40)
	lengths := map[time.Duration]bool{}
	var last time.Duration
	for size := 0; size < len(file); size += 11 { // less than any frame
		p, err := record.NewPlayer(bytes.NewReader(file), int64(size), schema)
		if err != nil {
			require.Empty(t, lengths, "a longer file fails: %v", err)
			continue
		}
		require.False(t, p.Complete())
		require.GreaterOrEqual(t, p.Length(), last)
		last = p.Length()
		if !lengths[last] && last > 0 {
			require.ErrorIs(t, p.Update(time.Hour), io.EOF)
			require.Equal(t, int64((last+dt/2)/dt)+1, int64(p.Client().Tick()+1e-6))
			g.check(t, p.Client(), true)
		}
		lengths[last] = true
	}
	require.Len(t, lengths, 40)

	for name, damage := range map[string]func([]byte){
		"a flipped bit": func(b []byte) { b[0] ^= 1 },
		"zeros":         func(b []byte) { clear(b) },
	} {
		damaged := bytes.Clone(file)
		damage(damaged[len(file)*3/4:])
		p := play(t, damaged)
		require.False(t, p.Complete(), name)
		require.ErrorIs(t, p.Update(time.Hour), io.EOF, name)
		g.check(t, p.Client(), true)
	}
}

func TestOpeningSaysWhatIsWrong(t *testing.T) {
	_, file := recordServer(t, 1, 5)
	later := bytes.Clone(file)
	later[len("reckon-recording\n")]++
	for cause, data := range map[string][]byte{
		"not a Reckon recording":     []byte("some text that is longer than a header"),
		"it is of format 2":          later,
		"ends before its first tick": file[:30],
	} {
		_, err := record.NewPlayer(bytes.NewReader(data), int64(len(data)), schema)
		require.ErrorContains(t, err, cause)
	}
	_, err := record.NewPlayer(bytes.NewReader(file), int64(len(file)), entity.NewSchema("chess"))
	require.ErrorIs(t, err, replica.ErrSchema)
	_, err = record.Open(filepath.Join(t.TempDir(), "missing"), schema)
	require.ErrorIs(t, err, fs.ErrNotExist)
}

// The first release reads only protocol 1, and would misread today's state packets.
func TestARecordingNamesItsProtocol(t *testing.T) {
	_, file := recordServer(t, 1, 5)
	const header = "reckon-recording\n\x01\x00\x02\x00"
	require.Equal(t, header, string(file[:len(header)]))

	file[len(header)-2]++
	_, err := record.NewPlayer(bytes.NewReader(file), int64(len(file)), schema)
	require.ErrorContains(t, err, "it is of format 1 and protocol 3")
}

func TestCreateOverwritesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "match.rec")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	recorder, err := record.Create(path)
	require.NoError(t, err, "an empty file will do")
	g := newGame(t, 1)
	require.NoError(t, recorder.Server(g.m))
	g.run(10)
	require.NoError(t, recorder.Close())

	_, err = record.Create(path)
	require.ErrorIs(t, err, fs.ErrExist)
	p, err := record.Open(path, schema)
	require.NoError(t, err)
	require.True(t, p.Complete())
	require.NoError(t, p.Close())
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAStuckDiskEndsTheRecordingAndNotTheGame(t *testing.T) {
	if testing.Short() {
		t.Skip("fills 64 MiB")
	}
	s := entity.NewSchema("loud")
	noise := replica.DefineEvent[string](s, "noise", replica.MaxSize(2<<20))
	m, err := replica.NewManager(s, replica.Config{})
	require.NoError(t, err)
	defer m.Close()
	var file bytes.Buffer
	unstuck := make(chan struct{})
	recorder := record.NewRecorder(writerFunc(func(p []byte) (int, error) { <-unstuck; return file.Write(p) }))
	require.NoError(t, recorder.Server(m))
	now := time.Now()
	for range 70 {
		now = now.Add(dt)
		m.Receive(now)
		require.NoError(t, noise.Send(m, strings.Repeat("x", 1<<20)))
		m.Send(now)
	}
	require.ErrorContains(t, recorder.Err(), "64 MiB behind")
	close(unstuck)
	require.ErrorContains(t, recorder.Close(), "64 MiB behind")

	p, err := record.NewPlayer(bytes.NewReader(file.Bytes()), int64(file.Len()), s)
	require.NoError(t, err)
	require.False(t, p.Complete())
	require.Greater(t, p.Length(), 60*dt, "what was queued is still written")
}

func TestAFailedWriteIsReported(t *testing.T) {
	full := errors.New("disk full")
	recorder := record.NewRecorder(writerFunc(func([]byte) (int, error) { return 0, full }))
	g := newGame(t, 1)
	require.NoError(t, recorder.Server(g.m))
	g.run(10)
	require.ErrorIs(t, recorder.Close(), full)
}

func TestEventsAfterTheLastStateArePlayed(t *testing.T) {
	for _, ships := range []int{0, 1} {
		for seed := range uint64(8) {
			m := must(replica.NewManager(schema, replica.Config{Seed: seed}))
			t.Cleanup(func() { m.Close() })
			network := netsim.New(seed)
			socket := network.Socket(netsim.Conditions{})
			m.Serve(must(udp.NewListener(socket, udp.Config{})))
			for range ships {
				Ships.Spawn(m, &Ship{})
			}
			var files [2]bytes.Buffer
			ofServer, ofClient := record.NewRecorder(&files[0]), record.NewRecorder(&files[1])
			require.NoError(t, ofServer.Server(m))
			link := netsim.Conditions{Latency: 40 * time.Millisecond, Jitter: 30 * time.Millisecond}
			c := replica.NewClient(ofClient.Client(udp.Connect(network.Socket(link), socket.Addr(), udp.DialConfig{})), schema, replica.ClientConfig{})
			last := 90 + int64(seed)
			for m.Tick() < last+10 {
				m.Receive(network.Now())
				if m.Tick() == 60 || m.Tick() == last {
					require.NoError(t, Chime.Send(m, m.Tick()))
				}
				m.Send(network.Now())
				network.Advance(dt)
				require.NoError(t, c.Update(network.Now()))
			}
			require.NoError(t, errors.Join(ofServer.Close(), ofClient.Close()))
			for i := range files {
				p := play(t, files[i].Bytes())
				var chimes []int64
				Chime.Handle(p.Client(), func(_ replica.From, tick int64) { chimes = append(chimes, tick) })
				require.ErrorIs(t, p.Update(time.Minute), io.EOF)
				require.Equal(t, []int64{60, last}, chimes, "recording %d of %d ships, with seed %d", i, ships, seed)
			}
		}
	}
}
