// Package speech makes spoken sentences for tests, with espeak-ng, and finds them again in what was heard.
//
// Without espeak-ng a test is skipped, unless CI is "true": then it fails.
package speech

import (
	"encoding/binary"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Rate is the samples a second.
const Rate = 48_000

// espeak-ng writes mono samples of 16 bits after a header of a fixed size.
const headerSize, rateOffset = 44, 24

// File returns the name of a WAV file in which text is spoken.
func File(t testing.TB, text string) string {
	t.Helper()
	if _, err := exec.LookPath("espeak-ng"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("this test needs speech: put espeak-ng on PATH")
	}
	name := filepath.Join(t.TempDir(), "speech.wav")
	output, err := exec.CommandContext(t.Context(), "espeak-ng", "-w", name, text).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return name
}

// Say returns text as it is spoken, at Rate.
func Say(t testing.TB, text string) []float32 {
	t.Helper()
	wav, err := os.ReadFile(File(t, text))
	require.NoError(t, err)
	step, data := float64(binary.LittleEndian.Uint32(wav[rateOffset:]))/Rate, wav[headerSize:]
	sample := func(i int) float64 { return float64(int16(binary.LittleEndian.Uint16(data[2*i:]))) / (1 << 15) }
	var pcm []float32
	for at := 0.0; int(at)+1 < len(data)/2; at += step {
		whole, part := math.Modf(at)
		pcm = append(pcm, float32(sample(int(whole))*(1-part)+sample(int(whole)+1)*part))
	}
	return pcm
}

// Envelope returns the loudness of each millisecond, averaged over the 10 ms from there. Unlike the samples,
// it survives a codec.
func Envelope(pcm []float32) (envelope []float64) {
	const step, window = Rate / 1000, Rate / 100
	for ; len(pcm) >= window; pcm = pcm[step:] {
		var sum float64
		for _, x := range pcm[:window] {
			sum += float64(x * x)
		}
		envelope = append(envelope, math.Sqrt(sum/window))
	}
	return envelope
}

// Find returns where in one envelope a shorter one fits best, and their correlation there, which is at most 1.
func Find(part, whole []float64) (at int, likeness float64) {
	n := float64(len(part))
	for start := 0; start+len(part) <= len(whole); start++ {
		var a, b, aa, ab, bb float64
		for i, x := range part {
			y := whole[start+i]
			a, b, aa, ab, bb = a+x, b+y, aa+x*x, ab+x*y, bb+y*y
		}
		if r := (n*ab - a*b) / math.Sqrt((n*aa-a*a)*(n*bb-b*b)+1e-12); r > likeness {
			at, likeness = start, r
		}
	}
	return at, likeness
}
