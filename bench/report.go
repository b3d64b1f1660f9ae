package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// part is a piece of the report that can be renewed by itself.
type part struct {
	name       string
	needsPeers bool
	measure    func(*runner, *report)
}

// report is what the parts have measured.
type report struct {
	tables map[string]table // by the name of their marks in docs/performance.md
	plots  map[string]plot  // by the name of their file in docs
	text   string           // all of the tables, in order
}

func (r *report) addTable(name string, t table) {
	r.tables[name] = t
	r.text += t.String() + "\n"
}

// parts lists the parts in the order that they are measured.
func parts() []part {
	oneTable := func(name string, needsPeers bool, measure func(*runner) table) part {
		return part{name, needsPeers, func(l *runner, r *report) { r.addTable(name, measure(l)) }}
	}
	return []part{
		oneTable("machine", false, (*runner).machineTable),
		{"traces", true, func(l *runner, r *report) {
			r.addTable("traces", l.traceTable())
			r.plots["performance-bytes.svg"] = l.bytesPlot()
		}},
		{"town", true, func(l *runner, r *report) {
			r.addTable("town", l.townTable())
			r.plots["performance-time.svg"] = l.timePlot()
		}},
		oneTable("stress", false, (*runner).stressTable),
		oneTable("features", false, (*runner).featuresTable),
		oneTable("transport", true, (*runner).transportTable),
		oneTable("wire", false, (*runner).wireTable),
		oneTable("drawn", false, (*runner).drawnTable),
		{"sight", false, (*runner).measureSight},
		oneTable("hard", false, (*runner).hardTable),
		oneTable("crowd", false, (*runner).crowdTable),
		oneTable("view", false, (*runner).viewTable),
		oneTable("sizing", false, (*runner).sizingTable),
	}
}

func partNames() (names []string) {
	for _, p := range parts() {
		names = append(names, p.name)
	}
	return names
}

// chooseParts returns the parts that -only names, or all of them.
func chooseParts(only string) ([]part, error) {
	if only == "" {
		return parts(), nil
	}
	names := strings.Split(only, ",")
	for _, name := range names {
		if !slices.Contains(partNames(), name) {
			return nil, fmt.Errorf("-only: there is no part %q: choose from %s", name, strings.Join(partNames(), ", "))
		}
	}
	return slices.DeleteFunc(parts(), func(p part) bool { return !slices.Contains(names, p.name) }), nil
}

func runReport(o options) (any, error) {
	chosen, err := chooseParts(o.only)
	if err != nil {
		return nil, err
	}
	if o.traces == "" {
		return nil, errors.New("the report is of the real traces: give -traces DIR")
	}
	l, err := newRunner(o.traces, slices.ContainsFunc(chosen, func(p part) bool { return p.needsPeers }))
	if err != nil {
		return nil, err
	}
	r := &report{tables: map[string]table{}, plots: map[string]plot{}}
	for _, p := range chosen {
		p.measure(l, r)
	}
	return r.text, errors.Join(r.write(filepath.Join(l.root, "docs")), l.close())
}

// write saves the plots in a folder, and puts the tables into its performance.md.
func (r *report) write(docs string) error {
	for name, p := range r.plots {
		if err := os.WriteFile(filepath.Join(docs, name), p.svg(), 0o644); err != nil {
			return err
		}
	}
	path := filepath.Join(docs, "performance.md")
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	page := string(old)
	for name, t := range r.tables {
		page, err = splice(page, name, t.String())
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return os.WriteFile(path, []byte(page), 0o644)
}

func (l *runner) measureSight(r *report) {
	s, err := newSightSurvey(options{traces: l.scratch, progress: os.Stderr})
	if err != nil {
		l.failures = append(l.failures, err)
		return
	}
	r.addTable("sight-rates", s.rateTable())
	r.addTable("sight-limits", s.limitTable())
	r.addTable("sight-links", s.linkTable())
	r.plots["tuning-error.svg"], _ = s.sweep()
	l.failures = append(l.failures, s.err())
}

// splice replaces what stands between a page's two marks of a name.
func splice(page, name, content string) (string, error) {
	start, end := "<!-- "+name+" -->", "<!-- /"+name+" -->"
	before, rest, _ := strings.Cut(page, start)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return "", fmt.Errorf("it needs the line %s, and later %s", start, end)
	}
	return before + start + "\n\n" + content + "\n" + end + after, nil
}

func (l *runner) machineTable() table {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // other systems make do with the architecture
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		processor = string(model[1])
	}
	node, err := output(l.command(".", "node", "--version"))
	l.failures = append(l.failures, err)
	return table{
		{"Measured", "Processor", "Cores", "System", "Go", "Node"},
		{time.Now().Format(time.DateOnly), processor, fmt.Sprint(runtime.NumCPU()), runtime.GOOS, runtime.Version(), strings.TrimSpace(string(node))},
	}
}

func (l *runner) stressTable() table {
	t := table{{"Run", "Measure", "Figure"}}
	town := l.town(1000, 0.05)
	against := func(f figures, key string) string { return number(f.get(key) / town.get(key)) }
	t.add("`town`", "allocations per tick", number(town.get("allocs_per_tick")))

	two := l.reckon("town -workers 2")
	t.add("`town -workers 2`", "times faster", number(town.get(keyTime)/two.get(keyTime)))
	if two["digest"] != town["digest"] {
		l.failures = append(l.failures, errors.New("town sends other bytes on two workers than on one"))
	}

	const spread = "town -latency 10ms -latency-max 125ms -loss 0.02"
	t.add("`"+spread+"`", "times the time", against(l.reckon(spread), keyTime))
	t.add("", "times the bytes", against(l.reckon(spread), keyBytes))

	// Memory grows a little as a run goes on, so this pair is of one length.
	tenfold, base := l.town(10_000, 0.05), l.reckon("town -ticks %d", ticksFor(10_000))
	t.add("`town -entities 100000 -clients 10000`", "times the time", number(tenfold.get(keyTime)/base.get(keyTime)))
	t.add("", "times the memory", number(tenfold.get(keyMB)/base.get(keyMB)))

	t.add("`broadcast`", "MB of payload a second", number(l.reckon("broadcast").get("payload_bytes_s")/1e6))
	t.add("`idle`", "bytes of payload a second", number(l.reckon("idle -ticks 60").get("payload_bytes_s")))
	t.add("", "share of `town`'s time", against(l.reckon("idle -ticks 60"), keyTime))
	return t
}

func (l *runner) wireTable() table {
	return table{
		{"Bots", "Entities", "Ticks a second", "ms per tick, 99th percentile", "UDP payload per client, bytes a second"},
		l.reckon("wire").cells("clients", "entities", "ticks_per_second", "tick_ms_p99", "down_bytes_per_client_s"),
	}
}

func (l *runner) drawnTable() table {
	t := table{{"Trace", "Round trip, ms", "Loss", "Median error, m", "99th percentile, m", "Largest jump, m", "Longest freeze, ms", "Bytes per entity per tick", "Rise in bytes, %"}}
	for _, name := range traceNames {
		for _, trip := range []int{50, 300} {
			run := func(loss int) figures {
				return l.reckon("%s -drawn -latency %dms -loss %v", name, trip/2, float64(loss)/100)
			}
			for _, loss := range []int{0, 5, 20} {
				rise := 100 * (run(loss).get(keyBytes)/run(0).get(keyBytes) - 1)
				row := append([]string{fmt.Sprint(trip), fmt.Sprint(loss, "%")}, run(loss).cells("error_m_p50", "error_m_p99", "max_jump_m", "max_freeze_ms", keyBytes)...)
				t.add(name, append(row, number(rise))...)
			}
		}
	}
	return t
}

func (l *runner) hardTable() table {
	t := table{{"Run", "Work", "Median tick, ms", "Times as long", "Worst tick, ms", "Allocations per tick", "Server's memory, MB"}}
	for _, c := range []struct{ small, large, work string }{
		{"huddle -entities 500 -clients 500", "huddle -entities 1000 -clients 1000", "4×"},
		{"join -clients 1000", "join -clients 2000", "2×"},
		{"churn -spawns 1000", "churn -spawns 2000", "2×"},
		{"wide -fields 50", "wide -fields 100", "2×"},
	} {
		length := " -ticks 30"
		if strings.HasPrefix(c.small, "join") {
			length = ""
		}
		small, large := l.reckon("%s%s", c.small, length), l.reckon("%s%s", c.large, length)
		row := func(run, work, growth string, f figures) {
			t.add("`"+run+"`", append([]string{work, number(f.get(keyTime)), growth}, f.cells(keyWorst, "allocs_per_tick", keyMB)...)...)
		}
		row(c.small, "", "", small)
		row(c.large, c.work, number(large.get(keyTime)/small.get(keyTime)), large)
	}
	return t
}

func (l *runner) viewTable() table {
	t := table{{"Run", "Median `Update`, ms", "Worst `Update`, ms"}}
	for _, run := range []string{"view -entities 2000", "view -entities 4000"} {
		t.add("`"+run+"`", l.reckon("%s -ticks 100", run).cells("client_update_ms_p50", "client_update_ms_max")...)
	}
	return t
}

var playerCounts = []int{100, 250, 500, 1000, 2500, 10_000}

func (l *runner) bytesPlot() plot {
	// An exact position is within about a step, so that is where it is plotted.
	tolerances := []float64{0, 0.02, 0.05, 0.1, 0.2, 0.5}
	p := plot{title: "Bytes against tolerance", xLabel: "tolerance, cm", yLabel: "payload bytes per entity per tick", xTicks: []mark{{1, "exact"}}}
	for _, tolerance := range tolerances[1:] {
		p.xTicks = append(p.xTicks, mark{100 * tolerance, number(100 * tolerance)})
	}
	for _, name := range []string{"quake", "town", "football", "crowd"} {
		s := series{name: name}
		for _, tolerance := range tolerances {
			if name == "town" {
				s.add(100*max(tolerance, step), l.town(100, tolerance).get(keyBytes))
			} else {
				s.add(100*max(tolerance, step), l.reckon("%s -tolerance %v", name, tolerance).get(keyBytes))
			}
		}
		p.series = append(p.series, s)
	}
	best := l.colyseusTown(100).get(keyBytes)
	for _, name := range traceNames {
		best = min(best, l.colyseus("trace %s", name).get(keyBytes))
	}
	p.rule = mark{best, "Colyseus on the best of the four, at about 1 cm"}
	return p
}

func (l *runner) timePlot() plot {
	p := plot{
		title: "Tick time against players, in town", xLabel: "players, with ten entities for each", yLabel: "ms per tick on one core",
		rule: mark{1000.0 / tickRate, "a whole tick at 30 Hz"}, series: []series{{name: "Colyseus, about 1 cm"}, {name: "Reckon, exact to 1 cm"}, {name: "Reckon, 5 cm tolerance"}},
	}
	for _, clients := range playerCounts {
		n := float64(clients)
		p.xTicks = append(p.xTicks, mark{n, number(n)})
		if clients <= 1000 {
			p.series[0].add(n, l.colyseusTown(clients).get(keyTime))
			p.series[1].add(n, l.town(clients, 0).get(keyTime))
		}
		p.series[2].add(n, l.town(clients, 0.05).get(keyTime))
	}
	return p
}
