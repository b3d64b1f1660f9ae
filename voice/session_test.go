package voice_test

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/transport/pipe"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/replica/replicatest"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/voice"
)

func (r *rig) openCellar(config voice.Config) *voice.Server {
	room, err := r.Rooms.Open("cellar")
	require.NoError(r.t, err)
	return chat.Serve(room, config)
}

func (r *rig) toCellar(p *player) {
	r.peer(p).Move("cellar", nil)
	r.Until(func() bool { return p.game.Room() == "cellar" && p.game.Synced() })
}

// drop cuts a player's link until it has timed out, and waits for it to resume.
func (r *rig) drop(p *player) {
	r.SetLink(p.game, netsim.Conditions{Loss: 1})
	r.Until(func() bool { return !p.game.Connected() })
	r.SetLink(p.game, steady)
	r.Until(p.game.Connected)
}

func TestAListenersMuteStopsTheBytesWhereverItGoes(t *testing.T) {
	r := newRig(t, replica.Config{Grace: time.Minute}, voice.Config{Rule: voice.Everyone()})
	cellar := r.openCellar(voice.Config{Rule: voice.Everyone()})
	ada, pest := r.join("ada", 0), r.join("pest", 1)
	speak(pest)
	r.listen(time.Second)
	r.requireHears(ada, pest)

	require.NoError(t, ada.SetMuted(pest.game.ID(), true))
	r.Run(time.Second / 30)
	clear(ada.heard)
	r.Run(200 * ms)
	sent := r.voice.Stats().Forwarded
	r.drop(ada)
	r.drop(pest)
	r.toCellar(pest)
	r.toCellar(ada)
	r.Run(time.Second)
	require.Equal(t, sent, r.voice.Stats().Forwarded)
	require.Zero(t, cellar.Stats().Forwarded)
	r.requireHears(ada)

	require.NoError(t, ada.SetMuted(pest.game.ID(), false))
	r.listen(time.Second)
	r.requireHears(ada, pest)
}

func TestAMuteThatIsSetWhileAwayHoldsFromTheResumeOn(t *testing.T) {
	r := newRig(t, replica.Config{Grace: time.Minute}, voice.Config{Rule: voice.Everyone()})
	ada, pest := r.join("ada", 0), r.join("pest", 1)
	speak(pest)
	r.Run(time.Second)
	r.SetLink(ada.game, netsim.Conditions{Loss: 1})
	r.Until(func() bool { return !ada.game.Connected() && !r.peer(ada).Connected() })
	require.NoError(t, ada.SetMuted(pest.game.ID(), true))
	sent := r.voice.Stats().Forwarded
	r.SetLink(ada.game, netsim.Conditions{Latency: 200 * ms})
	r.Until(ada.game.Connected)
	r.Run(time.Second)
	require.Equal(t, sent, r.voice.Stats().Forwarded)
}

func TestADeafPlayerIsSentNothingAndCanSpeak(t *testing.T) {
	r := newRig(t, replica.Config{}, voice.Config{})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	ada.SetDeaf(true)
	r.Run(time.Second)
	speak(bob)
	r.Run(time.Second)
	require.Zero(t, r.voice.Stats().Forwarded)
	speak(ada)
	r.listen(time.Second)
	r.requireHears(bob, ada)
	ada.SetDeaf(false)
	r.listen(time.Second)
	r.requireHears(ada, bob)
}

func TestTheServersMuteHoldsAgainstAClientThatIgnoresIt(t *testing.T) {
	config := voice.Config{Muted: func(p *replica.Peer) bool { return p.Data == "muted" }}
	r := newRig(t, replica.Config{}, config)
	cellar := r.openCellar(config)
	ada, pest := r.join("ada", 0), r.join("pest", 1)
	speak(ada, pest)
	r.peer(pest).Data = "muted"
	r.listen(time.Second)
	require.ErrorIs(t, pest.speakErr, voice.ErrMuted)
	r.requireHears(pest, ada)

	ada.says = 0
	pest.forge(20)
	r.toCellar(ada)
	r.toCellar(pest)
	r.Run(time.Second)
	r.requireHears(ada)
	require.Positive(t, cellar.Stats().Refused)
	require.Zero(t, cellar.Stats().Forwarded)

	pest.onFrame, r.peer(pest).Data = nil, nil
	r.listen(time.Second)
	require.NoError(t, pest.speakErr)
	r.requireHears(ada, pest)
}

func TestVoiceComesBackAfterAResumeAndEndsWithALeave(t *testing.T) {
	r := newRig(t, replica.Config{Grace: time.Minute}, voice.Config{})
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	speak(ada, bob)
	r.drop(ada)
	r.listen(time.Second)
	r.requireHears(ada, bob)
	r.requireHears(bob, ada)

	r.peer(ada).Kick("enough")
	r.listen(time.Second)
	r.requireHears(bob)
	require.Empty(t, ada.Speakers())
	require.ErrorIs(t, ada.speakErr, voice.ErrUnavailable)
}

func TestWhatIsSaidInOneRoomIsNotHeardInTheNext(t *testing.T) {
	for seed := range uint64(5) {
		r := newRig(t, replica.Config{Seed: seed + 1}, voice.Config{Rule: voice.Everyone()})
		r.openCellar(voice.Config{Rule: voice.Everyone()})
		// Each of the two is the first in its room, so they have the same number.
		above, ada, below := r.join("above", 1), r.join("ada", 0), r.join("below", 2)
		r.toCellar(below)
		r.SetLink(ada.game, netsim.Conditions{Latency: 80 * ms, Reorder: 0.3})
		above.says, below.says = 0.1, 0.2
		ada.onFrame = func() {
			if ada.game.Room() == "cellar" {
				ada.says = 0.4
			}
		}
		ada.says = 0.3
		r.Run(time.Second)
		r.toCellar(ada)
		r.Run(2 * time.Second)
		require.Equal(t, map[float32]bool{0.3: true}, above.of(ada).values)
		require.Equal(t, map[float32]bool{0.4: true}, below.of(ada).values)
		require.Equal(t, map[float32]bool{0.1: true}, ada.of(above).values)
		require.Equal(t, map[float32]bool{0.2: true}, ada.of(below).values)
	}
}

func TestVoiceThatIsServedLateFindsItsClients(t *testing.T) {
	r := &rig{t: t, World: replicatest.New(t, schema, replica.Config{})}
	ada, bob := r.join("ada", 0), r.join("bob", 1)
	speak(bob)
	r.listen(time.Second)
	require.ErrorIs(t, bob.speakErr, voice.ErrUnavailable)
	chat.Serve(r.Server, voice.Config{})
	r.listen(time.Second)
	r.requireHears(ada, bob)
}

// direct is a server whose clients have schemas of their own, over pipes.
type direct struct {
	t        *testing.T
	server   *replica.Manager
	listener *pipe.Listener
	clients  []*replica.Client
	now      time.Time
}

func newDirect(t *testing.T, s *entity.Schema) *direct {
	server, err := replica.NewManager(s, replica.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	d := &direct{t: t, server: server, listener: pipe.NewListener(), now: time.Unix(1e9, 0)}
	server.Serve(d.listener)
	return d
}

func (d *direct) link() pipe.Link { return pipe.Link{Now: func() time.Time { return d.now }} }

func (d *direct) add(c *replica.Client) *replica.Client {
	d.clients = append(d.clients, c)
	return c
}

// run plays for two seconds, in which a client speaks a frame in each tick. It returns the last result of that.
func (d *direct) run(speaker *voice.Client) error { return d.speak(60, speaker) }

// speak is run for any number of ticks and speakers.
func (d *direct) speak(ticks int, speakers ...*voice.Client) (err error) {
	for range ticks {
		d.now = d.now.Add(time.Second / 30)
		d.server.Receive(d.now)
		d.server.Send(d.now)
		for _, c := range d.clients {
			require.NoError(d.t, c.Update(d.now))
		}
		for _, speaker := range speakers {
			err = speaker.Speak(slices.Repeat([]float32{0.77}, voice.FrameSamples))
		}
	}
	return err
}

func TestOnlyOneEndHasVoice(t *testing.T) {
	plain := entity.NewSchema("talk")
	entity.Define[avatar](plain, "avatar")
	t.Run("the server", func(t *testing.T) {
		d := newDirect(t, schema)
		relay := chat.Serve(d.server, voice.Config{Rule: voice.Everyone()})
		d.add(replica.NewClient(d.listener.Dial(d.link()), plain, replica.ClientConfig{}))
		d.add(d.server.Connect(replica.ClientConfig{})) // which has it in its schema, and has not joined
		require.NoError(t, d.run(chat.Join(d.add(d.server.Connect(replica.ClientConfig{})), flat{})))
		require.Positive(t, relay.Stats().Received)
		require.Zero(t, relay.Stats().Forwarded)
	})
	t.Run("the client", func(t *testing.T) {
		d := newDirect(t, plain)
		c := d.add(replica.NewClient(d.listener.Dial(d.link()), schema, replica.ClientConfig{}))
		require.ErrorIs(t, d.run(chat.Join(c, flat{})), voice.ErrUnavailable)
		require.True(t, c.Synced())
	})
}

func TestRecordingsHoldNoVoice(t *testing.T) {
	d := newDirect(t, schema)
	chat.Serve(d.server, voice.Config{Rule: voice.Everyone()})
	var ofServer, ofClient bytes.Buffer
	recorders := []*record.Recorder{record.NewRecorder(&ofServer), record.NewRecorder(&ofClient)}
	require.NoError(t, recorders[0].Server(d.server))
	game := d.add(replica.NewClient(recorders[1].Client(d.listener.Dial(d.link())), schema, replica.ClientConfig{}))
	listener, speaker := chat.Join(game, flat{}), chat.Join(d.add(d.server.Connect(replica.ClientConfig{})), flat{})
	require.NoError(t, d.run(speaker))
	require.NoError(t, note.Send(d.server, []byte("an event")))
	require.NoError(t, d.run(speaker))
	require.Len(t, listener.Speakers(), 1)
	for i, recording := range []*bytes.Buffer{&ofServer, &ofClient} {
		require.NoError(t, recorders[i].Close())
		require.Equal(t, []string{"note"}, eventsOf(t, recording.Bytes()), "recording %d", i)
	}
}

// eventsOf returns the name of each event in a recording.
func eventsOf(t *testing.T, recording []byte) (names []string) {
	player, err := record.NewPlayer(bytes.NewReader(recording), int64(len(recording)), entity.NewSchema(""))
	require.NoError(t, err)
	core := (*client.Client)(player.Client())
	follow := func(string) {
		core.HandleAllEvents(func(name string, _ client.From, _ []byte) { names = append(names, name) })
	}
	core.OnRoom(follow)
	for err == nil {
		err = player.Update(10 * ms)
	}
	require.ErrorIs(t, err, io.EOF)
	return names
}
