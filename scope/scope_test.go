package scope_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/scope"
)

// What the rules pick is tested with a server, in package replica.
func TestAnImpossibleRulePanicsByName(t *testing.T) {
	for want, mistake := range map[string]func(){
		"scope.Around(-1)":   func() { scope.Around(1, -1) },
		"scope.Near(NaN)":    func() { scope.Near(entity.Vec3{}, math.NaN()) },
		"scope.ExitAt(-2)":   func() { scope.Everything().ExitAt(-2) },
		"scope.Cells(0, 1)":  func() { scope.Cells(1, 0, 1) },
		"scope.Cells(5, -1)": func() { scope.Cells(1, 5, -1) },
	} {
		t.Run(want, func(t *testing.T) {
			defer func() { require.Contains(t, fmt.Sprint(recover()), want) }()
			mistake()
		})
	}
}
