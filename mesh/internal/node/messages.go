package node

import (
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/proto/msgpack"
	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/transport"
)

// protocol is the version of all that members say to each other. The directory keeps versions apart.
const protocol = 2

// ControlChannel carries the mesh's own messages, each a message in msgpack. The other channels carry the
// game's, as they are.
const ControlChannel = transport.Channels - 1

var (
	inOrder = transport.Delivery{Channel: ControlChannel}
	atOnce  = transport.Delivery{Channel: ControlChannel, Mode: transport.Unreliable, Priority: transport.High}
	surely  = transport.Delivery{Channel: ControlChannel, Mode: transport.Reliable, Priority: transport.High}
)

// message has one of its fields set.
type message struct {
	Heartbeat  *heartbeat  `msgpack:"h,omitempty"`
	Ack        *ack        `msgpack:"a,omitempty"`
	Checkpoint *delta      `msgpack:"checkpoint,omitempty"`
	Handover   *handover   `msgpack:"handover,omitempty"`
	Holds      *position   `msgpack:"holds,omitempty"` // between successors whose host is silent
	Farewell   *farewell   `msgpack:"farewell,omitempty"`
	Kick       *kickNotice `msgpack:"kick,omitempty"`
	Signal     []byte      `msgpack:"signal,omitempty"`
}

// heartbeat is the host's. Its lineup has every successor that the directory may list.
type heartbeat struct {
	Number uint64            `msgpack:"n"`
	Lineup rendezvous.Lineup `msgpack:"l"`
	Paused bool              `msgpack:"p,omitempty"`
}

// ack answers a heartbeat, and is a promise. It also follows each checkpoint.
type ack struct {
	Term      rendezvous.Term `msgpack:"t"`
	Heartbeat uint64          `msgpack:"n"`
	Holds     position        `msgpack:"h"`
}

// handover makes a successor the host. It follows the last checkpoint.
type handover struct {
	Lineup rendezvous.Lineup `msgpack:"lineup"` // with the successors whose promises it needs
	Listed []uint32          `msgpack:"listed"` // those of them that the directory is sure to list
	// The directory may not have heard of these kicks.
	Kicked []uint32 `msgpack:"kicked,omitempty"`
	Bans   []string `msgpack:"bans,omitempty"`
}

// farewell says that the sender has hosted no term after this one, and never will.
type farewell struct {
	Term rendezvous.Term `msgpack:"term"`
	End  bool            `msgpack:"end,omitempty"` // from the host: the game is over
}

type kickNotice struct {
	Reason string `msgpack:"reason"`
}

// send reports whether a message was queued. If not, the link is down or its queue is full.
func (m *member) send(msg message, how transport.Delivery) bool {
	data, err := msgpack.Marshal(msg)
	return err == nil && m.linked && m.link.Send(data, how) == nil
}

// handleControl acts on one of the mesh's own messages. An error means that its sender broke the protocol.
func (n *Node) handleControl(from *member, data []byte, arrived time.Time) error {
	var msg message
	if err := msgpack.Unmarshal(data, &msg); err != nil {
		return err
	}
	switch {
	case msg.Heartbeat != nil:
		return n.handleHeartbeat(from, msg.Heartbeat, arrived)
	case msg.Ack != nil:
		n.handleAck(from, msg.Ack)
	case msg.Checkpoint != nil:
		return n.handleCheckpoint(from, msg.Checkpoint)
	case msg.Handover != nil:
		return n.handleHandover(from, msg.Handover)
	case msg.Holds != nil:
		from.holds, from.holdsAt = *msg.Holds, n.now
	case msg.Farewell != nil:
		from.farewell = msg.Farewell
		n.markGone(from, transport.ErrClosed)
	case msg.Kick != nil:
		if from.ID == n.lineup.Host {
			n.leave(kickError(msg.Kick.Reason))
		}
	case len(msg.Signal) > rendezvous.MaxSignal:
		return fmt.Errorf("a signal has %d bytes", len(msg.Signal))
	case msg.Signal != nil:
		_ = n.config.Network.HandleSignal(from.ID, msg.Signal) // a bad one harms only the sender's own path
	default:
		return errors.New("a message is of no known kind")
	}
	return nil
}

// Signal sends one of the Network's messages over the link to a member, if there is one. Paths are then
// repaired while the directory is away.
func (n *Node) Signal(to uint32, signal []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if m := n.member(to); m != nil {
		m.send(message{Signal: signal}, atOnce)
	}
}
