package jitter

import (
	"math"
	"slices"
)

const (
	// The periods that are tried are those of voices from 100 to 400 Hz.
	minPeriod, maxPeriod = 120, Frame / 2
	// stride is how many samples the search moves at a time. Speech has little above 6 kHz.
	stride = 4
	// minLikeness is the correlation from which two periods can be merged unheard.
	minLikeness = 0.8
	// quiet is the power under which anything can be: 45 dB below full scale.
	quiet = 3e-5
	// urgent is the excess from which a frame is changed even if that may be heard.
	urgent = 2 * Frame
)

// Stretch shortens a decoded frame by one period of its pitch if excess is above 0, and lengthens it by one
// if that is below. The pitch stays the same. It leaves a frame alone in which the change would be heard.
func Stretch(pcm []float32, excess int) []float32 {
	if excess == 0 {
		return pcm
	}
	period, likeness, power := findPeriod(pcm)
	if likeness < minLikeness && power > quiet && max(excess, -excess) < urgent {
		return pcm
	}
	var merged [maxPeriod]float32
	from, to := pcm[:period], pcm[period:]
	if excess < 0 {
		from, to = to, from
	}
	for i := range period {
		merged[i] = from[i] + (to[i]-from[i])*float32(i)/float32(period)
	}
	if excess < 0 {
		return slices.Insert(pcm, period, merged[:period]...)
	}
	return slices.Replace(pcm, 0, 2*period, merged[:period]...)
}

// findPeriod returns the length at which a frame's start best repeats itself, how well, and its power there.
func findPeriod(pcm []float32) (period int, likeness, power float64) {
	likeness = math.Inf(-1)
	for n := maxPeriod; n >= minPeriod; n -= stride {
		var aa, ab, bb float64
		for i := 0; i < n; i += stride {
			a, b := float64(pcm[i]), float64(pcm[n+i])
			aa, ab, bb = aa+a*a, ab+a*b, bb+b*b
		}
		if r := ab / math.Sqrt(aa*bb+1e-12); r > likeness || period == 0 {
			period, likeness, power = n, r, (aa+bb)*stride/float64(2*n)
		}
	}
	return period, likeness, power
}
