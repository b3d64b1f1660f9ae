package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/reckon/reckon/lobby/directory"
)

const (
	turnSecretVariable = "RECKON_TURN_SECRET"
	stunPort           = "3478"
	off                = "off"
)

// hostingFlags are those of "reckon lobby" that concern the games which players host.
type hostingFlags struct {
	directory.Hosting
	enabled bool
	data    string
}

func addHostingFlags(e *env) *hostingFlags {
	f := new(hostingFlags)
	list := func(into *[]string) func(string) error {
		return func(text string) error {
			*into = append(*into, strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
			return nil
		}
	}
	e.flags.BoolVar(&f.enabled, "hosting", true, "let players host games, and join them by a code")
	e.flags.StringVar(&f.Listen, "relay", "", "serve STUN and TURN on `ADDR`, or \"off\" (default: port "+stunPort+" at the host of -listen, or behind a proxy on every interface; off with -ice-servers)")
	e.flags.Func("relay-public", "the `LIST` of hosts, or hosts and ports, at which players reach that (default: the host by which they reach the directory)", list(&f.Public))
	e.flags.IntVar(&f.MaxAllocations, "relay-members", 0, "relay for at most `N` members (default 16384)")
	e.flags.IntVar(&f.Rate, "relay-rate", 0, "relay at most `BYTES` a second from one member (default 1 MiB)")
	e.flags.IntVar(&f.TotalRate, "relay-total-rate", 0, "relay at most `BYTES` a second in all (default 64 MiB)")
	e.flags.Func("ice-servers", "use this `LIST` of stun:, turn: and turns: URLs, with the TURN secret in $"+turnSecretVariable, list(&f.Servers))
	e.flags.StringVar(&f.data, "data", "", "keep the embedded NATS's records in `DIR`, or \"off\" (default: one for -listen in the user's cache directory)")
	return f
}

// apply completes the settings of a directory that listens at an address, which the user gave as asked.
func (f *hostingFlags) apply(e *env, config *directory.Config, at *net.TCPAddr, asked string) error {
	if f.data != "" && config.NATS.URL != "" {
		return fmt.Errorf("%w: -data is for the embedded NATS, and -nats names another", errUsage)
	}
	host, port, _ := net.SplitHostPort(asked) // It has been listened on.
	// A directory that takes any free port is not one that games could find again after a restart.
	temporary := port == "0" || port == ""
	if f.data == "" && f.enabled && config.NATS.URL == "" && !temporary {
		f.data = defaultDataDir(e, at)
	}
	if f.data != off {
		config.NATS.Dir = f.data
	}
	if !f.enabled {
		return nil
	}
	switch {
	case f.Listen == off:
		f.Listen = ""
	case f.Listen != "" || f.Servers != nil:
	case temporary:
		f.Listen = net.JoinHostPort(host, "0")
	case config.BehindProxy || config.TrustedProxies != nil:
		f.Listen = defaultRelayAddr(e, "") // Players reach the relay past the proxy.
	default:
		f.Listen = defaultRelayAddr(e, host)
	}
	if f.Listen != "" && f.Public == nil && config.NATS.URL != "" {
		fmt.Fprintln(e.stderr, "reckon lobby: if several directories share this NATS, list all of their relays in -relay-public, or members may never meet")
	}
	f.ServerSecret = strings.TrimSpace(e.getenv(turnSecretVariable))
	config.Hosting = &f.Hosting
	return nil
}

// The two defaults give way, so that a directory which is used only for listing starts wherever it can listen.

func defaultDataDir(e *env, at *net.TCPAddr) string {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "reckon", "lobby-"+url.QueryEscape(at.String()))
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		fmt.Fprintf(e.stderr, "reckon lobby: a restart will forget hosted games, so give -data: %v\n", err)
		return off
	}
	return dir
}

func defaultRelayAddr(e *env, host string) string {
	addr := net.JoinHostPort(host, stunPort)
	packets, err := net.ListenPacket("udp", addr)
	if err == nil {
		var streams net.Listener
		streams, err = net.Listen("tcp", addr)
		if err == nil {
			err = streams.Close()
		}
		err = errors.Join(err, packets.Close())
	}
	if err != nil {
		fmt.Fprintf(e.stderr, "reckon lobby: the relay takes a random port, which a firewall may block and a restart will change, so give -relay: %v\n", err)
		return net.JoinHostPort(host, "0")
	}
	return addr
}
