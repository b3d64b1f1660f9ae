package csharp_test

import (
	"path/filepath"
	"testing"

	"github.com/reckon/reckon/internal/test/conformance"
)

// TestConformance runs the cases, and then plays damaged copies of them as a hostile server might.
func TestConformance(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		scripts := filepath.Join(t.TempDir(), "scripts")
		conformance.Run(t, r.program, r.assembly, "run", "ConformanceRunner.Run", scripts)
		t.Log(r.run(t, "ScriptFuzzer.Run", scripts))
	})
}
