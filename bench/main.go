// Command bench measures Reckon's bytes, time and error on fixed workloads, and fails if a client
// is wrong. docs/performance.md describes the workloads.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/reckon/reckon/bench/internal/load"
)

// workload is something to measure, with its usual size.
type workload struct {
	name, about       string
	entities, clients int
	flags             string // that it takes
	run               func(options) (any, error)
}

const (
	commonFlags = "traces tolerance clients latency latency-max loss workers cpuprofile json against rounds"
	traceFlags  = commonFlags + " drawn"
	townFlags   = commonFlags + " entities ticks"
)

func workloads() []workload {
	return []workload{
		{"quake", "one client sees a recorded deathmatch", 0, 1, traceFlags, runTrace},
		{"football", "one client sees a tracked match", 0, 1, traceFlags, runTrace},
		{"crowd", "one client sees walkers in a corridor", 0, 1, traceFlags, runTrace},
		{"town", "each client sees about 200 moving entities", 10_000, 1000, townFlags + " with", boxed(runTown)},
		{"broadcast", "every client sees everything, 4 times a second", 1000, 1000, townFlags, boxed(runBroadcast)},
		{"idle", "dormant entities, and clients that stand still", 100_000, 1000, townFlags, boxed(runIdle)},
		{"huddle", "every client and entity starts in one spot", 500, 500, townFlags + " budget", boxed(runHuddle)},
		{"join", "town, with all of the clients joining in one second", 10_000, 1000, commonFlags + " entities", boxed(runJoin)},
		{"churn", "town, with -spawns short-lived shots each tick", 10_000, 1000, townFlags + " spawns", boxed(runChurn)},
		{"wide", "town, with -fields fields to each entity", 10_000, 1000, townFlags + " fields", boxed(runWide)},
		{"view", "one client draws everything at 60 frames a second", 2000, 1, townFlags, boxed(runView)},
		{"sight", "the picture that one client draws of a trace, over UDP on a simulated link", 0, 1, sightFlags, boxed(runSight)},
		{"sight-table", "sight at low rates, on small budgets and on bad links", 0, 0, "traces seconds", runSightTable},
		{"sight-plot", "plot sight's error against bytes, for budgets and for hand tunings", 0, 0, "traces seconds out", runSightPlot},
		{"town-udp", "town on real sockets, on -workers cores, with the clients in a second process", 10_000, 1000, "traces tolerance entities clients ticks workers with json", boxed(runTownOnSockets)},
		{"wire", "the arena on real sockets, and the transport alone", 10_000, 1000, "traces entities clients ticks json against rounds", boxed(runWire)},
		{"peers", "compare with Colyseus, bare UDP, quic-go and kcp-go; needs node and npm", 0, 0, "traces", runPeers},
		{"report", "measure everything, and rewrite the figures and plots in docs", 0, 0, "traces only", runReport},
	}
}

func boxed[R any](run func(options) (R, error)) func(options) (any, error) {
	return func(o options) (any, error) { return run(o) }
}

type options struct {
	workload, traces, cpuProfile      string
	tolerance, loss                   float64
	entities, clients, ticks, workers int
	spawns, fields                    int
	latency, latencyMax               time.Duration
	json, drawn                       bool
	out, only, against                string
	rounds                            int
	passed                            []string // the workload and its flags, for -against
	with                              features
	sight                             sightOptions
	progress                          io.Writer
}

func (o options) motion() string {
	if o.traces == "" {
		return "synthetic"
	}
	return "traces"
}

func main() {
	load.RunClients(map[string]load.Transport{"reckon": load.Reckon})
	runPlannedClients()
	if err := run(os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, stdout, stderr io.Writer) error {
	o, w, err := parse(args, stderr)
	if err != nil {
		return err
	}
	if o.traces == "" && o.workload != "wire" && o.workload != "report" {
		fmt.Fprintln(stderr, "No -traces given: using seeded synthetic motion, whose figures differ from those of the real traces.")
	}
	if o.against != "" {
		w.run = boxed(runAgainst)
	}
	figures, err := w.run(o)
	if text, ok := figures.(string); ok {
		fmt.Fprint(stdout, text)
		return err
	}
	if err != nil {
		return err
	}
	return show(stdout, figures, o.json)
}

func parse(args []string, stderr io.Writer) (o options, w workload, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.StringVar(&o.traces, "traces", "", "the `folder` of the traces (default: synthetic motion)")
	flags.Float64Var(&o.tolerance, "tolerance", 0.05, "how far a position may stray, in `metres`; 0 is exact")
	flags.IntVar(&o.entities, "entities", 0, "how many entities (default: the workload's)")
	flags.IntVar(&o.clients, "clients", 0, "how many clients (default: the workload's)")
	flags.IntVar(&o.ticks, "ticks", 300, "how many ticks to measure")
	flags.DurationVar(&o.latency, "latency", 50*time.Millisecond, "the delay one way")
	flags.DurationVar(&o.latencyMax, "latency-max", 0, "spread the clients' delays from -latency up to this")
	flags.Float64Var(&o.loss, "loss", 0, "the `fraction` of packets lost")
	flags.IntVar(&o.workers, "workers", 1, "the goroutines over which the server spreads its viewers")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write a profile to this `file`; pprof's -tagfocus takes side=server or side=client")
	flags.IntVar(&o.spawns, "spawns", 1000, "for churn: the spawns in each tick")
	flags.IntVar(&o.fields, "fields", 50, "for wide: 50 or 100")
	flags.Var(&o.with, "with", "for town: add these `features`, with commas between: "+strings.Join(featureNames, ", ")+"; or all")
	flags.BoolVar(&o.drawn, "drawn", false, "for a trace: measure what the player sees, at 60 frames a second")
	flags.StringVar(&o.out, "out", "", "for sight-plot: the SVG `file` to write")
	flags.StringVar(&o.only, "only", "", "for report: renew only these `parts`, with commas between: "+strings.Join(partNames(), ", "))
	flags.StringVar(&o.against, "against", "", "run the workload in turn with that of this `commit`, and print the ratios")
	flags.IntVar(&o.rounds, "rounds", 7, "for -against: how often each side runs")
	o.sight.addFlags(flags)
	o.progress = stderr
	flags.BoolVar(&o.json, "json", false, "print one JSON object")
	flags.SetOutput(io.Discard)
	err = flags.Parse(args)
	if err == nil && flags.NArg() > 0 {
		o.workload = flags.Arg(0)
		err = flags.Parse(flags.Args()[1:])
	}
	switch {
	case errors.Is(err, flag.ErrHelp), err == nil && o.workload == "":
		help(flags, stderr)
		return o, w, cmp.Or(err, errors.New("name a workload"))
	case err != nil:
		return o, w, fmt.Errorf("%w: see -h", err)
	case flags.NArg() > 0:
		return o, w, fmt.Errorf("%q is a second workload: name one", flags.Arg(0))
	}
	w = workload{clients: 1, flags: traceFlags, run: runTrace}
	for _, known := range workloads() {
		if strings.EqualFold(known.name, o.workload) {
			w, o.workload = known, known.name
		}
	}
	o.passed = []string{o.workload}
	flags.Visit(func(f *flag.Flag) {
		if f.Name != "against" && f.Name != "rounds" {
			o.passed = append(o.passed, "-"+f.Name+"="+f.Value.String())
		}
		if !slices.Contains(strings.Fields(w.flags), f.Name) {
			err = fmt.Errorf("-%s has no meaning for %s", f.Name, o.workload)
		}
	})
	if err != nil {
		return o, w, err
	}
	o.entities, o.clients = cmp.Or(o.entities, w.entities), cmp.Or(o.clients, w.clients)
	return o, w, o.validate()
}

func (o options) validate() error {
	switch {
	case !(o.tolerance >= 0 && o.tolerance <= 100):
		return errors.New("-tolerance is in metres, from 0 to 100")
	case !(o.loss >= 0 && o.loss <= 0.9):
		return errors.New("-loss is a fraction from 0 to 0.9: 5% is 0.05")
	case o.latency < 0 || max(o.latency, o.latencyMax) > time.Second:
		return errors.New("a latency is from 0 to 1s")
	case o.latencyMax != 0 && o.latencyMax < o.latency:
		return errors.New("-latency-max is below -latency")
	case o.entities < 0 || o.entities > 1e6 || o.clients < 0 || o.clients > 1e5:
		return errors.New("-entities is from 1 to 1,000,000, and -clients from 1 to 100,000")
	case o.ticks < 1 || o.ticks > maxTicks:
		return fmt.Errorf("-ticks is from 1 to %d", maxTicks)
	case o.spawns < 1 || o.spawns > 1e5:
		return errors.New("-spawns is from 1 to 100,000")
	case o.workers < 1 || o.rounds < 1:
		return errors.New("-workers and -rounds are at least 1")
	case o.against != "" && (o.json || o.cpuProfile != ""):
		return errors.New("-against prints a table, and takes neither -json nor -cpuprofile")
	}
	return o.sight.validate(o.loss)
}

func help(flags *flag.FlagSet, to io.Writer) {
	fmt.Fprint(to, "usage: go run ./bench WORKLOAD [flags]\n\n")
	for _, w := range workloads() {
		fmt.Fprintf(to, "  %-12s %s\n", w.name, w.about)
	}
	fmt.Fprintf(to, "  %-12s one client sees NAME.csv from -traces: tick,id,x,y,z at 30 Hz, in metres\n\n", "NAME")
	flags.SetOutput(to)
	flags.PrintDefaults()
}

// show prints a flat struct as JSON, or as a line for each of its JSON keys.
func show(to io.Writer, figures any, asJSON bool) error {
	data, err := json.Marshal(figures)
	if err != nil {
		return err
	}
	if asJSON {
		_, err = fmt.Fprintf(to, "%s\n", data)
		return err
	}
	var tokens []json.Token
	decoder := json.NewDecoder(bytes.NewReader(data))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if v, ok := token.(float64); ok {
			token = number(v)
		}
		tokens = append(tokens, token)
	}
	for i := 1; i+1 < len(tokens); i += 2 {
		fmt.Fprintf(to, "%-29v %v\n", tokens[i], tokens[i+1])
	}
	return nil
}

// number writes three significant digits, or all of a whole part that has more. NaN is the
// figure of a run that failed.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return "failed"
	case math.Abs(v) < 999.5:
		return fmt.Sprintf("%.3g", v)
	}
	text := fmt.Sprintf("%.0f", v)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// profiled calls f, and writes its CPU profile if there is a path.
func profiled(path string, f func() error) error {
	if path == "" {
		return f()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = pprof.StartCPUProfile(file)
	if err == nil {
		err = f()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
