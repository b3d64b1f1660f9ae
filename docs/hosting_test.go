package docs_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

func Example_mesh() {
	ctx := context.Background()
	d := must(directory.Open(ctx, directory.Config{Credential: "0123456789abcdef", Hosting: &directory.Hosting{Listen: "127.0.0.1:0"}}))
	defer d.Close()
	web := httptest.NewServer(d)
	defer web.Close()
	url, friends := web.URL, map[string]bool{"guest 2": true}

	open := func(_ context.Context, room *mesh.Room) (func(time.Duration), error) {
		room.OnJoin(func(p *replica.Peer) {
			for range p.Owned() {
				return // This player comes from the last host, with its ship.
			}
			p.Own(Ships.Spawn(room, &Ship{HP: 100}))
		})
		return func(dt time.Duration) {
			for _, ship := range Ships.All(room) {
				ship.Pos.X += 4 * dt.Seconds()
			}
		}, nil
	}
	config := mesh.Config{Directory: lobby.Directory{URL: url}, Schema: schema, Open: open}

	config.MaySucceed = func(m mesh.Member) bool { return friends[m.Identity] }

	var code string
	show := func(text string) { code = text }
	game, err := mesh.Host(ctx, config)
	check(err)
	defer game.Close()
	show(game.Code()) // as in 7KQ2M-X94TD

	joinAndPlay(ctx, code, config, game)
	// Output:
	// guest 2 has joined
	// guest 2 says hello
	// the same ship: true
}

func joinAndPlay(ctx context.Context, code string, config mesh.Config, host *mesh.Game) {
	game, err := mesh.Join(ctx, code, config)
	check(err)
	defer game.Close()

	client := game.NewClient(replica.ClientConfig{})

	check(game.Broadcast([]byte("hello"), transport.Delivery{}))

	until(client, func() bool { return client.Synced() && len(host.Status().Successors) > 0 })
	printEvents(host)
	before, _ := Ships.Mine(client)
	resumed := false
	client.OnSynced(func() { resumed = true })
	check(host.Close())
	until(client, func() bool { return resumed })
	after, _ := Ships.Mine(client)
	fmt.Println("the same ship:", after == before)
}

func printEvents(game *mesh.Game) {
	for e, ok := game.Receive(); ok; e, ok = game.Receive() {
		switch e.Kind {
		case mesh.Joined:
			fmt.Println(e.Member.Identity, "has joined")
		case mesh.Message:
			fmt.Println(e.Member.Identity, "says", string(e.Data))
		}
	}
}
