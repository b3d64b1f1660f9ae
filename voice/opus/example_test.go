package opus_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/voice"
	"github.com/reckon/reckon/voice/opus"
)

type Ship struct {
	Pos entity.Vec2 `net:"position"`
}

var (
	Schema = entity.NewSchema("space")
	Ships  = entity.Define[Ship](Schema, "ship")
	Voice  = voice.Define(Schema)
)

// One player hums, and another hears it.
func Example() {
	ctx := context.Background()
	server, err := replica.Listen("127.0.0.1:0", Schema, replica.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	server.OnJoin(func(p *replica.Peer) { p.Own(Ships.Spawn(server, &Ship{})) })
	Voice.Serve(server, voice.Config{Rule: voice.Near(30)})
	go func() { _ = server.Run(ctx, nil) }()

	join := func() (*replica.Client, *voice.Client) {
		client, err := replica.Dial(ctx, server.Addr().String(), Schema, replica.ClientConfig{})
		if err != nil {
			log.Fatal(err)
		}
		talk := Voice.Join(client, opus.Codec{})
		return client, talk
	}
	ada, adaTalk := join()
	defer ada.Close()
	bob, bobTalk := join()
	defer bob.Close()

	hum, stereo := make([]float32, voice.FrameSamples), make([]float32, 2*voice.FrameSamples)
	for i := range hum {
		hum[i] = float32(0.3 * math.Sin(2*math.Pi*200*float64(i)/voice.SampleRate))
	}
	for now := range time.Tick(20 * time.Millisecond) {
		if ada.Update(now) != nil || bob.Update(now) != nil {
			return
		}
		_ = adaTalk.Speak(hum) // It fails until the server has answered.
		bobTalk.Mix(stereo)
		if slices.Max(stereo) > 0.1 {
			fmt.Println("bob hears ada")
			return
		}
	}
	// Output: bob hears ada
}
