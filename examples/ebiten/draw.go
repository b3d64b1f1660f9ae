package main

import (
	"fmt"
	"image/color"
	"math"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
)

var (
	space = color.RGBA{12, 16, 28, 255}
	grid  = color.RGBA{32, 40, 62, 255}
	grey  = color.RGBA{130, 140, 160, 255}
	green = color.RGBA{90, 210, 130, 255}
	white = color.RGBA{235, 240, 250, 255}
	teams = [2]color.RGBA{{255, 110, 100, 255}, {100, 170, 255, 255}}
)

// Draw is called by Ebitengine once a frame. The entities are plain structs, and already smoothed.
func (p *player) Draw(screen *ebiten.Image) {
	p.mu.Lock()
	defer p.mu.Unlock()
	v := &p.view
	v.screen = screen
	screen.Fill(space)
	if p.err != nil {
		v.paragraph(p.err.Error(), entity.Vec2{X: 12, Y: 12}, white)
		return
	}
	_, me := game.Ships.Mine(p.client)
	if me == nil {
		return
	}
	v.centre = me.Pos
	p.drawMap(me.Edge)
	p.drawEntities()
	p.drawFigures(me)
}

func (p *player) drawMap(edge float64) {
	const spacing = 10
	for at := 0.0; at < edge+spacing; at += spacing {
		line := math.Min(at, edge)
		p.view.line(entity.Vec2{X: line}, entity.Vec2{X: line, Y: edge}, 1, grid)
		p.view.line(entity.Vec2{Y: line}, entity.Vec2{X: edge, Y: line}, 1, grid)
	}
}

func (p *player) drawEntities() {
	v := &p.view
	for _, pickup := range game.Pickups.All(p.client) {
		if pickup.Ready {
			half := entity.Vec2{X: 0.6}
			v.line(pickup.Pos.Sub(half), pickup.Pos.Add(half), 1.2*v.scale(), green)
		}
	}
	for _, npc := range game.NPCs.All(p.client) {
		v.disc(npc.Pos, 0.4+0.4*float64(npc.HP)/game.FullHP, grey)
	}
	for _, b := range p.beams {
		if ship := game.Ships.Get(p.client, b.ship); ship != nil {
			v.line(ship.Pos, ship.Pos.Add(game.Direction(b.shot.Aim()).Scale(b.shot.Length())), 2, teams[ship.Team])
		}
	}
	for _, ship := range game.Ships.All(p.client) {
		colour := teams[ship.Team]
		if ship.HP == 0 {
			colour = grid
		}
		v.line(ship.Pos, ship.Pos.Add(game.Direction(ship.Aim).Scale(2)), 3, colour)
		v.disc(ship.Pos, 1, colour)
		v.text(ship.Name, v.toScreen(ship.Pos).Add(entity.Vec2{X: -textWidth(ship.Name) / 2, Y: 2 * v.scale()}), colour)
	}
}

func (p *player) drawFigures(me *game.Ship) {
	v, stats := &p.view, p.client.Stats()
	status := fmt.Sprintf("HP %d   ammo %d   score %d", me.HP, me.Ammo, me.Score)
	if _, board := game.Scoreboards.First(p.client); board != nil {
		status += fmt.Sprintf("   red %d : %d blue", board.Points[0], board.Points[1])
	}
	v.text(status, entity.Vec2{X: 12, Y: 12}, white)
	v.text(fmt.Sprintf("round trip %v   corrections %d", stats.RTT.Round(time.Millisecond), stats.Corrections), entity.Vec2{X: 12, Y: 30}, grey)
	v.text("Fly with WASD or the arrows. Aim with the pointer. Fire with Space or a click.", entity.Vec2{X: 12, Y: v.size.Y - 24}, grey)
}
