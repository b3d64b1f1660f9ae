package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/reckon/reckon/examples/internal/link"
)

const (
	defaultAddr = "127.0.0.1:7778"
	maxBots     = 500
)

type options struct {
	addr     string
	find     string
	http     string
	bots     int
	duration time.Duration
	json     bool
	link     link.Link
}

// parseFlags reads the command line. For -h it writes the flags to help, and returns flag.ErrHelp.
func parseFlags(args []string, help io.Writer) (options, error) {
	var o options
	fs := flag.NewFlagSet("pong", flag.ContinueOnError)
	fs.StringVar(&o.addr, "addr", "", "join the game at `ADDR`, or else host one there (default "+defaultAddr+", and with -bots a free port)")
	fs.StringVar(&o.find, "find", "", "find an opponent, or else host and wait for one, at `PLACE`: lan, an ip:port to probe, or a directory's URL")
	fs.StringVar(&o.http, "http", "", "host for browsers at `ADDR`, as in localhost:8080, and do not play in the terminal")
	fs.IntVar(&o.bots, "bots", 0, "host `N` bots, unattended: two play and the rest watch")
	fs.DurationVar(&o.duration, "duration", 0, "play for `TIME`, as in 10s; 0 is until Ctrl-C")
	fs.BoolVar(&o.json, "json", false, "with -bots, print one JSON object at the end")
	o.link.Flags(fs)

	fs.SetOutput(io.Discard)
	switch err := fs.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fs.SetOutput(help)
		fs.Usage()
		return o, err
	case err != nil:
		return o, fmt.Errorf("%w (-h lists the flags and what they take)", err)
	}
	return o, o.check(fs.Args())
}

func (o options) check(rest []string) error {
	switch {
	case len(rest) > 0:
		return fmt.Errorf("%q is not a flag: give an address with -addr", rest[0])
	case o.bots < 0 || o.bots > maxBots:
		return fmt.Errorf("-bots %d is out of range: give 0 to %d", o.bots, maxBots)
	case o.duration < 0:
		return fmt.Errorf("-duration %v is negative", o.duration)
	case o.http != "" && (o.bots > 0 || o.link != link.Link{}):
		return errors.New("-http hosts with no client of its own, so -bots, -latency, -jitter and -loss do not go with it")
	case o.find != "" && (o.http != "" || o.bots > 0 || o.link != link.Link{}):
		return errors.New("-find is for play in the terminal, so -http, -bots, -latency, -jitter and -loss do not go with it")
	case o.json && o.bots == 0:
		return errors.New("-json reports on unattended play: add -bots 2")
	}
	return o.link.Check()
}
