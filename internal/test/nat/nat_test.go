//go:build linux

package nat_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const patience = time.Minute

// launch starts a process, and returns the lines that it prints and a function that kills it.
func launch(t *testing.T, cmd *exec.Cmd) (lines *bufio.Scanner, kill func()) {
	cmd.Stderr = t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // which reports the kill
	t.Cleanup(kill)
	return bufio.NewScanner(out), kill
}

func buildCommand(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "reckon")
	out, err := exec.Command("go", "build", "-o", path, "../../../cmd/reckon").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return path
}

// startLobby runs "reckon lobby" with its defaults, and keeps its files under home.
func startLobby(t *testing.T, m machine, command, home string) (kill func()) {
	cmd := m.command(command, "lobby", "-listen", ":7780")
	cmd.Env = append(os.Environ(), "RECKON_LOBBY_CREDENTIAL=0123456789abcdef", "XDG_CACHE_HOME="+home, "TMPDIR="+home)
	lines, kill := launch(t, cmd)
	require.True(t, lines.Scan(), "the directory did not start")
	return kill
}

type player struct {
	kind   nat
	latest atomic.Pointer[report]
	ended  atomic.Bool
	kill   func()
}

func startPlayer(t *testing.T, m machine, kind nat, s settings) *player {
	text, err := json.Marshal(s)
	require.NoError(t, err)
	cmd := m.command(os.Args[0])
	cmd.Env = append(os.Environ(), settingsVariable+"="+string(text))
	p := &player{kind: kind}
	p.latest.Store(new(report))
	var lines *bufio.Scanner
	lines, p.kill = launch(t, cmd)
	go func() {
		defer p.ended.Store(true)
		for r := new(report); lines.Scan() && json.Unmarshal(lines.Bytes(), r) == nil; r = new(report) {
			p.latest.Store(r)
		}
	}()
	return p
}

// await waits until a condition holds of what the player reports.
func (p *player) await(t *testing.T, what string, holds func(*report) bool) *report {
	t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		r := p.latest.Load()
		if r.Self != 0 && holds(r) {
			return r
		}
		require.True(t, time.Since(start) < patience && !p.ended.Load(), "behind %q, waiting for %s: %+v", p.kind, what, r)
	}
}

func (p *player) joined(t *testing.T) *report {
	t.Helper()
	return p.await(t, "the game", func(*report) bool { return true })
}

// awaitPlay waits until each player sees the room advance, and hears from each other by the path expected.
func awaitPlay(t *testing.T, relayed func(a, b *player) bool, players ...*player) {
	t.Helper()
	for _, a := range players {
		before := a.joined(t)
		a.await(t, "the room to advance", func(r *report) bool { return r.Ticks > before.Ticks })
		for _, b := range players {
			if id := b.joined(t).Self; a != b {
				a.await(t, fmt.Sprintf("member %d behind %q, with relayed %t", id, b.kind, relayed(a, b)), func(r *report) bool {
					return r.Heard[id] > before.Heard[id] && slices.Contains(r.Relayed, id) == relayed(a, b)
				})
			}
		}
	}
}

// needRelay is what the theory of NATs predicts, as the table in docs/relay.md shows it.
func needRelay(a, b *player) bool {
	return max(a.kind, b.kind) >= peersBlocked || max(a.kind, b.kind) == symmetric && min(a.kind, b.kind) >= portRestricted
}

func always(_, _ *player) bool { return true }

func never(_, _ *player) bool { return false }

func TestRealNATs(t *testing.T) {
	if testing.Short() {
		t.Skip("runs other processes, on the real clock")
	}
	w, command, home := newInternet(t), buildCommand(t), t.TempDir()
	killLobby := startLobby(t, w.server, command, home)
	start := func(t *testing.T, kind nat, s settings) *player { return startPlayer(t, w.addHome(t, kind), kind, s) }

	t.Run("each pair of kinds connects", func(t *testing.T) {
		players := []*player{start(t, portRestricted, settings{})}
		code := players[0].joined(t).Code
		for i := range 2 * natKinds {
			if kind := i / 2; i != 2*portRestricted { // which is the host's
				players = append(players, start(t, kind, settings{Code: code}))
			}
		}
		awaitPlay(t, needRelay, players...)
	})

	t.Run("a relay-only player sends to nobody but the directory", func(t *testing.T) {
		host := start(t, noNAT, settings{})
		m := w.addHome(t, noNAT)
		m.run(t, fmt.Sprintf(countStrays, serverIP), "nft", "-f", "-")
		strays := func() string {
			out, err := m.command("nft", "list", "chain", "ip", "watch", "output").Output()
			require.NoError(t, err)
			return string(out)
		}
		awaitPlay(t, always, host, startPlayer(t, m, noNAT, settings{Code: host.joined(t).Code, RelayOnly: true}))
		require.Contains(t, strays(), "packets 0 ")
		awaitPlay(t, needRelay, host, startPlayer(t, m, noNAT, settings{Code: host.joined(t).Code}))
		require.NotContains(t, strays(), "packets 0 ")
	})

	t.Run("IPv6 gives a direct path where IPv4 has none", func(t *testing.T) {
		homes := [2]machine{w.addHome(t, symmetric), w.addHome(t, symmetric)}
		w.addIPv6(t, homes)
		host := startPlayer(t, homes[0], symmetric, settings{})
		awaitPlay(t, never, host, startPlayer(t, homes[1], symmetric, settings{Code: host.joined(t).Code}))
	})

	t.Run("a player whose public address changes plays on", func(t *testing.T) {
		host, m := start(t, portRestricted, settings{}), w.addHome(t, portRestricted)
		guest := startPlayer(t, m, portRestricted, settings{Code: host.joined(t).Code})
		awaitPlay(t, never, host, guest)
		w.routers[m].ip(t, "address flush dev wan\naddress add 198.51.100.200/24 dev wan\nroute add default via 198.51.100.254")
		heard := guest.joined(t).Heard[host.joined(t).Self]
		guest.await(t, "messages", func(r *report) bool { return r.Heard[host.joined(t).Self] > heard+10 })
		awaitPlay(t, never, host, guest)
	})

	t.Run("a game outlives its directory and its host", func(t *testing.T) {
		host := start(t, fullCone, settings{})
		code := host.joined(t).Code
		a, b := start(t, symmetric, settings{Code: code}), start(t, portRestricted, settings{Code: code})
		awaitPlay(t, needRelay, host, a, b)
		host.await(t, "two successors", func(r *report) bool { return len(r.Successors) == 2 })

		killLobby()
		awaitPlay(t, needRelay, host, a)
		awaitPlay(t, needRelay, host, b)
		a.await(t, "the relayed path to fail", func(r *report) bool { return len(r.Relayed) == 0 })
		startLobby(t, w.server, command, home)
		awaitPlay(t, needRelay, host, a, b)

		host.kill()
		for _, p := range []*player{a, b} {
			last := p.await(t, "another host", func(r *report) bool { return r.Host != host.joined(t).Self })
			p.await(t, "the new host's ticks", func(r *report) bool { return r.Ticks > last.Ticks+30 })
		}
		awaitPlay(t, always, a, b)
	})
}

const countStrays = `table ip watch {
	chain output { type filter hook output priority filter; ip daddr != %s counter; }
}`
