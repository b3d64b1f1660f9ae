package mirror

// preloadBlock is how many entities are preloaded at a time. They fit in the processor's nearest caches.
const preloadBlock = 64

// preload reads what advance is about to need of some entities, to bring it into the processor's cache.
// The game's frame has usually pushed it out. Here the loads do not depend on each other, so their waits
// for memory overlap. The result means nothing, but the compiler would drop loads that have no use.
func preload(ghosts []*Ghost) (sum int64) {
	for _, g := range ghosts {
		sum += int64(g.ID) + int64(g.Path.Cap()) + g.leftAt + int64(g.stage) + g.jumpedAt + int64(g.raw[0]+g.Position[0]) + int64(len(g.smooth))
	}
	for _, g := range ghosts {
		if g.stage != gone && !g.resting {
			sum += g.Path.Preload()
		}
	}
	return sum
}
