package codec

import (
	"fmt"
	"reflect"

	"github.com/reckon/reckon/internal/proto/bitio"
	"github.com/reckon/reckon/internal/proto/msgpack"
)

// Decode is like Layout.Decode, for an update that is to be stored. It also fails, naming the field, if
// the Go type's own codec or msgpack refuses a value's bytes. Store would find that out too late, with
// part of the struct already written.
func (b *Binding) Decode(r *bitio.Reader, table *Strings) Update {
	u := b.Layout.Decode(r, table)
	for i := range u.changes {
		c := &u.changes[i]
		if err := b.nodes[c.field].checkDecodable(&b.Layout.Fields[c.field].Type, &c.value); err != nil {
			r.Fail(fmt.Errorf("type %q, field %s: %w", b.Layout.Name, b.Layout.Fields[c.field].Name, err))
			return Update{}
		}
	}
	return u
}

// checkDecodable checks that every opaque value within v can be decoded into its Go type.
func (n *node) checkDecodable(t *Type, v *value) (err error) {
	if n.goType == nil || !t.opaque || v.isZero() {
		return nil
	}
	if t.Kind.isText() {
		if _, err := n.unmarshal(v.text); err != nil {
			return fmt.Errorf("the peer's value cannot be read as a %v: %w", n.goType, err)
		}
	}
	for i := 0; i < len(v.items) && err == nil; i++ {
		switch item := &v.items[i]; t.Kind {
		case KindStruct:
			err = n.members[i].checkDecodable(&t.Members[i].Type, item)
		case KindMap:
			err = n.key.checkDecodable(t.Key, item.key())
			if err == nil {
				err = n.elem.checkDecodable(t.Elem, item.elem())
			}
		default:
			err = n.elem.checkDecodable(t.Elem, item)
		}
	}
	return err
}

// unmarshal undoes marshal, for any value but Go's zero.
func (n *node) unmarshal(text string) (reflect.Value, error) {
	made := reflect.New(n.goType)
	if n.wire.Kind == KindBinary {
		return made.Elem(), UnmarshalBinary([]byte(text), made.Elem())
	}
	return made.Elem(), msgpack.Unmarshal([]byte(text), made.Interface())
}
