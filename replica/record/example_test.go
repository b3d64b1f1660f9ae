package record_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/replica/record"
	"github.com/reckon/reckon/transport/udp"
)

func ExampleRecorder_Server() {
	server, err := replica.Listen("127.0.0.1:7777", schema, replica.Config{})
	if err != nil {
		log.Fatal(err)
	}

	recorder, err := record.Create("match.rec")
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()
	err = recorder.Server(server)

	log.Println(err, server.Run(context.Background(), nil))
}

func ExampleRecorder_Client() {
	recorder, err := record.Create("mine.rec")
	if err != nil {
		log.Fatal(err)
	}
	conn, err := udp.Dial(context.Background(), "localhost:7777", udp.DialConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer recorder.Close()

	client := replica.NewClient(recorder.Client(conn), schema, replica.ClientConfig{})
	defer client.Close()
}

func ExamplePlayer() {
	draw := func(*Ship) {}

	player, err := record.Open("testdata/space-v1.rec", schema)
	if err != nil {
		log.Fatal(err)
	}
	defer player.Close()
	err = player.Seek(4 * time.Second)
	for ; err == nil; err = player.Update(time.Second / 60) {
		for _, ship := range Ships.All(player.Client()) {
			draw(ship)
		}
	}

	fmt.Println(err, "at", player.Position().Round(time.Second))
	// Output: EOF at 6s
}
