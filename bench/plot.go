package main

import (
	"fmt"
	"html"
	"math"
)

// plot is a line chart with two logarithmic axes.
type plot struct {
	title, xLabel, yLabel string
	xTicks                []mark // in rising order, and spanning the points
	rule                  mark   // a level to compare with
	series                []series
}

type mark struct {
	at    float64
	label string
}

type series struct {
	name   string
	points [][2]float64
}

// add leaves out the figure of a run that failed.
func (s *series) add(x, y float64) {
	if y > 0 {
		s.points = append(s.points, [2]float64{x, y})
	}
}

// colours stay apart for readers who are colour-blind.
var colours = []string{"#d55e00", "#009e73", "#0072b2", "#cc79a7"}

// yTicks returns the values 1, 2 and 5 times a power of ten that enclose all that is plotted.
func (p plot) yTicks() (ticks []float64) {
	low, high := 1.0, 2.0
	if p.rule.at > 0 {
		low, high = min(low, p.rule.at), max(high, p.rule.at)
	}
	for _, s := range p.series {
		for _, point := range s.points {
			low, high = min(low, point[1]), max(high, point[1])
		}
	}
	for power := int(math.Floor(math.Log10(low))); ; power++ {
		for _, digit := range []float64{1, 2, 5} {
			v := digit * math.Pow10(power)
			if v <= low {
				ticks = ticks[:0]
			}
			if ticks = append(ticks, v); v >= high {
				return ticks
			}
		}
	}
}

func (p plot) svg() []byte {
	const width, height, left, right, top, bottom = 720.0, 440.0, 70.0, 690.0, 70.0, 385.0
	var out []byte
	write := func(format string, a ...any) { out = fmt.Appendf(out, format+"\n", a...) }
	text := func(x, y float64, attributes, s string) {
		write(`<text x="%.1f" y="%.1f" %s>%s</text>`, x, y, attributes, html.EscapeString(s))
	}
	const middle, end, grid = `text-anchor="middle"`, `text-anchor="end"`, `stroke="#e4e4e4"`
	share := func(v, from, to float64) float64 { return math.Log(v/from) / math.Log(to/from) }
	ticks := p.yTicks()
	x := func(v float64) float64 {
		return left + (right-left)*share(v, p.xTicks[0].at, p.xTicks[len(p.xTicks)-1].at)
	}
	y := func(v float64) float64 { return bottom - (bottom-top)*share(v, ticks[0], ticks[len(ticks)-1]) }

	write(`<svg xmlns="http://www.w3.org/2000/svg" width="%v" height="%v" font-family="sans-serif" font-size="13" fill="#222">`, width, height)
	write(`<title>%s</title><rect width="100%%" height="100%%" fill="#fff"/>`, html.EscapeString(p.title))
	text(left, 26, `font-size="16" font-weight="bold"`, p.title)
	text((left+right)/2, height-12, middle, p.xLabel+" (log scale)")
	text(-(top+bottom)/2, 20, middle+` transform="rotate(-90)"`, p.yLabel+" (log scale)")
	for _, v := range ticks {
		write(`<path d="M%v %.1fH%v" %s/>`, left, y(v), right, grid)
		text(left-8, y(v)+4, end, number(v))
	}
	for _, tick := range p.xTicks {
		write(`<path d="M%.1f %vV%v" %s/>`, x(tick.at), top, bottom, grid)
		text(x(tick.at), bottom+19, middle, tick.label)
	}
	if p.rule.at > 0 {
		write(`<path d="M%v %.1fH%v" stroke="#555" stroke-dasharray="6 4"/>`, left, y(p.rule.at), right)
		text(left+8, y(p.rule.at)-6, `fill="#555"`, p.rule.label)
	}
	for i, s := range p.series {
		colour, line := colours[i%len(colours)], ""
		for _, point := range s.points {
			line += fmt.Sprintf(" %.1f,%.1f", x(point[0]), y(point[1]))
			write(`<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`, x(point[0]), y(point[1]), colour)
		}
		write(`<polyline points="%s" fill="none" stroke="%s" stroke-width="2"/>`, line, colour)
		key := left + float64(i)*(right-left)/float64(len(p.series))
		write(`<path d="M%.1f 48h20" stroke="%s" stroke-width="3"/>`, key, colour)
		text(key+26, 52, "", s.name)
	}
	write(`</svg>`)
	return out
}
