package csvtable_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/internal/proto/textfile/csvtable"
)

func read(text string) (rows [][]float64, err error) {
	err = csvtable.Read([]byte(text), []string{"t", "x"}, func(values []float64) error {
		rows = append(rows, slices.Clone(values))
		return nil
	})
	return rows, err
}

var saved = map[string]string{
	"clean":                    "t,x\n1,1.234\n2,-0.5\n",
	"semicolons":               "t;x\n1;1.234\n2;-0.5\n",
	"decimal commas":           "t;x\r\n1;1,234\r\n2;-0,5\r\n",
	"tabs, and an empty cell":  "t\tnote\tx\n1\t\t1.234\n2\ta, b\t-0.5\n",
	"tabs and decimal commas":  "t\tx\n1\t1,234\n2\t-0,500\n",
	"CR":                       "t,x\r1,1.234\r2,-0.5\r",
	"quoted, with a BOM":       "\ufeff\"X\";\"T\"\n\"1.234\";\"1\"\n\"-0.5\";\"2\"",
	"empty rows and a column":  "\n;;\nt;x;\n1;1.234;\n;;\n2;-0.5;\n",
	"a comma in another title": "t;x;speed, m/s\n1;1.234;0\n2;-0.5;0\n",
}

func TestATableReadsAsSpreadsheetsSaveIt(t *testing.T) {
	for name, text := range saved {
		rows, err := read(text)
		require.NoError(t, err, name)
		require.Equal(t, [][]float64{{1, 1.234}, {2, -0.5}}, rows, name)
	}
}

func TestAnAmbiguousTableIsRefusedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"t;x\n1;1,234\n":          `line 2: x is "1,234", whose comma may group thousands`,
		"t,x\r1,\"1,5\"\r":        `line 2: x is "1,5", whose comma`,
		"t;x\n1;0,5\n1.000;2\n":   `line 3: t is "1.000", but the file also has decimal commas`,
		"t\tx\n1\t1,234.5\n":      `line 2: x is "1,234.5"`,
		"t,x\n1,1,5\n":            "line 2: 3 values, but the header has 2",
		"My trace\nt,x\n1,2\n":    `line 1: the header "My trace" needs one column "t"`,
		"\xff\xfet\x00,\x00x\x00": "UTF-16",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range saved {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rows, _ := read(text)
		for _, value := range slices.Concat(rows...) {
			require.False(t, math.IsNaN(value) || math.IsInf(value, 0))
		}
	})
}
