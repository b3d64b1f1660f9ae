package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/internal/proto/textfile/csvtable"
)

const (
	maxTraceTicks = 1 << 20 // over nine hours
	maxCoordinate = 1e6     // metres
	jumpLength    = 3       // metres in one tick, beyond which a move is a teleport
)

var columns = []string{"tick", "id", "x", "y", "z"}

// trace is recorded motion: for each tick, the entities that exist.
type trace [][]sample

type sample struct {
	id  int
	pos entity.Vec3
}

// findSample returns an entity's position among samples that are sorted by ID.
func findSample(live []sample, id int) (entity.Vec3, bool) {
	i, ok := slices.BinarySearchFunc(live, id, func(s sample, id int) int { return cmp.Compare(s.id, id) })
	if !ok {
		return entity.Vec3{}, false
	}
	return live[i].pos, true
}

func (t trace) highestID() (id int) {
	for _, live := range t {
		for _, s := range live {
			id = max(id, s.id)
		}
	}
	return id
}

// loadTrace reads NAME.csv from dir or its motion folder. With no dir it makes up the motion.
func loadTrace(dir, name string) (trace, error) {
	if dir == "" {
		return synthesize(name)
	}
	for _, folder := range []string{dir, filepath.Join(dir, "motion")} {
		path := filepath.Join(folder, name+".csv")
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		t, err := parseTrace(data)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return t, nil
	}
	return nil, fmt.Errorf("there is no %s.csv in %s or its motion folder", name, dir)
}

// parseTrace takes rows in any order, and columns too.
func parseTrace(data []byte) (trace, error) {
	var t trace
	seen := map[[2]int]bool{}
	err := csvtable.Read(data, columns, func(values []float64) error {
		tick, s, err := sampleOf(values)
		if err != nil {
			return err
		}
		if seen[[2]int{tick, s.id}] {
			return fmt.Errorf("id %d already has a row at tick %d", s.id, tick)
		}
		seen[[2]int{tick, s.id}] = true
		t = append(t, make(trace, max(tick+1-len(t), 0))...)
		t[tick] = append(t[tick], s)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(t) == 0 {
		return nil, errors.New("no rows: a trace is the header tick,id,x,y,z and a row for each entity at each tick")
	}
	for _, live := range t {
		slices.SortFunc(live, func(a, b sample) int { return cmp.Compare(a.id, b.id) })
	}
	return t, nil
}

// sampleOf checks a row's values, which are in the order of columns.
func sampleOf(v []float64) (tick int, s sample, err error) {
	for i, name := range columns {
		whole := v[i] >= 0 && v[i] == math.Trunc(v[i])
		switch {
		case name == "tick" && (!whole || v[i] >= maxTraceTicks):
			return 0, s, fmt.Errorf("tick is %.15g: give a whole number from 0 to %d", v[i], maxTraceTicks-1)
		case name == "id" && (!whole || v[i] > math.MaxInt32):
			return 0, s, fmt.Errorf("id is %.15g: give a whole number from 0 to %d", v[i], math.MaxInt32)
		case i >= 2 && math.Abs(v[i]) > maxCoordinate:
			return 0, s, fmt.Errorf("%s is %.15g: give metres, at most %.0f from the origin", name, v[i], maxCoordinate)
		}
	}
	return int(v[0]), sample{int(v[1]), entity.Vec3{X: v[2], Y: v[3], Z: v[4]}}, nil
}

// trackLength is the ticks of a track.
const trackLength = 2300

// track is one entity's place at every tick. While it does not exist it stays where it was.
type track []entity.Vec3

// tracks returns those of the IDs from lo to hi, in order of ID.
func (t trace) tracks(lo, hi int) []track {
	byID := map[int]track{}
	for tick, live := range t[:min(len(t), trackLength)] {
		for _, s := range live {
			if s.id < lo || s.id > hi {
				continue
			}
			path := byID[s.id]
			if path == nil {
				path = track{s.pos}
			}
			byID[s.id] = append(path.held(tick), s.pos)
		}
	}
	var all []track
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		all = append(all, byID[id].held(trackLength))
	}
	return all
}

// held returns the first n ticks, with the last place repeated as need be.
func (t track) held(n int) track {
	for len(t) < n {
		t = append(t, t[len(t)-1])
	}
	return t[:n]
}

func (t trace) csv() []byte {
	out := []byte(strings.Join(columns, ",") + "\n")
	for tick, live := range t {
		for _, s := range live {
			out = fmt.Appendf(out, "%d,%d,%v,%v,%v\n", tick, s.id, s.pos.X, s.pos.Y, s.pos.Z)
		}
	}
	return out
}
