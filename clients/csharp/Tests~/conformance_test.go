package csharp_test

import (
	"testing"

	"github.com/reckon/reckon/internal/test/conformance"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		conformance.Run(t, r.program, r.assembly, "run", "ConformanceRunner.Run")
	})
}
