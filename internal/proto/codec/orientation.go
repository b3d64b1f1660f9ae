package codec

import (
	"errors"
	"fmt"
	"math"
)

// This file is the field tagged orientation, which turns the offsets of the entities that are attached
// to its own.

// checkOrientation validates a field that is tagged orientation, given the fields before it.
func (l *Layout) checkOrientation(f *Field, earlier []Field) error {
	for i := range earlier {
		if earlier[i].Orientation {
			return fmt.Errorf("%.64q is already the orientation; remove orientation from one", earlier[i].Name)
		}
	}
	switch {
	case f.Type.Kind != KindAngle && f.Type.Kind != KindQuat:
		return fmt.Errorf("a %v cannot be the orientation; use an angle or a quaternion", f.Type.Kind)
	case l.Position == nil:
		return errors.New("an orientation needs a position; tag one, or remove orientation")
	case f.Type.Kind == KindQuat && l.Position.Dims < 3:
		return errors.New("a quaternion cannot turn a position with 2 axes; use an angle")
	case f.Owner || f.Team || f.Group != "":
		return errors.New("an orientation must be sent to everyone who sees the entity; remove owner, team and group from it")
	}
	return nil
}

// Orientation returns the field that is tagged orientation, or nil, and its index.
func (l *Layout) Orientation() (*Field, int) {
	if l.orientation == 0 {
		return nil, 0
	}
	return &l.Fields[l.orientation-1], l.orientation - 1
}

// Orientation returns the orientation that the struct at p has, unrounded. It is false if the Go type
// has no such field.
func (b *Binding) Orientation(p Ptr) (held Amount, ok bool) {
	field, index := b.Layout.Orientation()
	if field == nil {
		return held, false
	}
	n := &b.nodes[index]
	for c := range n.components() {
		held[c] = n.component(p, c)
	}
	return held, n.components() > 0
}

// Turn returns an offset, which has the height last, as turned by an orientation. One that is zero or not
// finite does not turn it.
func (l *Layout) Turn(orientation Amount, offset [3]float64) [3]float64 {
	return l.turn(orientation, offset, 1)
}

// TurnBack undoes Turn.
func (l *Layout) TurnBack(orientation Amount, offset [3]float64) [3]float64 {
	return l.turn(orientation, offset, -1)
}

func (l *Layout) turn(q Amount, v [3]float64, sense float64) [3]float64 {
	field, _ := l.Orientation()
	squared := q[0]*q[0] + q[1]*q[1] + q[2]*q[2] + q[3]*q[3]
	if field == nil || !(squared > 0) || math.IsInf(squared, 0) {
		return v
	}
	if l.Position.YUp {
		sense = -sense // Swapping two axes makes a mirror image.
	}
	if field.Type.Kind == KindAngle {
		sin, cos := math.Sincos(sense * q[0])
		return [3]float64{v[0]*cos - v[1]*sin, v[0]*sin + v[1]*cos, v[2]}
	}
	if field.Type.WFirst {
		q = Amount{q[1], q[2], q[3], q[0]}
	}
	if l.Position.YUp {
		q[1], q[2] = q[2], q[1]
	}
	q[3] *= sense
	turned := multiply(multiply(q, Amount{v[0], v[1], v[2], 0}), Amount{-q[0], -q[1], -q[2], q[3]})
	return [3]float64{turned[0] / squared, turned[1] / squared, turned[2] / squared}
}

// SwapUp converts a point between the game's own axes and those with the height last. An axis that the
// position lacks becomes zero.
func (p *Position) SwapUp(v [3]float64) [3]float64 {
	if p.Dims < 3 {
		v[2] = 0
	} else if p.YUp {
		v[1], v[2] = v[2], v[1]
	}
	return v
}
