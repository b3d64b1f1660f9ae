package interest

import (
	"fmt"
	"math"
	"strings"

	"github.com/reckon/reckon/netid"
)

// maxExplained bounds the parts of one Any or All that are spelled out.
const maxExplained = 32

// Reason explains in words why one part of a rule picks an entity or does not.
type Reason struct {
	Picks bool     `json:"picks"`
	Text  string   `json:"text"`
	Parts []Reason `json:"parts,omitempty"`
}

// Explain says why the rule picks an entity or does not. seen is whether the viewer has it now,
// which decides between the two radii. It asks the game's predicates only what Collect would.
func (v *View) Explain(x *Index, n int32, seen bool) Reason {
	reason := v.rule.explain(new(x.subject(n)), seen)
	if reason.Picks || v.Markers == nil {
		return reason
	}
	marker := v.Markers.Explain(x, n, seen)
	marker.Text = "As a marker: " + marker.Text
	return Reason{Picks: marker.Picks, Text: "Any of", Parts: []Reason{reason, marker}}
}

func (r *Rule) explain(m *subject, seen bool) Reason {
	if r.kind == anyOf || r.kind == allOf {
		return r.explainParts(m, seen)
	}
	if r.kind == not {
		part := r.parts[0].explain(m, !seen)
		return Reason{Picks: !part.Picks, Text: "Not", Parts: []Reason{part}}
	}
	picks := r.picks(m, seen)
	var text string
	switch {
	case r.kind == where:
		text = fmt.Sprintf("Where: the game's function returns %v", picks)
	case r.kind == types:
		text = fmt.Sprintf("Types: it is a %q", m.kind.Name)
	case r.kind == entities:
		text = fmt.Sprintf("Entities: a list of %d", len(r.ids))
	case r.kind == zones && m.zone == "":
		text = fmt.Sprintf("Zones %q: it is in no zone", r.zones)
	case r.kind == zones:
		text = fmt.Sprintf("Zones %q: it is in %q", r.zones, m.zone)
	case !r.placed:
		text = fmt.Sprintf("%s: that entity has never had a position here", r.title())
	case !m.placed():
		text = r.title() + ": it has no position"
	case r.kind == cells:
		away := func(i int) float64 { return math.Abs(math.Floor(m.pos[i]/r.size) - math.Floor(r.centre[i]/r.size)) }
		text = fmt.Sprintf("%s: it is %v cells away, and the reach is %v", r.title(), max(away(0), away(1)), r.reach)
	default:
		distance, verb, radius := math.Hypot(m.pos[0]-r.centre[0], m.pos[1]-r.centre[1]), "enters within", r.enter
		if !r.flat {
			distance = math.Hypot(distance, m.pos[2]-r.centre[2])
		}
		if seen {
			verb, radius = "exits beyond", r.leave
		}
		text = fmt.Sprintf("%s: it is %.5g away, and %s %.5g", r.title(), distance, verb, radius)
	}
	return Reason{Picks: picks, Text: text}
}

func (r *Rule) title() string {
	switch {
	case r.kind == cells:
		return fmt.Sprintf("Cells around #%v", r.follows)
	case r.follows != netid.None:
		return fmt.Sprintf("Around #%v", r.follows)
	}
	return "Near a point"
}

func (r *Rule) explainParts(m *subject, seen bool) Reason {
	all := r.kind == allOf
	reason := Reason{Picks: all, Text: map[bool]string{true: "All of", false: "Any of"}[all]}
	if len(r.parts) == 0 {
		reason.Text = map[bool]string{true: "Everything", false: "Nothing"}[all]
	}
	for i := range r.parts {
		part := r.parts[i].explain(m, seen)
		decides := part.Picks != all
		if i < maxExplained || decides {
			reason.Parts = append(reason.Parts, part)
		}
		if decides {
			reason.Picks = part.Picks
			break
		}
	}
	return reason
}

// Lines returns the reason as an indented list.
func (r Reason) Lines() string {
	text := map[bool]string{true: "yes  ", false: "no   "}[r.Picks] + r.Text
	for _, part := range r.Parts {
		text += "\n  " + strings.ReplaceAll(part.Lines(), "\n", "\n  ")
	}
	return text
}

// Outline is a part of a rule as it lies on the ground: a circle, or with Square set, a square.
// Enter and Leave are measured from the centre.
type Outline struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Enter  float64 `json:"enter"`
	Leave  float64 `json:"leave"`
	Square bool    `json:"square"`
}

// Outlines returns the parts of the rule that have a place and a finite size, as of the last Aim.
func (v *View) Outlines() []Outline { return v.rule.outlines([]Outline{}) }

func (r *Rule) outlines(into []Outline) []Outline {
	o := Outline{X: r.centre[0], Y: r.centre[1], Enter: r.enter, Leave: r.leave}
	if r.kind == cells {
		middle := func(v float64) float64 { return (math.Floor(v/r.size) + .5) * r.size }
		half := r.size * (r.reach + .5)
		o = Outline{middle(o.X), middle(o.Y), half, half, true}
	}
	if sum := o.X + o.Y + o.Leave; r.placed && !math.IsInf(sum, 0) && !math.IsNaN(sum) {
		into = append(into, o)
	}
	for i := range r.parts {
		into = r.parts[i].outlines(into)
	}
	return into
}
