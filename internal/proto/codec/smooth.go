package codec

import "math"

// Amount is the value of a smooth field as it is drawn: a quaternion, or a number and three zeros.
type Amount = [4]float64

// Change is the way from one Amount to another: a rotation vector, or a number and two zeros.
type Change [3]float64

// Scale returns c times k.
func (c Change) Scale(k float64) Change { return Change{c[0] * k, c[1] * k, c[2] * k} }

// Dot returns the dot product of c and o.
func (c Change) Dot(o Change) float64 { return c[0]*o[0] + c[1]*o[1] + c[2]*o[2] }

// SmoothFields returns the indexes of the fields that are tagged smooth.
func (l *Layout) SmoothFields() (fields []int) {
	for i := range l.Fields {
		if l.Fields[i].Smooth {
			fields = append(fields, i)
		}
	}
	return fields
}

// Amount returns the value that a smooth field has in a state.
func (l *Layout) Amount(s *State, field int) Amount {
	return l.Fields[field].Type.amount(s.get(l, field).word)
}

// UpdatedAmount returns the value that an update gives a smooth field, or false if it gives none.
func (l *Layout) UpdatedAmount(u *Update, field int) (Amount, bool) {
	for i := range u.changes {
		if u.changes[i].field == field {
			return l.Fields[field].Type.amount(u.changes[i].word), true
		}
	}
	return l.Fields[field].Type.amount(0), u.mode.clears(l.slots[field])
}

func (t *Type) amount(word uint64) Amount {
	if t.Kind == KindQuat {
		return t.quat(word)
	}
	return Amount{t.real(word)}
}

// Between returns the change from a to b, the short way round. It is zero if there is no way, as
// from a NaN or the zero quaternion.
func (t *Type) Between(a, b Amount) Change {
	switch d := b[0] - a[0]; {
	case a == b:
		return Change{}
	case t.Kind == KindQuat:
		return rotationVector(multiply(b, Amount{-a[0], -a[1], -a[2], a[3]}))
	case t.Kind == KindAngle:
		return Change{math.Remainder(d, 2*math.Pi)}
	case math.Abs(d) < math.MaxFloat32*4:
		return Change{d}
	}
	return Change{}
}

// Moved returns a after a change, within the range of the field.
func (t *Type) Moved(a Amount, c Change) Amount {
	switch x := a[0] + c[0]; {
	case c == Change{}:
		return a
	case t.Kind == KindQuat:
		angle := math.Sqrt(c.Dot(c))
		sin, cos := math.Sincos(angle / 2)
		if angle == 0 {
			return a
		}
		return multiply(Amount{c[0] * sin / angle, c[1] * sin / angle, c[2] * sin / angle, cos}, a)
	case t.Kind == KindAngle:
		return Amount{math.Remainder(x, 2*math.Pi)}
	case t.Kind == KindFixed:
		return Amount{min(max(x, t.real(uint64(t.Lo))), t.real(uint64(t.Hi)))}
	default:
		return Amount{x}
	}
}

func multiply(a, b Amount) Amount {
	return Amount{
		a[3]*b[0] + a[0]*b[3] + a[1]*b[2] - a[2]*b[1],
		a[3]*b[1] - a[0]*b[2] + a[1]*b[3] + a[2]*b[0],
		a[3]*b[2] + a[0]*b[1] - a[1]*b[0] + a[2]*b[3],
		a[3]*b[3] - a[0]*b[0] - a[1]*b[1] - a[2]*b[2],
	}
}

// rotationVector returns the axis of a quaternion, times its angle of at most half a turn.
func rotationVector(q Amount) Change {
	axis := Change{q[0], q[1], q[2]}
	sin := math.Sqrt(axis.Dot(axis))
	if sin == 0 {
		return Change{}
	}
	return axis.Scale(math.Copysign(2*math.Atan2(sin, math.Abs(q[3]))/sin, q[3]))
}

// Show writes a drawn value to a smooth field of a struct.
func (b *Binding) Show(p Ptr, field int, amount Amount) {
	if !b.stores(field) {
		return
	}
	n := &b.nodes[field]
	p = p.add(n.offset)
	if n.wire.Kind != KindQuat {
		p.put(n.number.size, n.number.fromFloat(amount[0]))
		return
	}
	for i, x := range amount {
		n.vector[i].set(p, x)
	}
}
