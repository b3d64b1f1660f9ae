package directory_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http/httptest"

	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/lobby/directory"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx, secret := context.Background(), rand.Text()
	accounts := map[string]string{"session-4f1c": "player-17"}

	// The directory.
	handler, err := directory.Open(ctx, directory.Config{
		Credential: secret,
		Identify: func(_ context.Context, token string) (string, error) {
			if player, ok := accounts[token]; ok {
				return player, nil
			}
			return "", errors.New("not logged in")
		},
	})
	check(err)
	defer handler.Close()
	web := httptest.NewServer(handler)
	defer web.Close()
	url, addr, sessionToken := web.URL, "127.0.0.1:0", "session-4f1c"

	// A game's server.
	var listing lobby.Listing
	listener, err := udp.Listen(addr, udp.Config{Admission: transport.Admission{Check: listing.Check}})
	check(err)
	defer listener.Close()
	check(listing.Set(lobby.Server{
		Name: "Attic", Game: "space", Version: "1.2", MaxPlayers: 16, Tags: map[string]string{"region": "eu"},
		Addr: listener.Addr().String(), Key: listener.PublicKey(),
	}))
	check(listing.Register(ctx, lobby.Directory{URL: url, Credential: secret}))
	defer listing.Close()

	// A client.
	games := lobby.Directory{URL: url, Credential: sessionToken}
	for server, err := range games.List(ctx, lobby.Filter{Game: "space", NotFull: true}) {
		check(err)
		conn, err := games.Dial(ctx, server)
		check(err)
		play(server, conn)
		break
	}

	peer, _ := listener.Accept()
	fmt.Println("the server admitted", peer.Identity())
	// Output:
	// joined Attic
	// the server admitted player-17
}

func play(server lobby.Server, conn transport.Conn) {
	fmt.Println("joined", server.Name)
	conn.Close(nil)
}
