package inspect

import (
	"cmp"
	"slices"
)

// windowLength is how many samples the page's traffic is the mean of: ten seconds of them.
const windowLength = 20

// trafficSample is the traffic of a stretch of time.
type trafficSample struct {
	seconds float64
	sent    float64 // bytes a second, events and headers included
	types   []typeTraffic
}

// trafficWindow holds the latest samples. One alone is too short to compare, since updates come in bursts.
type trafficWindow struct {
	samples []trafficSample // replaced and never changed in place, so that a request can keep it
	// restarts is how many of the next samples each start the window afresh.
	restarts int
}

// restart drops the samples so far, and the one in progress, as soon as there are later ones to show.
func (w *trafficWindow) restart() { w.restarts = 2 }

// kept returns how many of the present samples will stay beside the next one.
func (w *trafficWindow) kept() int {
	if w.restarts > 0 {
		return 0
	}
	return min(len(w.samples), windowLength-1)
}

func (w *trafficWindow) add(s trafficSample) {
	w.samples = append(slices.Clone(w.samples[len(w.samples)-w.kept():]), s)
	w.restarts = max(w.restarts-1, 0)
}

// meanOf returns the mean of samples of so many types, and the time that they cover.
func meanOf(samples []trafficSample, types int) trafficSample {
	mean := trafficSample{types: make([]typeTraffic, types)}
	for _, s := range samples {
		mean.seconds += s.seconds
	}
	for _, s := range samples {
		mean.sent += s.sent * s.seconds / mean.seconds
	}
	for i := range mean.types {
		t, pictures := &mean.types[i], make([]picture, len(samples))
		for j, s := range samples {
			part, share := &s.types[i], s.seconds/mean.seconds
			t.updates += part.updates * share
			t.total += part.total * share
			t.position += part.position * share
			if t.fields == nil {
				t.fields = make([]float64, len(part.fields))
			}
			for field, bytes := range part.fields {
				t.fields[field] += bytes * share
			}
			pictures[j] = part.picture
		}
		t.picture = meanPicture(pictures)
	}
	return mean
}

// meanPicture weighs each picture's shares and levels by the entities that it has in scope.
func meanPicture(pictures []picture) (mean picture) {
	var entities float64
	var errors []*drawError
	for _, p := range pictures {
		entities += p.InScope
		mean.InScope += p.InScope / float64(len(pictures))
		mean.Allowed += p.Allowed / float64(len(pictures))
		if p.Error != nil {
			errors = append(errors, p.Error)
		}
	}
	for _, p := range pictures {
		weight := p.InScope / cmp.Or(entities, 1)
		mean.Waiting += p.Waiting * weight
		for _, level := range p.Levels {
			level.Share *= weight
			mean.addLevel(level)
		}
	}
	if errors != nil {
		mean.Error = new(drawError)
	}
	for _, e := range errors {
		mean.Error.Mean += e.Mean / float64(len(errors))
		mean.Error.P99 += e.P99 / float64(len(errors))
	}
	return mean
}

// addLevel merges a level into the one of the same step and tier, if there is one.
func (p *picture) addLevel(level levelRow) {
	i := slices.IndexFunc(p.Levels, func(l levelRow) bool { return l.Step == level.Step && l.Tier == level.Tier })
	if i < 0 {
		p.Levels = append(p.Levels, level)
		return
	}
	sum := &p.Levels[i]
	sum.Share += level.Share
	part := level.Share / cmp.Or(sum.Share, 1)
	sum.Rate += (level.Rate - sum.Rate) * part
	sum.Tolerance += (level.Tolerance - sum.Tolerance) * part
}
