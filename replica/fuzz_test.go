package replica_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/pipe"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport"
)

// tamperer alters what one end sends. Its script is a list of edits of four bytes each: how many
// packets to let by first, what to do, where in the packet, and with which byte. Starting from honest
// play reaches far deeper than packets made from nothing.
type tamperer struct {
	transport.Conn
	script []byte
	passed byte
	last   []byte
}

func (c *tamperer) edit(data []byte) []byte {
	data = slices.Clone(data)
	for ; len(c.script) >= 4 && c.passed >= c.script[0]%32; c.script, c.passed = c.script[4:], 0 {
		how, value := c.script[1], c.script[3]
		i := min((int(how/8)<<8|int(c.script[2]))%(len(data)+1), len(data))
		switch how % 8 {
		case 0, 1:
			if i < len(data) {
				data[i] ^= value
			}
		case 2:
			data = data[:i]
		case 3:
			data = slices.Insert(data, i, value)
		case 4:
			data = slices.Insert(data, i, slices.Repeat([]byte{255}, int(value%12))...)
		case 5:
			data = slices.Delete(data, i, min(i+1, len(data)))
		case 6:
			data = slices.Clone(c.last)
		case 7:
			n := min(int(value), len(c.script)-4)
			data, c.script = append(data[:i], c.script[4:4+n]...), c.script[n:]
		}
	}
	c.passed, c.last = c.passed+1, data
	return data
}

func (c *tamperer) Send(data []byte, how transport.Delivery) error {
	return c.Conn.Send(c.edit(data), how)
}

func (c *tamperer) SendState(now time.Time, data []byte) (uint64, error) {
	data = c.edit(data)
	return c.Conn.SendState(now, data[:min(len(data), transport.MaxState)])
}

// accepted is a listener of connections that were accepted elsewhere.
type accepted struct {
	transport.Listener
	conns []transport.Conn
}

func (l *accepted) Accept() (conn transport.Conn, ok bool) {
	if ok = len(l.conns) > 0; ok {
		conn, l.conns = l.conns[0], l.conns[1:]
	}
	return conn, ok
}

// playTampered plays a short game that uses every kind of message, between a server, a client whose
// link is tampered with, and a bystander, who must come to no harm.
func playTampered(t *testing.T, up, down []byte) {
	m, err := replica.NewManager(game, replica.Config{Logger: quiet, Seed: 1})
	require.NoError(t, err)
	defer m.Close()
	now, listener := time.Unix(1e9, 0), pipe.NewListener()
	link := pipe.Link{Now: func() time.Time { return now }}
	tampered := replica.NewClient(&tamperer{Conn: listener.Dial(link), script: up}, game, replica.ClientConfig{})
	bystander := replica.NewClient(listener.Dial(link), game, replica.ClientConfig{})
	first, _ := listener.Accept()
	second, _ := listener.Accept()
	m.Serve(&accepted{listener, []transport.Conn{&tamperer{Conn: first, script: down}, second}})

	bag, ball, comet, gauge := &Bag{Blob: noise(1, 1500), Counts: map[string]int{}}, &Hero{Vel: at(3, 0)}, &Mover{}, &Gauge{}
	bagID, ballID := Bags.Spawn(m, bag), Balls.Spawn(m, ball)
	Comets.Spawn(m, comet)
	Birds.Spawn(m, comet)
	Gauges.Spawn(m, gauge)
	m.OnJoin(func(p *replica.Peer) {
		p.Own(Heroes.Spawn(m, &Hero{}))
		p.Own(Cursors.Spawn(m, &Cursor{}))
	})
	replica.CheckWrites(m, Cursors, func(_ replica.From, _, proposed *Cursor) bool { return proposed.Color%5 != 0 })
	Steer.Handle(m, func(p *replica.Peer, in Stick) {
		require.LessOrEqual(t, math.Abs(in.X), 1.0)
		require.False(t, math.IsNaN(in.Aim.X) || math.IsInf(in.Aim.X, 0))
		p.Rewind(func() {})
	})
	for _, end := range []entity.World{m, tampered} {
		replica.Predict(end, Heroes, Steer, steer)
		heard(Loose, end)
		heard(Upload, end)
		Double.Handle(end, double)
	}
	Steer.Sample(tampered, func() Stick { return Stick{X: 1, Aim: at(float64(m.Tick()), 0)} })
	story(Units, tampered)
	tick := func() {
		m.Send(now)
		now = now.Add(time.Second / 30)
		_ = tampered.Update(now) // it may well end
		require.NoError(t, bystander.Update(now))
		m.Receive(now)
	}

	var unit netid.ID
	for i := range 20 {
		bounce(ball, time.Second/30)
		comet.Pos, gauge.Turn = circle(float64(i*i)), float64(i)
		bag.Items, bag.Word, bag.Extra = append(bag.Items, i), []string{"a", "b"}[i%2], i
		bag.Counts[bag.Word]++
		if _, cursor := Cursors.Mine(tampered); cursor != nil {
			cursor.Color, cursor.Glow, cursor.Pos.X = i, float32(i), float64(i)
		}
		if i%4 == 2 {
			m.Despawn(unit)
			unit = Units.Spawn(m, &Unit{Target: bagID})
			// Sends fail once the tampered connection has ended.
			_ = Loose.Send(replica.About(m, unit), []any{i, "x"})
			_ = Loose.Send(tampered, map[string]any{"i": i})
			_ = Upload.Send(tampered, make([]byte, 300))
			_ = Double.Send(tampered, i, nil)
			for p := range m.Peers() {
				_ = Double.Send(p, i, nil)
			}
		}
		tick()
	}
	for _, cursor := range Cursors.All(m) {
		require.True(t, cursor.Color >= 0 && cursor.Color <= 255)
		require.False(t, math.IsNaN(float64(cursor.Glow)) || math.IsInf(float64(cursor.Glow), 0))
	}
	if len(up)+len(down) == 0 {
		require.NoError(t, tampered.Update(now))
		require.Equal(t, 2, Cursors.Len(tampered))
	}
	tampered.Close()
	m.Despawn(ballID)
	for range 30 {
		tick()
	}
	require.NoError(t, replicatest.Diff(m, bystander))
}

func seedScripts(f *testing.F) {
	f.Add([]byte{})
	for i := range 64 {
		script := noise(byte(i), 4+i%3*4)
		script[0] = byte(i)
		f.Add(script)
	}
}

func FuzzAHostileClient(f *testing.F) {
	seedScripts(f)
	f.Fuzz(func(t *testing.T, script []byte) { playTampered(t, script, nil) })
}

func FuzzAHostileServer(f *testing.F) {
	seedScripts(f)
	f.Fuzz(func(t *testing.T, script []byte) { playTampered(t, nil, script) })
}
