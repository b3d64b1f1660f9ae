package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/reckon/reckon/internal/proto/wire"
	"github.com/reckon/reckon/internal/rpc"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/transport"
)

const (
	// maxEventsPerUpdate keeps a server that floods from stalling a frame for good.
	maxEventsPerUpdate = 1 << 14
	// welcomeTimeout leaves a cluster the time to place a room, and the game to set it up.
	welcomeTimeout = time.Minute
)

// receive takes the transport's events or, if untilJoined is set, only those up to the welcome.
func (c *Client) receive(untilJoined bool) {
	defer c.followRoom()
	for range maxEventsPerUpdate {
		if c.err != nil || untilJoined && c.joined {
			return
		}
		event, ok := c.link.Conn.Receive()
		if !ok {
			c.checkWelcomeTimeout()
			return
		}
		var err error
		switch event.Kind {
		case transport.State:
			if c.joined {
				_, err = c.epoch.ApplyState(event.Seq, event.Data, event.Time)
			}
		case transport.Message:
			err = c.handleMessage(event.Data, event.Time)
		case transport.Closed:
			c.err = session.WithRefusal(event.Err, c.refusal)
		}
		c.failOnError(err)
	}
}

func (c *Client) checkWelcomeTimeout() {
	switch {
	case c.joined:
	case c.helloAt.IsZero():
		c.helloAt = c.link.Now
	case c.link.Now.Sub(c.helloAt) > welcomeTimeout:
		c.fail(fmt.Errorf("%w: the server did not let the client join within %v: check that the room is being run, with Run or Receive", transport.ErrTimeout, welcomeTimeout))
	}
}

// failOnError ends the connection if err, which is about something that the server sent, is not nil.
func (c *Client) failOnError(err error) {
	if errors.Is(err, session.ErrSchema) {
		c.fail(fmt.Errorf("%w: %w", transport.ErrVersion, err))
	} else if err != nil {
		c.fail(rpc.ProtocolError(err))
	}
}

// handleMessage acts on one message. An error means that the server broke the protocol.
func (c *Client) handleMessage(data []byte, arrived time.Time) error {
	message, err := wire.Parse(data)
	switch {
	case err != nil:
		return err
	case message.Kind == wire.KindWelcome:
		return c.handleWelcome(message.Body, arrived)
	case message.Kind == wire.KindRedirect:
		return c.handleRedirect(message.Body)
	case message.Kind == wire.KindRefusal && !c.joined:
		c.refusal = wire.Refusal(message.Number)
		return nil
	case !c.joined:
		return nil // An unreliable event overtook the welcome.
	case message.Tick > wire.MaxTick:
		return errors.New("a message's tick is out of range")
	case c.isRelayed(&message):
		return c.relay.Handle(message.Body, c.link.Now)
	}
	if message.InStream() {
		c.stream.Count(&message)
	}
	switch message.Kind {
	case wire.KindAck:
		c.stream.HandleAck(message.Number)
	case wire.KindMissed:
		c.events.stopWaitingFor(message.Entity, message.Tick, c.link.Now)
	case wire.KindSynced, wire.KindBulk:
		applied, err := c.epoch.ApplyMessage(&message)
		if applied && message.Kind == wire.KindBulk {
			c.sendReliable(wire.Message{Kind: wire.KindGotBulk, Number: message.Number})
		}
		return err
	case wire.KindServers:
		return c.handleServers(message.Body)
	case wire.KindHold:
		c.sampler.hold = int(min(message.Number, maxHold))
	case wire.KindShift:
		c.sampler.handleShift(&message, c.epoch.Welcome.TickRate)
	case wire.KindOverride:
		return c.writer.handleOverride(&message)
	case wire.KindEvent:
		c.announceRoom() // The game may add handlers in OnRoom.
		if index, known := c.messages.local[message.Index]; known && c.handlers.Type(index) != nil {
			return c.events.add(message, index, c.link.Now)
		}
	case wire.KindCall:
		c.announceRoom()
		return c.dispatch(&message)
	case wire.KindReply:
		if message.Number == 0 && message.Failed {
			c.reportLoss(rpc.EventRefusal(&message))
		}
		return c.link.HandleReply(&message)
	default:
		return fmt.Errorf("message of unknown kind %d", message.Kind)
	}
	return nil
}

// handleWelcome ends the present epoch, so that every entity exits, and begins the next.
func (c *Client) handleWelcome(body []byte, arrived time.Time) error {
	next, err := NewEpoch(body, c.store, arrived, c.config.Delay)
	if err != nil {
		return err
	}
	c.narrower, err = c.store.Schema.CompareMessages(next.Welcome.Schema)
	if err != nil {
		return fmt.Errorf("%w: %w", session.ErrSchema, err)
	}
	if c.epoch.Mirror != nil {
		c.deliverEvents(untilEntity)
		c.events.carryOver(next.Welcome.Tick)
		c.retireStandIns(true)
		c.epoch.Mirror.Clear()
	}
	if err := c.sampler.restart(c.store.Schema, &next.Welcome); err != nil {
		return fmt.Errorf("%w: %w", session.ErrSchema, err)
	}
	next.Mirror.Inputs, next.Mirror.TickInputs, next.Mirror.StandInID = &c.sampler, &c.sampler, c.standIns.newID
	var loss error
	if !c.joined {
		loss = c.attachStream(&next.Welcome)
	}
	c.epoch, c.writer = next, writer{}
	c.messages = matchMessages(c.store.Schema.Messages(), next.Welcome.Schema.Messages)
	c.joined, c.entering, c.loaded, c.synced = true, true, false, false
	c.refusal, c.redial.giveUpAt = 0, time.Time{}
	c.follower.finish()
	if !c.config.Loads || c.loadedEarly {
		c.loadedEarly = false
		c.FinishLoading()
	}
	if loss != nil {
		c.link.FailCalls(loss)
		c.reportLoss(loss)
	}
	return nil
}
