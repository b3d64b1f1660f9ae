//go:build linux

package nat_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// serverIP is the directory's public address. Like that of a machine in a cloud, it is mapped one to one
// to a private address.
const serverIP = "198.51.100.1"

type nat int

const (
	noNAT nat = iota
	fullCone
	addressRestricted
	portRestricted
	symmetric
	peersBlocked // UDP reaches the directory's relay, and nothing else
	udpBlocked   // only TCP gets out
	natKinds
)

func (k nat) String() string {
	return [...]string{"none", "full cone", "address-restricted", "port-restricted", "symmetric", "UDP to peers blocked", "all UDP blocked"}[k]
}

// rules returns a router's ruleset. Linux keeps a source port unless told otherwise, and lets in only
// replies, which makes a port-restricted NAT. The looser kinds forward more to the one machine inside.
func (k nat) rules(inside string) string {
	var incoming, outgoing, masquerade string
	switch k {
	case fullCone:
		incoming = "iifname wan meta l4proto udp dnat to " + inside
	case addressRestricted:
		outgoing = "iifname lan update @contacted { ip daddr . udp sport }"
		incoming = "iifname wan ip saddr . udp dport @contacted dnat to " + inside
	case symmetric:
		masquerade = "fully-random"
	case peersBlocked:
		outgoing = "iifname lan meta l4proto udp ip daddr != " + serverIP + " drop"
	case udpBlocked:
		outgoing = "meta l4proto udp drop"
	}
	return fmt.Sprintf(routerRules, incoming, outgoing, masquerade)
}

// A router must drop what is sent to itself. Linux would otherwise track it as a connection, and give the
// machine inside another port when it sends to the same place.
const routerRules = `table ip router {
	set contacted { type ipv4_addr . inet_service; flags dynamic, timeout; timeout 30s; }
	chain input { type filter hook input priority filter; policy drop; }
	chain prerouting { type nat hook prerouting priority dstnat; %s
	}
	chain forward { type filter hook forward priority filter; policy drop; %s
		iifname lan accept
		ct state established accept
		ct status dnat accept
	}
	chain postrouting { type nat hook postrouting priority srcnat; oifname wan masquerade %s
	}
}`

const oneToOneRules = `table ip router {
	chain prerouting { type nat hook prerouting priority dstnat; iifname wan dnat to %s; }
	chain postrouting { type nat hook postrouting priority srcnat; oifname wan masquerade; }
}`

// machine is a network namespace.
type machine string

var machines atomic.Int32

func newMachine(t *testing.T) machine {
	m := machine(fmt.Sprintf("reckon-%d-%d", os.Getpid(), machines.Add(1)))
	if out, err := exec.Command("ip", "netns", "add", string(m)).CombinedOutput(); err != nil {
		unavailable(t, "making a network namespace, which needs iproute2 and root: %v %s", err, out)
	}
	t.Cleanup(func() { require.NoError(t, exec.Command("ip", "netns", "delete", string(m)).Run()) })
	return m
}

func unavailable(t *testing.T, format string, args ...any) {
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func (m machine) command(args ...string) *exec.Cmd {
	return exec.Command("ip", append([]string{"netns", "exec", string(m)}, args...)...)
}

func (m machine) run(t *testing.T, input string, args ...string) {
	cmd := m.command(args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", input, out)
}

func (m machine) ip(t *testing.T, format string, args ...any) {
	m.run(t, "link set lo up\n"+fmt.Sprintf(format, args...), "ip", "-batch", "-")
}

// internet is a switch between machines with public addresses. Nothing leads out of it.
type internet struct {
	machine
	server  machine
	ports   int
	routers map[machine]machine // of each machine that is behind one
}

func newInternet(t *testing.T) *internet {
	if _, err := exec.LookPath("nft"); err != nil {
		unavailable(t, "needs nftables: %v", err)
	}
	w := &internet{machine: newMachine(t), routers: map[machine]machine{}}
	w.ip(t, "link add switch up type bridge\naddress add 198.51.100.254/24 dev switch")
	w.server = w.addRouter(t, func(inside string) string { return fmt.Sprintf(oneToOneRules, inside) })
	return w
}

func (w *internet) addPublic(t *testing.T) machine {
	w.ports++
	m := newMachine(t)
	w.ip(t, "link add port%d up master switch type veth peer name wan netns %s", w.ports, m)
	m.ip(t, "link set wan up\naddress add 198.51.100.%d/24 dev wan\nroute add default via 198.51.100.254", w.ports)
	return m
}

// addRouter returns the machine behind it.
func (w *internet) addRouter(t *testing.T, rules func(inside string) string) machine {
	router, m := w.addPublic(t), newMachine(t)
	w.routers[m] = router
	lan := fmt.Sprint("192.168.", w.ports)
	router.ip(t, "link add lan up type veth peer name eth0 netns %s\naddress add %s.1/24 dev lan", m, lan)
	m.ip(t, "link set eth0 up\naddress add %s.2/24 dev eth0\nroute add default via %[1]s.1", lan)
	router.run(t, rules(lan+".2"), "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward && nft -f -")
	return m
}

// firewallRules are those of a home router for IPv6, which has no NAT and lets in only replies.
const firewallRules = `table ip6 router {
	chain forward { type filter hook forward priority filter; policy drop; iifname lan accept; ct state established accept; }
}`

// addIPv6 gives public IPv6 addresses to two machines behind routers.
func (w *internet) addIPv6(t *testing.T, pair [2]machine) {
	if _, err := os.Stat("/proc/sys/net/ipv6"); err != nil {
		t.Skip("this machine has no IPv6")
	}
	for i, m := range pair {
		router, own, other := w.routers[m], i+1, 2-i
		router.ip(t, "address add 2001:db8::%d/64 dev wan nodad\naddress add 2001:db8:%[1]d::1/64 dev lan nodad\nroute add 2001:db8:%d::/64 via 2001:db8::%[2]d", own, other)
		router.run(t, firewallRules, "sh", "-c", "echo 1 >/proc/sys/net/ipv6/conf/all/forwarding && nft -f -")
		m.ip(t, "address add 2001:db8:%d::2/64 dev eth0 nodad\nroute add ::/0 via 2001:db8:%[1]d::1", own)
	}
}

// addHome returns a player's machine.
func (w *internet) addHome(t *testing.T, kind nat) machine {
	if kind == noNAT {
		return w.addPublic(t)
	}
	return w.addRouter(t, kind.rules)
}
