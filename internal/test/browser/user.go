package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// Point is a place in the window, in CSS pixels.
type Point struct{ X, Y float64 }

// Shows waits for the element of an ID to have some text in it.
func (p *Page) Shows(id, text string) {
	p.t.Helper()
	p.Until(fmt.Sprintf("document.getElementById(%q)?.textContent.includes(%q)", id, text))
}

// Centre returns the middle of the first element that a CSS selector matches.
func (p *Page) Centre(selector string) Point {
	p.t.Helper()
	return Eval[Point](p, fmt.Sprintf("((box) => ({X: box.x + box.width / 2, Y: box.y + box.height / 2}))(document.querySelector(%q).getBoundingClientRect())", selector))
}

// InView waits for an element to be displayed, and wholly within the window.
func (p *Page) InView(selector string) {
	p.t.Helper()
	p.Until(fmt.Sprintf(`((box) => box?.width > 0 && box.left >= 0 && box.top >= 0 && box.right <= innerWidth && box.bottom <= innerHeight)(
		document.querySelector(%q)?.getBoundingClientRect())`, selector))
}

// Window sets the size of a desktop window. Unless screenshots are wanted it has few real pixels, so that a game
// keeps up its frames without a GPU.
func (p *Page) Window(width, height int64) {
	p.t.Helper()
	scale := 0.25
	if os.Getenv("RECKON_SCREENSHOTS") != "" {
		scale = 1
	}
	p.Do(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(scale)))
}

// Phone makes the window a touch screen of a size, with two pixels to each CSS pixel.
func (p *Page) Phone(width, height int64) {
	p.t.Helper()
	p.Do(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(2), chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// Swipe drags a finger in a straight line.
func (p *Page) Swipe(from, to Point) {
	p.t.Helper()
	const steps = 6
	kind := input.DispatchTouchEventType("touchStart")
	for i := range steps + 1 {
		part := float64(i) / steps
		at := &input.TouchPoint{X: from.X + (to.X-from.X)*part, Y: from.Y + (to.Y-from.Y)*part}
		call(p, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: kind, TouchPoints: []*input.TouchPoint{at}})
		kind = "touchMove"
	}
	call(p, input.DispatchTouchEvent, input.DispatchTouchEventParams{Type: "touchEnd", TouchPoints: []*input.TouchPoint{}})
}

// Names returns what a screen reader calls the elements of a role, such as "slider".
func (p *Page) Names(role string) (names []string) {
	p.t.Helper()
	text := func(v *accessibility.Value) (s string) {
		if v != nil && v.Value != nil {
			require.NoError(p.t, json.Unmarshal(v.Value, &s))
		}
		return s
	}
	for _, node := range call(p, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{}).Nodes {
		if !node.Ignored && text(node.Role) == role {
			names = append(names, text(node.Name))
		}
	}
	return names
}

// Prepare runs a script at the start of every later load, before the page's own.
func (p *Page) Prepare(script string) {
	p.t.Helper()
	call(p, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
}

func call[P, R any](p *Page, command cdp.Command[P, R], params P) R {
	p.t.Helper()
	return Run(p, func(ctx context.Context, t *chromedp.Target) (R, error) { return cdp.Call(ctx, t, command, params) })
}
