package cluster_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/internal/persist"
	definitions "github.com/reckon/reckon/internal/proto/schema"
	"github.com/reckon/reckon/internal/state/world"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const block = 1 << 28

// runNode runs a server in this process until the test ends, and returns its UDP address too.
func (r *rig) runNode() (*cluster.Node, string) {
	node, address, _, err := newNode(r.config)
	require.NoError(r.t, err)
	ended := make(chan error)
	go func() { ended <- runToTheEnd(r.t.Context(), node) }()
	r.t.Cleanup(func() { require.NoError(r.t, <-ended) })
	return node, address
}

func TestAServerThatUsesUpItsIDsTakesABlockThatNoOtherHas(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, false)
	node, address := r.runNode()
	early := r.join(address, "often")
	first, _ := early.hero()
	second := r.start(false).ask("status").Server

	// So near the end, the room must stand still until the next block has come.
	node.IDs().Skip(first/block*block + block - 2)
	var ids []netid.ID
	for range 3 {
		p := r.join(address, "often")
		id, _ := p.hero()
		require.Greater(t, uint64(id/block), second)
		require.NotNil(t, heroes.Get(p.Client, first))
		ids = append(ids, id)
	}
	r.until("an old client sees the new IDs", func() bool { return heroes.Get(early.Client, ids[2]) != nil })
	require.Greater(t, r.start(false).ask("status").Server, uint64(ids[2]/block))
}

func TestALoadedWorldKeepsItsIDsToItselfAndIsCheckpointed(t *testing.T) {
	t.Parallel()
	const statue = netid.ID(1 << 50)
	saved := func(id netid.ID) *bytes.Buffer {
		var file bytes.Buffer
		s := (*definitions.Schema)(schema)
		only := world.Record{ID: id, Type: s.Type("hero"), Value: &hero{Proof: "marble"}}
		require.NoError(t, persist.Write(&file, s, persist.World{Seed: 7, Entities: []world.Record{only}}))
		return &file
	}
	files := map[string]*bytes.Buffer{"seldom": saved(statue), "seldom small": saved(1), "seldom huge": saved(1 << 52)}
	seeds := make(chan uint64, 16)
	r := newRig(t, 0, false)
	r.config.Open = func(ctx context.Context, room *cluster.Room) (func(time.Duration), error) {
		if !room.Restored {
			if err := room.Load(files[room.Name()]); err != nil {
				return nil, err
			}
		}
		seeds <- room.Seed()
		return openRoom(ctx, room)
	}
	a := r.start(false)
	r.open("seldom")
	r.open("seldom small")
	p := r.join(a.ask("status").UDP, "seldom")
	id, _ := p.hero()
	require.Greater(t, id, statue)

	b, _ := r.runNode()
	require.Greater(t, b.Status().Server, uint64(id/block))
	require.ErrorContains(t, b.Open(t.Context(), "seldom huge"), "so high that too few would be left")
	r.until("the servers meet", func() bool { return a.ask("status").Servers == 2 })
	a.commands.Close()
	r.until("the player is back", func() bool { return a.hasEnded() && len(p.news) >= 2 && len(seeds) >= 4 })
	r.playing(p, "seldom")
	require.Equal(t, "marble", heroes.Get(p.Client, statue).Proof)
	r.travel(p, "seldom small")
	require.Equal(t, "marble", heroes.Get(p.Client, 1).Proof)
	for range 4 {
		require.EqualValues(t, 7, <-seeds)
	}
}

func TestOneSaveInSeveralRoomsOfAClusterSharesNoID(t *testing.T) {
	t.Parallel()
	editor, err := replica.NewManager(schema, replica.Config{})
	require.NoError(t, err)
	statue := heroes.Spawn(editor, &hero{Proof: "marble"})
	var level bytes.Buffer
	require.NoError(t, editor.Save(&level))

	loaded := make(chan netid.ID, 16)
	r := newRig(t, 0, false)
	r.config.Open = func(ctx context.Context, room *cluster.Room) (func(time.Duration), error) {
		if !room.Restored {
			ids, err := room.Import(bytes.NewReader(level.Bytes()))
			if err != nil {
				return nil, err
			}
			loaded <- ids[statue]
		}
		return openRoom(ctx, room)
	}
	r.config.MaxRooms = 2
	a, _ := r.runNode()
	b, _ := r.runNode()
	r.until("the servers meet", func() bool { return a.Status().Servers == 2 && b.Status().Servers == 2 })
	seen := map[netid.ID]bool{}
	for i, room := range []string{"seldom 1", "seldom 2", "seldom 3"} {
		require.NoError(t, a.Open(t.Context(), room))
		id := <-loaded
		require.Equal(t, i == 0, id == statue, "only the first room keeps the ID")
		require.False(t, seen[id])
		seen[id] = true
	}
}
