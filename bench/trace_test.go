package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/entity"
)

const cleanCSV = "tick,id,x,y,z\n0,1,1.5,2,3\n0,2,4,5,6\n2,1,-7,8,9\n"

var cleanTrace = trace{
	{{1, entity.Vec3{X: 1.5, Y: 2, Z: 3}}, {2, entity.Vec3{X: 4, Y: 5, Z: 6}}},
	nil,
	{{1, entity.Vec3{X: -7, Y: 8, Z: 9}}},
}

func TestTraceReadsAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"clean":          cleanCSV,
		"written by us":  string(cleanTrace.csv()),
		"CRLF":           strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(cleanCSV, "\n", "\r"),
		"tabs":           strings.ReplaceAll(cleanCSV, ",", "\t"),
		"semicolons":     strings.ReplaceAll(cleanCSV, ",", ";"),
		"decimal commas": strings.NewReplacer(",", ";", ".", ",").Replace(cleanCSV),
		"BOM":            "\ufeff" + cleanCSV,
		"blank lines":    "\n" + strings.ReplaceAll(cleanCSV, "\n", "\n\n  \n,,,,\n"),
		"header case":    strings.ToUpper(cleanCSV),
		"spaces":         strings.ReplaceAll(cleanCSV, ",", " , "),
		"reordered":      "id,team,z,y,x,tick\n1,a,9,8,-7,2\n2,b,6,5,4,0\n1,a,3,2,1.5,0",
	} {
		got, err := parseTrace([]byte(text))
		require.NoError(t, err, name)
		require.Equal(t, cleanTrace, got, name)
	}
}

func TestBadTraceNamesTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "no rows",
		"\ntick id x y z\n":           "line 2: the header",
		"tick,id,x,x,y,z\n":           `needs one column "x"`,
		cleanCSV + "\n3,1,a,0,0\n":    `line 6: x is "a"`,
		cleanCSV + "3,1,0,NaN,0\n":    `line 5: y is "NaN"`,
		cleanCSV + "3,1,0,0,Inf\n":    `line 5: z is "Inf"`,
		cleanCSV + "3,1,0,5,0,0\n":    "line 5: 6 values",
		cleanCSV + "-1,1,0,0,0\n":     "line 5: tick is -1",
		cleanCSV + "1e12,1,0,0,0\n":   "line 5: tick is 1000000000000",
		cleanCSV + "3,1.5,0,0,0\n":    "line 5: id is 1.5",
		cleanCSV + "0,2,0,0,0\n":      "line 5: id 2 already has a row at tick 0",
		cleanCSV + "3,1,\"0\"0,0,0\n": "line 5",
	} {
		_, err := parseTrace([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestTraceIsFoundInTheFolderOrItsMotionFolder(t *testing.T) {
	root := t.TempDir()
	motion := filepath.Join(root, "motion")
	require.NoError(t, os.Mkdir(motion, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(motion, "mine.csv"), []byte(cleanCSV), 0o600))
	for _, dir := range []string{root, motion} {
		got, err := loadTrace(dir, "mine")
		require.NoError(t, err)
		require.Equal(t, cleanTrace, got)
	}
	_, err := loadTrace(root, "quake")
	require.ErrorContains(t, err, "no quake.csv")
}

func TestTrackStaysPutWhileItsEntityIsAway(t *testing.T) {
	tracks := append(trace{nil}, cleanTrace...).tracks(1, 1)
	require.Len(t, tracks, 1)
	require.Len(t, tracks[0], trackLength)
	first, last := cleanTrace[0][0].pos, cleanTrace[2][0].pos
	require.Equal(t, track{first, first, first, last, last}, tracks[0][:5])
}
