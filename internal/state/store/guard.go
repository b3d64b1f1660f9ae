package store

// Guard catches a callback that calls back into its end's loop, which would corrupt the entities
// that the loop is working on. The zero value is idle.
type Guard struct{ method string }

// Enter records that a method of the loop has begun. It panics if one is already running.
func (g *Guard) Enter(method string) {
	if g.method != "" {
		panic("reckon: " + method + " was called during " + g.method + ", from a callback or another goroutine: call it only from the game's loop")
	}
	g.method = method
}

// Leave records that the method has returned.
func (g *Guard) Leave() { g.method = "" }
