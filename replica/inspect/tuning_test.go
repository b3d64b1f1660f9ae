package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestABudgetIsReadAsMeantOrRefused(t *testing.T) {
	for text, want := range map[string]int{
		"0": 0, "2500": 2500, " 2500 ": 2500, "2k": 2000, "2.5K": 2500, "2.50 kB/s": 2500, "1500 B/s": 1500, "1.001k": 1001, "1M": 1e6, "1e4": 1e4,
	} {
		got, err := parseBudget(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		"": "not a budget", "abc": "not a budget", "k": "not a budget", "NaN": "not a budget", "64kb": "not a budget", "2 500": "not a budget",
		"2,5": "without a comma", "2,500": "without a comma", "2,5k": "without a comma",
		"2.500": "too small", "0.1": "too small", "999": "too small", "-2k": "too small", "1e30": "too large",
	} {
		_, err := parseBudget(text)
		require.ErrorContains(t, err, want, text)
	}
}
