package gen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/reckon/reckon/internal/proto/codec"
)

// node is a part of a value whose dotted names, such as "Gun.Ammo" and "Slots.2", have been nested again.
type node struct {
	name     string
	leaf     *codec.Type // nil if it is a struct or an array
	children []*node     // in order of their first fields
	byName   map[string]*node
}

// membersOf returns the fields of a layout, after a float64 for each axis of any position: "Pos.X",
// "Pos.Y" and perhaps "Pos.Z".
func membersOf(layout *codec.Layout) (members []codec.Member) {
	if p := layout.Position; p != nil {
		for _, axis := range []string{"X", "Y", "Z"}[:p.Dims] {
			members = append(members, codec.Member{Name: p.Name + "." + axis, Type: codec.Type{Kind: codec.KindFloat64}})
		}
	}
	for _, f := range layout.Fields {
		members = append(members, codec.Member{Name: f.Name, Type: f.Type})
	}
	return members
}

// nest returns the tree of members whose names are distinct.
func nest(members []codec.Member) (*node, error) {
	root := &node{}
	for i, m := range members {
		n := root
		for name := range strings.SplitSeq(m.Name, ".") {
			if n.leaf != nil {
				return nil, fmt.Errorf("the field %q lies inside another: give it a name= option with no dot", m.Name)
			}
			n = n.child(name)
		}
		if len(n.children) > 0 {
			return nil, fmt.Errorf("another field lies inside %q: give that one a name= option with no dot", m.Name)
		}
		n.leaf = &members[i].Type
	}
	return root, nil
}

// child returns the child of a name, which it adds if there is none.
func (n *node) child(name string) *node {
	if n.byName == nil {
		n.byName = map[string]*node{}
	}
	if n.byName[name] == nil {
		n.byName[name] = &node{name: name}
		n.children = append(n.children, n.byName[name])
	}
	return n.byName[name]
}

// isArray reports whether the children are called 0, 1 and so on.
func (n *node) isArray() bool {
	for i, child := range n.children {
		if child.name != strconv.Itoa(i) {
			return false
		}
	}
	return len(n.children) > 0
}
