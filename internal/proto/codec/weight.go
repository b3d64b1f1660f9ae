package codec

// MaxWeight limits the weight of one update, and of all that a client holds. A weight is an estimate of
// memory, in bytes. It is counted separately from the bytes on the wire, because with a peer's layout
// one bit can stand for an element of a list, or for 64 KB of zeros in a byte array.
const MaxWeight = 1 << 30

// These are the weights of a field and of a value within a field, on a 64-bit machine.
const (
	fieldWeight = 16
	valueWeight = 48
)

// Weight returns the weight of the values that u holds.
func (u *Update) Weight() int64 { return u.weight }

// Weight returns the weight of a state. No state weighs less than the zero State.
func (l *Layout) Weight(s *State) int64 {
	weight := fieldWeight * int64(len(l.slots))
	for i, slot := range l.slots {
		if slot.part >= 0 {
			v := s.get(l, i)
			weight += l.Fields[i].Type.weight(&v)
		}
	}
	return weight
}

func (t *Type) weight(v *value) int64 {
	weight := valueWeight + t.textWeight(v.text)
	for i := range v.items {
		switch item := &v.items[i]; t.Kind {
		case KindStruct:
			weight += t.Members[i].Type.weight(item)
		case KindMap:
			weight += valueWeight + t.Key.weight(item.key()) + t.Elem.weight(item.elem())
		default:
			weight += t.Elem.weight(item)
		}
	}
	return weight
}

func (t *Type) textWeight(text string) int64 {
	if t.Padded && t.Kind.isText() {
		return int64(t.MaxLen)
	}
	return int64(len(text))
}
