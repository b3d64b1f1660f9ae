package recipes_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/replicatest"
)

type Hero struct {
	Pos    entity.Vec2 `net:"position"`
	Bag    []string    `net:"owner"`
	Opened netid.ID    `net:"owner"` // the chest that this hero is looking into
}

type Chest struct {
	Pos   entity.Vec2 `net:"position"`
	Items []string    `net:"group=contents"`
}

var (
	cellar = entity.NewSchema("cellar")
	Heroes = entity.Define[Hero](cellar, "hero")
	Chests = entity.Define[Chest](cellar, "chest")
	Open   = replica.DefineCall[netid.ID, bool](cellar, "open")
	Take   = replica.DefineCall[string, bool](cellar, "take")
)

const reach = 2

func handleOpen(m *replica.Manager) {
	Open.Handle(m, func(from replica.From, id netid.ID) (bool, error) {
		hero, chest := Heroes.Get(m, from.Entity), Chests.Get(m, id)
		if hero == nil || chest == nil || hero.Pos.Dist(chest.Pos) > reach {
			return false, errors.New("there is no such chest within reach")
		}
		from.Peer.Show(hero.Opened) // close the previous one
		from.Peer.Show(id, "contents")
		hero.Opened = id
		return true, nil
	})
}

func handleTake(m *replica.Manager) {
	Take.Handle(m, func(from replica.From, item string) (bool, error) {
		hero := Heroes.Get(m, from.Entity)
		if hero == nil || Chests.Get(m, hero.Opened) == nil {
			return false, errors.New("no chest is open")
		}
		chest := Chests.Get(m, hero.Opened)
		i := slices.Index(chest.Items, item)
		if i < 0 {
			return false, errors.New("it is not there any more")
		}
		chest.Items = slices.Delete(chest.Items, i, i+1)
		hero.Bag = append(hero.Bag, item)
		return true, nil
	})
}

func closeDistantChests(m *replica.Manager) { // in the server's step function
	for id, hero := range Heroes.All(m) {
		if chest := Chests.Get(m, hero.Opened); chest != nil && hero.Pos.Dist(chest.Pos) > reach {
			m.Owner(id).Show(hero.Opened)
			hero.Opened = netid.None
		}
	}
}

func TestOnlyAnOpenerSeesIntoAChestAndAnItemIsTakenOnce(t *testing.T) {
	w := replicatest.New(t, cellar, replica.Config{})
	m := w.Server
	handleOpen(m)
	handleTake(m)
	w.Step = func(time.Duration) { closeDistantChests(m) }
	m.OnJoin(func(p *replica.Peer) { p.Own(Heroes.Spawn(m, &Hero{})) })
	near := Chests.Spawn(m, &Chest{Items: []string{"key", "rope"}})
	distant := Chests.Spawn(m, &Chest{Pos: entity.Vec2{X: 9}, Items: []string{"gold"}})
	ann, bo := w.Join(far), w.Join(far)

	refusals := 0
	done := func(_ bool, err error) {
		if err != nil {
			require.ErrorIs(t, err, replica.ErrRefused)
			refusals++
		}
	}
	open := func(c *replica.Client, chest netid.ID) {
		hero, _ := Heroes.Mine(c)
		err := Open.Send(replica.About(c, hero), chest, done)
		require.NoError(t, err)
		w.Run(time.Second)
	}
	open(ann, distant)
	require.Equal(t, 1, refusals)
	require.Empty(t, Chests.Get(ann, distant).Items)
	open(ann, near)
	require.Equal(t, []string{"key", "rope"}, Chests.Get(ann, near).Items)
	require.Empty(t, Chests.Get(bo, near).Items)

	open(bo, near)
	annID, annHero := Heroes.Mine(ann)
	boID, boHero := Heroes.Mine(bo)
	require.NoError(t, Take.Send(replica.About(ann, annID), "key", done))
	require.NoError(t, Take.Send(replica.About(bo, boID), "key", done))
	w.Run(time.Second)
	require.Equal(t, 2, refusals)
	require.Equal(t, []string{"key"}, slices.Concat(annHero.Bag, boHero.Bag))

	Heroes.Get(m, annID).Pos.X = 5
	w.Run(time.Second)
	require.Empty(t, Chests.Get(ann, near).Items)
	require.Equal(t, netid.None, annHero.Opened)
	require.Equal(t, []string{"rope"}, Chests.Get(bo, near).Items)
}
