package codec

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
)

const bridgeMend = "update the older side, or give the changed field a new name"

// Bridge binds the same Go type to a peer's layout, matching fields by name. Store leaves alone
// the fields that the peer lacks, and Capture takes those that only the peer has as zero.
func (b *Binding) Bridge(remote *Layout) (*Binding, error) {
	if err := remote.Validate(); err != nil {
		return nil, err
	}
	own := b.source
	bridged := &Binding{
		Layout: remote, source: own, input: b.input, readOnly: b.readOnly,
		nodes: make([]node, len(remote.Fields)),
	}
	if remote.Position != nil {
		bridged.axes = own.axes
	}
	local := make(map[string]*node, len(own.nodes))
	for i := range own.nodes {
		local[own.Layout.Fields[i].Name] = &own.nodes[i]
	}
	if name := cmp.Or(reshapedField(own.Layout, remote), reshapedField(remote, own.Layout)); name != "" {
		return nil, fmt.Errorf("type %q, field %s: it is one value on one side, and separate fields on the other; %s", own.Layout.Name, name, bridgeMend)
	}
	for i := range remote.Fields {
		f := &remote.Fields[i]
		var err error
		bridged.nodes[i], err = b.bridge(local[f.Name], &f.Type)
		if err != nil {
			return nil, fmt.Errorf("type %q, field %s: %w; %s", own.Layout.Name, f.Name, err, bridgeMend)
		}
	}
	return bridged.prepare(), nil
}

// reshapedField returns the name of a field that is a single value in a, but a struct or an array in b, or
// "" if there is none. Matching by name alone would mistake that for one field removed and others
// added.
func reshapedField(a, b *Layout) string {
	whole := make(map[string]bool, len(a.Fields)+1)
	for i := range a.Fields {
		whole[a.Fields[i].Name] = true
	}
	if a.Position != nil {
		whole[a.Position.Name] = true
	}
	for i := range b.Fields {
		name := b.Fields[i].Name
		for end := range len(name) {
			if name[end] == '.' && whole[name[:end]] && !whole[name] {
				return name[:end]
			}
		}
	}
	return ""
}

func (b *Binding) bridge(local *node, remote *Type) (n node, err error) {
	if local == nil || local.goType == nil {
		return node{wire: remote}, nil
	}
	n, n.wire = *local, remote
	own := local.wire
	switch {
	case own.Kind.isNumber() && remote.Kind.isNumber():
		// An input is only sent, and Capture clamps and reports what does not fit.
		if !b.input && !canHold(local.goType, remote) {
			err = fmt.Errorf("a %v cannot hold every value of the peer's %s", local.goType, remote.describe())
		}
	case own.Kind != remote.Kind:
		err = fmt.Errorf("the peer's %v cannot be read as a %v", remote.Kind, local.goType)
	case n.array && !b.input && remote.MaxLen > own.MaxLen:
		err = fmt.Errorf("a %v cannot hold the peer's %d bytes", local.goType, remote.MaxLen)
	case own.Kind == KindStruct:
		n.members, err = b.bridgeMembers(local, remote)
	case own.Kind == KindMap:
		if !sameMembers(own.Key, remote.Key) {
			return n, fmt.Errorf("the peer's keys have other fields than %v", local.key.goType)
		}
		n.key, err = b.bridgeChild(local.key, remote.Key)
		if err == nil {
			n.elem, err = b.bridgeChild(local.elem, remote.Elem)
		}
	case local.elem != nil:
		n.elem, err = b.bridgeChild(local.elem, remote.Elem)
	}
	return n, err
}

func (b *Binding) bridgeChild(local *node, remote *Type) (*node, error) {
	n, err := b.bridge(local, remote)
	return &n, err
}

func (b *Binding) bridgeMembers(local *node, remote *Type) ([]node, error) {
	named := make(map[string]*node, len(local.members))
	for i := range local.members {
		named[local.wire.Members[i].Name] = &local.members[i]
	}
	members := make([]node, len(remote.Members))
	for i := range members {
		m := &remote.Members[i]
		var err error
		members[i], err = b.bridge(named[m.Name], &m.Type)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", m.Name, err)
		}
	}
	return members, nil
}

// sameMembers reports whether own has every member of remote. If a map's key lacked one, two distinct
// keys could become equal.
func sameMembers(own, remote *Type) bool {
	for _, m := range remote.Members {
		if !slices.ContainsFunc(own.Members, func(o Member) bool { return o.Name == m.Name }) {
			return false
		}
	}
	return true
}

// canHold reports whether the Go type t can hold every number of the remote type. A float counts as
// holding any number, at its own precision.
func canHold(t reflect.Type, remote *Type) bool {
	n := numberOf(t)
	if n.float {
		return true
	}
	if t.Kind() == reflect.Int || t.Kind() == reflect.Uint {
		n.size = 8
	}
	lo, hi := n.limits()
	switch remote.Kind {
	case KindInt:
		return remote.Lo >= lo && (remote.Hi < 0 || uint64(remote.Hi) <= hi)
	case KindInt64:
		return n.size == 8 && n.signed
	case KindUint64:
		return n.size == 8 && !n.signed
	case KindFixed:
		step := remote.real(1)
		return step == math.Trunc(step) && remote.real(uint64(remote.Lo)) >= float64(lo) && remote.real(uint64(remote.Hi)) <= float64(hi)
	}
	return false
}

func (t *Type) describe() string {
	if t.Kind == KindInt {
		return fmt.Sprintf("integer from %d to %d", t.Lo, t.Hi)
	}
	return t.Kind.String()
}
