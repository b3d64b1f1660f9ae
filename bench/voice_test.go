package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/scope"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/voice"
)

type talker struct {
	Pos     entity.Vec2 `net:"position,step=0.01,tolerance=0.05"`
	heading float64
}

// fullFrames is a codec that uses every byte that it may. It never decodes.
type fullFrames struct{ voice.Codec }

func (fullFrames) NewEncoder() (voice.Encoder, error) { return fullFrames{}, nil }

func (fullFrames) Encode(_ []float32, frame []byte) (int, error) { return len(frame), nil }

// party is players who walk in circles on a square, of 300 m for 1,000 of them, and see 50 m. They are real clients, on the
// real UDP protocol over a simulated network.
type party struct {
	tb       testing.TB
	network  *netsim.Network
	server   *replica.Manager
	relay    *voice.Server
	step     func()
	clients  []*replica.Client
	speakers []*voice.Client
	busy     time.Duration // in the server's Receive, Send and Relay
}

func newParty(tb testing.TB, players, speakers int, config voice.Config) *party {
	schema := entity.NewSchema("party")
	talkers, chat := entity.Define[talker](schema, "talker"), voice.Define(schema)
	server, err := replica.NewManager(schema, replica.Config{TickRate: tickRate, Workers: 1, Seed: 1})
	require.NoError(tb, err)
	tb.Cleanup(func() { server.Close() })
	p := &party{tb: tb, network: netsim.New(1), server: server, relay: chat.Serve(server, config)}
	socket, random := p.network.Socket(netsim.Conditions{}), rand.New(rand.NewPCG(1, 1))
	listener, err := udp.NewListener(socket, udp.Config{})
	require.NoError(tb, err)
	server.Serve(listener)
	side := 300 * math.Sqrt(float64(players)/1000)
	server.OnJoin(func(peer *replica.Peer) {
		id := talkers.Spawn(server, &talker{entity.Vec2{X: side * random.Float64(), Y: side * random.Float64()}, 2 * math.Pi * random.Float64()})
		peer.Own(id)
		peer.SetTeams(fmt.Sprint("squad ", id/5))
		peer.See(scope.Around(id, 50))
	})
	p.step = func() {
		for _, t := range talkers.All(server) {
			t.heading += 0.5 / tickRate
			y, x := math.Sincos(t.heading)
			t.Pos = t.Pos.Add(entity.Vec2{X: x, Y: y}.Scale(4.0 / tickRate))
		}
	}
	var voices []*voice.Client
	for range players {
		conn := udp.Connect(p.network.Socket(netsim.Conditions{Latency: 25 * time.Millisecond}), socket.Addr(), udp.DialConfig{ServerKey: listener.PublicKey()})
		client := replica.NewClient(conn, schema, replica.ClientConfig{})
		p.clients, voices = append(p.clients, client), append(voices, chat.Join(client, fullFrames{}))
	}
	for slices.ContainsFunc(voices, func(v *voice.Client) bool { return v.Speak(nil) != nil }) {
		p.tenth()
	}
	p.speakers = voices[:speakers]
	for range 10 {
		p.tenth()
	}
	return p
}

// tenth plays for a tenth of a second, which is three ticks and five frames of speech.
func (p *party) tenth() {
	const steps, perTick, perFrame = 30, 10, 6
	speech := slices.Repeat([]float32{0.5}, voice.FrameSamples)
	timed := func(f func(now time.Time)) {
		start := time.Now()
		f(p.network.Now())
		p.busy += time.Since(start)
	}
	for i := range steps {
		switch i % perTick {
		case 0:
			timed(p.server.Receive)
			p.step()
			timed(p.server.Send)
		case perTick / 2:
			timed(p.relay.Relay)
		case perTick - 1:
			for _, c := range p.clients {
				require.NoError(p.tb, c.Update(p.network.Now()))
			}
		}
		for j := i % perFrame; j < len(p.speakers); j += perFrame {
			require.NoError(p.tb, p.speakers[j].Speak(speech))
		}
		p.network.Advance(100 * time.Millisecond / steps)
	}
}

// sent returns what the server has sent so far.
func (p *party) sent() (frames, packets, bytes float64) {
	for peer := range p.server.Peers() {
		packets, bytes = packets+float64(peer.Stats().PacketsSent), bytes+float64(peer.Stats().BytesSent)
	}
	return float64(p.relay.Stats().Forwarded), packets, bytes
}

// BenchmarkVoice gives the server's cost for 1,000 players, of whom 100 speak.
func BenchmarkVoice(b *testing.B) { benchmarkParty(b, 1000) }

// BenchmarkThrong is the same for 5,000 and 500, where the choice of speakers has 25 times the pairs.
func BenchmarkThrong(b *testing.B) { benchmarkParty(b, 5000) }

func benchmarkParty(b *testing.B, players int) {
	for _, c := range []struct {
		name     string
		speakers int
		config   voice.Config
	}{
		{"silent", 0, voice.Config{}},
		{"near", players / 10, voice.Config{Rule: voice.Near(30)}},
		{"sight", players / 10, voice.Config{}},
		{"fewer", players / 10, voice.Config{FewerPackets: true}},
		{"team", players / 10, voice.Config{Rule: voice.SameTeam()}},
		{"everyone", players / 10, voice.Config{Rule: voice.Everyone()}},
	} {
		b.Run(c.name, func(b *testing.B) {
			p := newParty(b, players, c.speakers, c.config)
			framesBefore, packetsBefore, bytesBefore := p.sent()
			p.busy = 0
			for b.Loop() {
				p.tenth()
			}
			frames, packets, bytes := p.sent()
			seconds := float64(b.N) / 10
			b.ReportMetric(0, "ns/op") // that would include the clients
			b.ReportMetric(p.busy.Seconds()*1000/seconds/tickRate, "ms/tick")
			b.ReportMetric((frames-framesBefore)/seconds, "frames/s")
			b.ReportMetric((packets-packetsBefore)/seconds, "packets/s")
			b.ReportMetric((bytes-bytesBefore)/seconds/float64(players), "B/s/player")
		})
	}
}

func TestThePartyIsHeard(t *testing.T) {
	p := newParty(t, 12, 3, voice.Config{Rule: voice.Everyone()})
	before, _, _ := p.sent()
	p.tenth()
	after, _, _ := p.sent()
	require.EqualValues(t, 3*11*5, after-before)
}
