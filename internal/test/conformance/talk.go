package conformance

import (
	"errors"
	"strings"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// must stops the making of a case whose game has gone wrong.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (s *paradeServer) handleMessages() {
	say.Handle(s.Manager, func(from replica.From, said line) { must(news.Send(from.Peer, said)) })
	wave.Handle(s.Manager, func(replica.From, int32) {})
	double.Handle(s.Manager, twice)
	plant.Handle(s.Manager, func(_ replica.From, x int32) (netid.ID, error) {
		if x%3 == 0 {
			return netid.None, errors.New("rocky ground")
		}
		return flags.Spawn(s, &flag{Height: 2, Pos: entity.Vec2{X: float64(x) + 0.5}}), nil
	})
}

// talk sends events and calls. Some are about a flag that lives for one tick, whose enter may never arrive.
func (s *paradeServer) talk() {
	s.count++
	said := line{s.count, oneOf(s.random, "", "hello", "hé😀")}
	mover := replica.About(s.Manager, firstOf(s, oneOf(s.random, movers...)))
	for id, f := range flags.All(s) {
		if f.Height == 0 || s.every(3, 3) {
			must(news.Send(replica.About(s.Manager, id), said))
			s.Despawn(id)
		}
	}
	switch s.random.IntN(16) {
	case 0:
		must(news.Send(s.Manager, said))
	case 1, 2:
		must(news.Send(mover, said))
	case 3, 4:
		must(spark.Send(mover, s.count))
	case 5:
		must(spark.Send(s.Manager, s.count))
	case 6:
		must(news.Send(replica.About(s.Manager, flags.Spawn(s, &flag{})), said))
	case 7:
		for p := range s.Peers() {
			must(double.Send(p, s.count, func(int32, error) {}))
		}
	}
	if s.every(4, 2) {
		must(story.Send(s.Manager, strings.Repeat("and then ", 100)))
	}
}
