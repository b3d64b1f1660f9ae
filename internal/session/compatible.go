package session

import (
	"errors"
	"fmt"
	"hash/fnv"
	"reflect"
	"slices"

	"github.com/reckon/reckon/internal/persist/values"
)

// The servers of a cluster may run different builds of the game. None takes in a Transfer of which it
// would drop a part, unless the game has named that part in Codec.Discard.

// dataName stands for Peer.Data in Codec.Discard, as a type's name does for that type.
const dataName = "Peer.Data"

// ErrUnreadable is wrapped by the error of a Transfer that this server's types cannot hold.
var ErrUnreadable = errors.New("this server's types cannot hold all of the data")

// Shape returns a number that is the same on two servers only if each can read all that the other writes.
func (c *Codec) Shape() uint64 {
	sum := fnv.New64a()
	for _, t := range c.Schema.Types() {
		fmt.Fprintf(sum, "%q", t.Name)
		values.WriteShape(sum, reflect.TypeOf(t.New()))
	}
	if c.NewData != nil && c.NewData() != nil {
		values.WriteShape(sum, reflect.TypeOf(c.NewData()))
	}
	return sum.Sum64()
}

// checkDrop is told of a field that has a value in a Transfer, and that this server's type lacks.
func (c *Codec) checkDrop(typeName, field string) error {
	name := typeName + "." + field
	if slices.Contains(c.Discard, name) {
		return nil
	}
	return fmt.Errorf("this build has no such field: upgrade it, or to drop the value add %q to the cluster's Config.Discard", name)
}

// encodeData returns Peer.Data as a Player has it. What cannot be encoded is left out, which is an
// error unless the game has asked for it.
func (c *Codec) encodeData(data any) (encoded []byte, typed bool, err error) {
	if data == nil {
		return nil, false, nil
	}
	pointer := any(&data)
	typed = c.NewData != nil && reflect.TypeOf(data) == reflect.TypeOf(c.NewData())
	if typed {
		pointer = data
	}
	encoded, err = values.Marshal(pointer)
	if err != nil && !slices.Contains(c.Discard, dataName) {
		return nil, typed, fmt.Errorf("a Peer.Data of type %T cannot reach another server: set Config.NewData to return that type, "+
			"or in a cluster add %q to Config.Discard to let it arrive as nil: %w", data, dataName, err)
	}
	return encoded, typed, nil
}

// DataOnly returns a Player with nothing but its Data and its DataErr.
func (c *Codec) DataOnly(data any) (player Player) {
	player.Data, player.Typed, player.DataErr = c.encodeData(data)
	return player
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnreadable, err)
}
