package replica

// busy names the method of the loop that is under way, so that a callback which calls back into
// the loop is told so, rather than corrupting it.
type busy string

func (b *busy) begin(method busy) {
	if *b != "" {
		panic("reckon: " + string(method) + " was called during " + string(*b) + ", from a callback or another goroutine")
	}
	*b = method
}

func (b *busy) end() { *b = "" }
