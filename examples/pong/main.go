// Pong is a game for two players and any number of spectators, in the terminal or the browser. The
// first to run it hosts, and plays a bot until a second comes:
//
//	go run ./examples/pong
//
// With -http it hosts for browsers, and prints the address to open:
//
//	go run ./examples/pong -http localhost:8080
//
// To be reached from other machines, host with -addr :7778, and have the others give -addr HOST:7778.
// With -find lan, or -find and the URL of a directory, players find each other without an address.
// With -bots it plays unattended, and checks that every client ends up equal to the server:
//
//	go run ./examples/pong -bots 2 -duration 10s -latency 50ms -loss 0.05 -json
//
// Start reading at rules.go, which both ends share. match.go is the server, and player.go the client.
// web/main.js is the same client in JavaScript. README.md says more.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	o, err := parseFlags(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "pong:", err)
		os.Exit(2)
	}
	if err := run(o); err != nil {
		// The error may hold text from the other end, so it is made safe to print.
		fmt.Fprintln(os.Stderr, "pong:", printable(err.Error()))
		os.Exit(1)
	}
}

func run(o options) error {
	// A signal must not end the process before the terminal is restored.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	if o.bots > 0 {
		return playUnattended(ctx, o, os.Stdout)
	}
	if o.duration > 0 {
		ctx, stop = context.WithTimeout(ctx, o.duration)
		defer stop()
	}
	if o.http != "" {
		return hostForBrowsers(ctx, o, os.Stdout)
	}
	if !haveTerminal() {
		return errNoTerminal
	}
	s, err := joinOrHost(ctx, o)
	if err != nil {
		return err
	}
	err = playInTerminal(ctx, newPlayer(s.client), s.where)
	err = errors.Join(s.leave(), err)
	// The disconnect message is lost if the process ends while the simulated link still holds it.
	time.Sleep(3 * (o.link.Latency + o.link.Jitter))
	return err
}
