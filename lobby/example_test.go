package lobby_test

import (
	"context"
	"fmt"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/transport/udp"
)

// These examples have no output, so they are compiled and not run: they would use the real network.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func ExampleListing_Announce() {
	listener, err := udp.Listen(":7777", udp.Config{})
	check(err)
	defer listener.Close()

	var listing lobby.Listing
	check(listing.Set(lobby.Server{Name: "Attic", Game: "space", Addr: ":7777", Key: listener.PublicKey()}))
	check(listing.Announce(lobby.LAN{}))
	defer listing.Close()
}

func ExampleLAN_List() {
	ctx := context.Background()
	for server, err := range (lobby.LAN{}).List(ctx, lobby.Filter{Game: "space"}) {
		check(err)
		fmt.Println(server.Name, server.Players, server.Addr)
	}
}
