package jitter

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// The JavaScript buffer is given the same calls, and must give the same answers.
func TestJavaScriptDoesTheSame(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("node is not installed")
	}
	const source = "../../../clients/js/src/voice-jitter.js"
	_, err := os.ReadFile(source) // which tells go test that its cached result depends on it
	require.NoError(t, err)

	// A call is [seq, size, now] for Add, or [at] for Next. An answer is [size, excess], or [] for silence.
	var calls, want [][]int
	b, random, seq := Buffer{Margin: FirstMargin}, rand.New(rand.NewPCG(1, 2)), 65_000
	for now := 0; now < 5000*Frame; now += Frame {
		spread := 1 + now/(500*Frame)%4*2
		if random.IntN(400) == 0 {
			seq += random.IntN(200) - 100
		}
		seq++
		for range random.IntN(3) * min(now/(40*Frame)%5, 1) {
			number, size := uint16(seq-random.IntN(spread)), min(random.IntN(60), 3)
			b.Add(number, make([]byte, size), int64(now))
			calls = append(calls, []int{int(number), size, now})
		}
		at, answer := now+random.IntN(spread*100), []int{}
		if step, ok := b.Next(int64(at)); ok {
			answer = []int{len(step.Data), step.Excess}
		}
		calls, want = append(calls, []int{at}), append(want, answer)
	}
	input, err := json.Marshal(calls)
	require.NoError(t, err)
	node := exec.CommandContext(t.Context(), "node", "--input-type=module", "-e", `
		import { readFileSync } from "node:fs";
		import { JitterBuffer } from "`+source+`";
		const [buffer, answers] = [new JitterBuffer(), []];
		for (const [first, size, now] of JSON.parse(readFileSync(0, "utf8"))) {
			if (size !== undefined) buffer.add(first, new Uint8Array(size), now);
			else answers.push(buffer.next(first));
		}
		console.log(JSON.stringify(answers.map((step) => (step ? [step.data?.length ?? 0, step.excess] : []))));`)
	node.Stdin, node.Stderr = bytes.NewReader(input), t.Output()
	output, err := node.Output()
	require.NoError(t, err)
	var got [][]int
	require.NoError(t, json.Unmarshal(output, &got))
	require.Len(t, got, len(want))
	for i := range want {
		require.Equal(t, want[i], got[i], "answer %d", i)
	}
}
