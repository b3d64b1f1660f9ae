// Package conformance_test runs the cases that the README describes, through the Go client or any runner.
package conformance_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/reckon/reckon/internal/test/conformance"
)

var (
	runner = flag.String("runner", "", "a runner's command line, with absolute paths and no quotes; the default is the Go client")
	only   = flag.String("case", "", "the only case to run")
	keep   = flag.String("keep", "", "a folder in which to save the scripts and the results")
	seed   = flag.Uint64("seed", 0, "a number to add to the seed of each case")
)

func TestClientConforms(t *testing.T) {
	options := conformance.Options{Case: *only, Keep: *keep, Seed: *seed}
	if command := strings.Fields(*runner); len(command) > 0 {
		options.Run(t, command...)
	} else {
		options.RunGo(t)
	}
}
