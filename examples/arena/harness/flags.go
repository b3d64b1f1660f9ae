package harness

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/examples/arena/lab"
	"github.com/reckon/reckon/examples/internal/link"
)

const (
	maxBots = 16384
	maxNPCs = 1_000_000
)

type options struct {
	bots, npcs, budget int
	tick, blind        float64
	rates              map[string]float64
	listen, connect    string
	http, record       string
	nodes, hosted      int
	nats               string
	link               link.Link
	duration           time.Duration
	killLeader         time.Duration
	killHost           time.Duration
	seed               uint64
	json               bool
}

// parseFlags reads the command line. For -h it writes the flags to help, and returns flag.ErrHelp.
func parseFlags(args []string, help io.Writer) (options, error) {
	o := options{rates: map[string]float64{}}
	fs := flag.NewFlagSet("arena", flag.ContinueOnError)
	fs.IntVar(&o.bots, "bots", 100, "run `N` bots, each with a socket of its own")
	fs.Float64Var(&o.blind, "blind", 0, "have this `FRACTION` of the bots wander without looking, to save CPU")
	fs.IntVar(&o.npcs, "npcs", 1000, "spawn `N` NPCs; the map grows so that about 200 entities stay in view")
	fs.Float64Var(&o.tick, "tick", 30, "tick at `HZ`")
	fs.Func("rate", "cap a type's updates at `TYPE=HZ`; repeatable; the types are "+game.TypeNames(), o.addRate)
	fs.IntVar(&o.budget, "budget", 0, "send each client at most `BYTES_PER_SECOND` of UDP payload; 0 is no cap")
	fs.StringVar(&o.listen, "listen", "127.0.0.1:0", "serve UDP on `ADDR`; :7777 is every interface")
	fs.StringVar(&o.connect, "connect", "", "run bots only, against the server at `ADDR`")
	fs.StringVar(&o.http, "http", "127.0.0.1:0", "serve the game and the inspector to browsers on `ADDR`; empty is not at all")
	fs.StringVar(&o.record, "record", "", "record the server's world in a new `FILE`")
	fs.IntVar(&o.nodes, "nodes", 0, "run `N` server processes, with as many levels joined by gates")
	fs.StringVar(&o.nats, "nats", "", "with -nodes, use the NATS at `URL` instead of an embedded one")
	fs.DurationVar(&o.killLeader, "kill-leader", 0, "with -nodes, run three NATS servers, and kill their leader after `TIME` of play")
	fs.IntVar(&o.hosted, "hosted", 0, "run `N` players' processes, of which one hosts the game; -bots is then 20 by default")
	fs.DurationVar(&o.killHost, "kill-host", 0, "with -hosted, kill the host after `TIME` of play")
	o.link.Flags(fs)
	fs.DurationVar(&o.duration, "duration", 0, "play for `TIME` once the bots have joined; 0 is until Ctrl-C")
	fs.Uint64Var(&o.seed, "seed", 1, "seed the map, the bots and the losses with `N`")
	fs.BoolVar(&o.json, "json", false, "print one JSON object at the end, and no status line")

	fs.SetOutput(io.Discard)
	switch err := fs.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fs.SetOutput(help)
		fs.Usage()
		return o, err
	case err != nil:
		return o, fmt.Errorf("%w (-h lists the flags and what they take)", err)
	case fs.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag (-h lists them)", fs.Arg(0))
	}
	var misplaced error
	botsGiven := false
	fs.Visit(func(f *flag.Flag) {
		botsGiven = botsGiven || f.Name == "bots"
		if o.hosted > 0 && (f.Name == "listen" || f.Name == "http") && f.Value.String() != "" {
			misplaced = fmt.Errorf("-%s is for a server, and with -hosted there is none", f.Name)
		}
		if o.connect != "" && slices.Contains([]string{"listen", "npcs", "rate", "budget", "http", "record"}, f.Name) {
			misplaced = fmt.Errorf("-%s sets up a server, and -connect runs bots only: give it to the server instead", f.Name)
		}
	})
	if o.hosted > 0 && !botsGiven {
		o.bots = 20
	}
	return o, errors.Join(misplaced, o.check(), o.checkNodes(), o.checkHosted(), o.link.Check())
}

func (o *options) addRate(text string) error {
	name, number, _ := strings.Cut(text, "=")
	name = strings.ToLower(strings.TrimSpace(name))
	hz, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil:
		return errors.New("give TYPE=HZ, as in npc=10")
	case game.Tuners[name] == nil:
		return fmt.Errorf("there is no type %q: choose from %s", name, game.TypeNames())
	case !(hz >= 0.1 && hz <= 1000):
		return errors.New("give from 0.1 to 1000 updates a second")
	}
	o.rates[name] = hz
	return nil
}

func (o *options) check() error {
	switch {
	case o.bots < 0 || o.bots > maxBots:
		return fmt.Errorf("-bots %d: give from 0 to %d", o.bots, maxBots)
	case o.bots == 0 && o.connect != "":
		return errors.New("-connect runs bots only: give -bots 1 or more")
	case o.npcs < 0 || o.npcs > maxNPCs:
		return fmt.Errorf("-npcs %d: give from 0 to %d", o.npcs, maxNPCs)
	case !(o.blind >= 0 && o.blind <= 1):
		return fmt.Errorf("-blind %v: give a fraction from 0 to 1, as in 0.9", o.blind)
	case !(o.tick >= 1 && o.tick <= 1000):
		return fmt.Errorf("-tick %v: give from 1 to 1000 ticks a second", o.tick)
	case o.budget != 0 && o.budget < lab.MinBudget:
		return fmt.Errorf("-budget %d: give at least %d bytes a second, or 0 for no cap", o.budget, lab.MinBudget)
	case o.listen == "":
		return errors.New("-listen is empty: give an address, as in 127.0.0.1:7777, or :7777 for every interface")
	case o.duration < 0:
		return fmt.Errorf("-duration %v: give a time such as 20s, or 0 to play until Ctrl-C", o.duration)
	}
	return nil
}

// period returns the time between things that happen hz times a second.
func period(hz float64) time.Duration { return time.Duration(float64(time.Second) / hz) }
