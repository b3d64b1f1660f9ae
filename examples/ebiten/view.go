package main

import (
	"image"
	"image/color"
	"strings"
	"unicode/utf8"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/vector"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/examples/arena/game"
)

// font is drawn from here, because Ebitengine's packages ebitenutil and text add megabytes to a browser's download.
var (
	font   = basicfont.Face7x13
	glyphs = ebiten.NewImageFromImage(font.Mask)
)

// view draws shapes that are given in metres, and text that is placed in pixels.
type view struct {
	screen *ebiten.Image
	size   entity.Vec2 // in pixels
	centre entity.Vec2 // in metres
}

// scale returns the pixels in a metre. The window shows no more than the server sends.
func (v *view) scale() float64 { return v.size.Len() / 2 / game.ViewRadius }

func (v *view) toScreen(pos entity.Vec2) entity.Vec2 {
	return pos.Sub(v.centre).Scale(v.scale()).Add(v.size.Scale(0.5))
}

func (v *view) line(from, to entity.Vec2, pixels float64, colour color.Color) {
	a, b := v.toScreen(from), v.toScreen(to)
	vector.StrokeLine(v.screen, float32(a.X), float32(a.Y), float32(b.X), float32(b.Y), float32(pixels), colour, false)
}

func (v *view) disc(centre entity.Vec2, radius float64, colour color.Color) {
	at := v.toScreen(centre)
	vector.FillCircle(v.screen, float32(at.X), float32(at.Y), float32(radius*v.scale()), colour, false)
}

func textWidth(text string) float64 { return float64(utf8.RuneCountInString(text) * font.Advance) }

func (v *view) text(text string, at entity.Vec2, colour color.Color) {
	var options ebiten.DrawImageOptions
	options.ColorScale.ScaleWithColor(colour)
	options.GeoM.Translate(at.X, at.Y)
	for _, r := range text {
		bounds, _, corner, _, _ := font.Glyph(fixed.Point26_6{}, r)
		v.screen.DrawImage(glyphs.SubImage(image.Rectangle{Min: corner, Max: corner.Add(bounds.Size())}).(*ebiten.Image), &options)
		options.GeoM.Translate(float64(font.Advance), 0)
	}
}

// paragraph is text that wraps at the edge of the window.
func (v *view) paragraph(text string, corner entity.Vec2, colour color.Color) {
	at := corner
	for word := range strings.FieldsSeq(text) {
		if at.X+textWidth(word) > v.size.X {
			at = entity.Vec2{X: corner.X, Y: at.Y + 18}
		}
		v.text(word, at, colour)
		at.X += textWidth(word + " ")
	}
}
