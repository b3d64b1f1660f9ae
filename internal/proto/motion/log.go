package motion

// Shards is how many goroutines can write to a Log at once.
const Shards = 1 << shardBits

const (
	shardBits = 3
	// A log holds a little over a second, within these bounds in ticks. A viewer whose base was
	// replaced before that is sent absolute keyframes.
	minHistory, maxHistory = 32, 256
	// minPage is the size in keyframes below which a page is not worth shrinking.
	minPage = 8
)

// Log holds the keyframes that a world's tracks have lately replaced, filed by the tick at which
// that happened. The few recent ticks that deltas are coded from then lie together in memory, and
// an entity at rest takes up none.
type Log struct {
	tick  int64
	ticks [][Shards]Page // a ring, whose length is a power of two

	// The most keyframes in one page, in this turn of the ring and in the one before.
	fullest, fullestBefore int
}

// Page is one goroutine's part of one tick.
type Page struct {
	log   *Log
	keys  []logged
	shard uint32
	_     [24]byte // keeps two pages off one cache line
}

type logged struct {
	Key
	link uint32 // to the keyframe before, among the pages of this one's tick; 0 for none
}

// NewLog returns an empty log for a world of the given ticks per second.
func NewLog(tickRate float64) *Log { return &Log{ticks: make([][Shards]Page, History(tickRate))} }

// History returns for how many ticks the log of such a world remembers a keyframe that has been replaced.
func History(tickRate float64) int {
	history := minHistory
	for float64(history) <= tickRate+1 && history < maxHistory {
		history *= 2
	}
	return history
}

// Begin starts a tick, which must be later than the last.
func (l *Log) Begin(tick int64) {
	last := l.pages(l.tick)
	if turn := int64(len(l.ticks)); tick/turn != l.tick/turn {
		l.fullest, l.fullestBefore = 0, l.fullest
	}
	l.tick = tick
	for shard := range l.pages(tick) {
		page, count := l.Page(shard), len(last[shard].keys)
		l.fullest = max(l.fullest, count)
		if cap(page.keys) < count {
			// It is about to be as full as the last, which is no reason to grow it bit by bit.
			page.keys = make([]logged, 0, count*3/2)
		} else if needed := max(l.fullest, l.fullestBefore, minPage); cap(page.keys) > 3*needed {
			// Otherwise every page would in time be as large as the busiest tick that there ever was.
			page.keys = make([]logged, 0, needed)
		}
		page.log, page.keys, page.shard = l, page.keys[:0], uint32(shard)
	}
}

// Page returns one shard of the present tick.
func (l *Log) Page(shard int) *Page { return &l.pages(l.tick)[shard] }

func (l *Log) pages(tick int64) *[Shards]Page { return &l.ticks[tick&int64(len(l.ticks)-1)] }

func (p *Page) add(key *logged) (link uint32) {
	p.keys = append(p.keys, *key)
	return uint32(len(p.keys))<<shardBits | p.shard
}

// remembers reports whether the keyframe that key replaced is still there.
func (l *Log) remembers(key *logged) bool {
	return key.link != 0 && l.tick-key.Tick < int64(len(l.ticks))
}

// before returns the keyframe that key replaced, or nil if that is forgotten.
func (l *Log) before(key *logged) *logged {
	if !l.remembers(key) {
		return nil
	}
	return &l.pages(key.Tick)[key.link%Shards].keys[key.link>>shardBits-1]
}
