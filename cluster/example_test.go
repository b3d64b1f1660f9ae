package cluster_test

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

func Example() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := runServer(ctx, "nats://127.0.0.1:4222", "127.0.0.1:7777"); err != nil {
		log.Print(err)
	}
}

func runServer(ctx context.Context, natsURL, publicAddr string) error {
	rooms, err := replica.NewRooms(schema, replica.Config{})
	if err != nil {
		return err
	}
	node, err := cluster.Join(ctx, rooms, cluster.Config{
		NATS: cluster.NATS{URL: natsURL},
		Plan: func(room string) (checkpointEvery time.Duration, err error) {
			if !strings.HasPrefix(room, "level ") {
				return 0, errors.New("it is not on the map")
			}
			return 5 * time.Second, nil
		},
		Open:    openRoom,
		NewData: func() any { return new(profile) },
	})
	if err != nil {
		return err
	}
	listener, err := udp.Listen(":7777", udp.Config{Admission: node.Admit(transport.Admission{Password: "sesame"})})
	if err != nil {
		return err
	}
	if err := node.Serve(listener, publicAddr); err != nil {
		return err
	}
	return node.Run(ctx)
}
