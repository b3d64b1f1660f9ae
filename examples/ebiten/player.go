package main

import (
	"slices"
	"sync"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

const (
	// hiddenAfter is how long without a frame means that the window is hidden.
	hiddenAfter = 250 * time.Millisecond
	beamTime    = 120 * time.Millisecond
)

// player is an ebiten.Game.
type player struct {
	mu      sync.Mutex      // A client belongs to one goroutine at a time.
	client  *replica.Client // nil if it could not join
	err     error           // why it could not, or why the connection ended
	stick   game.Stick
	beams   []beam
	frameAt time.Time

	view view
}

// beam is a shot that is still drawn.
type beam struct {
	ship  netid.ID
	shot  game.Shot
	until time.Time
}

// newPlayer takes the results of replica.Dial. It shows a failure in the window, since a browser has no terminal.
func newPlayer(client *replica.Client, err error) *player {
	p := &player{client: client, err: err}
	if err == nil {
		game.Steer.Sample(client, func() game.Stick { return p.stick })
		replica.Predict(client, game.Ships, game.Steer, game.Fly) // The ship obeys at once, with the server's own step.
		game.Shots.Handle(client, func(from replica.From, shot game.Shot) {
			p.beams = append(p.beams, beam{from.Entity, shot, time.Now().Add(beamTime)})
		})
	}
	return p
}

// Update is called by Ebitengine once a frame.
func (p *player) Update() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frameAt = time.Now()
	p.advance(p.readControls())
	return nil
}

// updateWhileHidden keeps the client going while a hidden tab gets no frames, so that events do not pile up.
func (p *player) updateWhileHidden() {
	for range time.Tick(hiddenAfter) {
		p.mu.Lock()
		if time.Since(p.frameAt) > hiddenAfter {
			p.advance(game.Stick{Aim: p.stick.Aim})
		}
		p.mu.Unlock()
	}
}

func (p *player) advance(stick game.Stick) {
	now := time.Now()
	p.stick = stick
	if p.err == nil {
		p.err = p.client.Update(now)
	}
	p.beams = slices.DeleteFunc(p.beams, func(b beam) bool { return now.After(b.until) })
}

func (p *player) readControls() game.Stick {
	held := func(keys ...ebiten.Key) float64 {
		if slices.ContainsFunc(keys, ebiten.IsKeyPressed) {
			return 1
		}
		return 0
	}
	x, y := ebiten.CursorPosition()
	return game.Stick{
		Thrust: entity.Vec2{
			X: held(ebiten.KeyD, ebiten.KeyArrowRight) - held(ebiten.KeyA, ebiten.KeyArrowLeft),
			Y: held(ebiten.KeyS, ebiten.KeyArrowDown) - held(ebiten.KeyW, ebiten.KeyArrowUp),
		},
		Aim:  game.Angle(entity.Vec2{X: float64(x), Y: float64(y)}.Sub(p.view.size.Scale(0.5))),
		Fire: ebiten.IsKeyPressed(ebiten.KeySpace) || ebiten.IsMouseButtonPressed(ebiten.MouseButtonLeft),
	}
}

// Layout is called by Ebitengine with the size of the window.
func (p *player) Layout(width, height int) (int, int) {
	p.view.size = entity.Vec2{X: float64(width), Y: float64(height)}
	return width, height
}

// leave tells the server, which would otherwise keep the ship until a timeout.
func (p *player) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		p.client.Close()
		time.Sleep(100 * time.Millisecond) // Close does not wait for its packet to leave.
	}
}
