package voice

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/reckon/reckon/internal/client"
	"github.com/reckon/reckon/internal/proto/voicewire"
	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/voice/internal/jitter"
)

// [Client.Speak] returns these errors. Both are temporary, so a game may keep calling it.
var (
	// ErrUnavailable means that the room has no voice, or that the client is not in a room. It is also
	// returned for one round trip after the client joins, moves or resumes, until it learns that the room
	// has voice.
	ErrUnavailable = errors.New("voice is not available")
	// ErrMuted means that the server has muted the player: see Config.Muted.
	ErrMuted = errors.New("muted by the server")
)

// Client sends a player's speech, and plays that of the others. It is safe for concurrent use, so an audio
// library may call it from its own threads. Speech arrives during replica.Client.Update, so call that at
// least 30 times a second.
type Client struct {
	capture capture
	output  output

	mu      sync.Mutex
	route   route
	status  status // the zero value until the server has told it
	deaf    bool
	mutes   []uuid.UUID // in ascending order
	changed bool        // the server has yet to be told of those
}

// route is the way to the server's relay. The zero value is none.
type route struct {
	conn         transport.Conn
	index, epoch uint64
	now          time.Time // of the latest Update
}

func (r route) send(message voicewire.Message, how transport.Delivery) error {
	message.Epoch = r.epoch
	event := wire.Message{Kind: wire.KindEvent, Index: r.index, Unreliable: true, Body: message.Append(nil)}
	return r.conn.Send(event.Append(nil), how)
}

// Join connects a game's client to the voice chat, from its next Update on, in every room that has voice.
// Call it on the goroutine that calls Update. It panics if that client has already joined the chat.
func (c *Chat) Join(game *replica.Client, codec Codec) *Client {
	if codec == nil {
		panic("reckon: voice needs a Codec, such as that of package voice/opus")
	}
	v := &Client{capture: capture{codec: codec}, output: output{codec: codec, margin: jitter.FirstMargin}}
	core := (*client.Client)(game)
	core.SetRelay(c.event, &receiver{Client: v, game: core})
	return v
}

// SetMuted mutes or unmutes another player, for this listener only. The server does not send a muted voice.
// The setting lasts when the client resumes, or moves to another room or server. It fails if 1,024 players
// are already muted.
func (c *Client) SetMuted(player uuid.UUID, muted bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch i, found := slices.BinarySearchFunc(c.mutes, player, voicewire.ComparePlayers); {
	case found == muted:
		return nil
	case found:
		c.mutes = slices.Delete(c.mutes, i, i+1)
	case len(c.mutes) == voicewire.MaxMuted:
		return fmt.Errorf("%w: %d players are muted already", transport.ErrTooLarge, voicewire.MaxMuted)
	default:
		c.mutes = slices.Insert(c.mutes, i, player)
	}
	c.changed = true
	return nil
}

// SetDeaf mutes or unmutes everyone at once. A deaf player can still speak.
func (c *Client) SetDeaf(deaf bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deaf, c.changed = deaf, c.changed || deaf != c.deaf
}

// silences reports whether a player is not to be heard. The caller holds mu.
func (c *Client) silences(player uuid.UUID) bool {
	_, muted := slices.BinarySearchFunc(c.mutes, player, voicewire.ComparePlayers)
	return muted || c.deaf
}

// receiver implements client.Relay, on the game's goroutine.
type receiver struct {
	*Client
	game *client.Client
	in   voicewire.Message
}

// follow points the route at the game's present connection and epoch. The caller holds mu.
func (r *receiver) follow(now time.Time) {
	var next route
	if index, ok := r.game.RelayIndex(); ok {
		next = route{conn: r.game.Conn(), index: index, epoch: r.game.Welcome().Epoch, now: now}
	}
	if next.conn != r.route.conn || next.epoch != r.route.epoch {
		r.status, r.changed = status{}, true
		r.output.reset()
	}
	r.route = next
}

// Handle implements client.Relay.
func (r *receiver) Handle(body []byte, now time.Time) error {
	if err := r.in.Parse(body); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.follow(now)
	if r.in.Epoch != r.route.epoch {
		return nil
	}
	switch r.in.Kind {
	case voicewire.KindStatus:
		r.status = status{r.in.Muted, r.in.Bitrate, r.in.LowBitrate}
	case voicewire.KindAsk:
		r.changed = true
	case voicewire.KindHear:
		r.output.add(r.in.Frames, now, r.silences)
	default:
		return fmt.Errorf("the server sent a voice message of kind %d", r.in.Kind)
	}
	return nil
}

// Update implements client.Relay.
func (r *receiver) Update(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.follow(now)
	r.output.update(now, r.silences)
	if r.changed && r.route.conn != nil {
		listen := voicewire.Message{Kind: voicewire.KindListen, Deaf: r.deaf, Mutes: r.mutes}
		r.changed = r.route.send(listen, controlDelivery) != nil
	}
}
