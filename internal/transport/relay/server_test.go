package relay

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/stun/v4"
	"github.com/pion/transport/v5/vnet"
	"github.com/pion/turn/v5"
	"github.com/stretchr/testify/require"
)

const serverAddr = "198.51.100.1:3478"

// rig is a relay and two machines, on a virtual network and a virtual clock.
type rig struct {
	*Relay
	t        *testing.T
	router   *vnet.Router
	machines [2]*vnet.Net
}

func withRelay(t *testing.T, config Config, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, router: must(vnet.NewRouter(&vnet.RouterConfig{CIDR: "0.0.0.0/0", LoggerFactory: Silent}))}
		attach := func(ip string) *vnet.Net {
			machine := must(vnet.NewNet(&vnet.NetConfig{StaticIPs: []string{ip}}))
			return must(machine, r.router.AddNet(machine))
		}
		r.machines = [2]*vnet.Net{attach("203.0.113.1"), attach("203.0.113.2")}
		config.Conn = must(attach("198.51.100.1").ListenPacket("udp4", serverAddr))
		require.NoError(t, r.router.Start())
		t.Cleanup(func() { require.NoError(t, r.router.Stop()) })
		r.Relay = open(t, config)
		test(t, r)
	})
}

func (r *rig) grant(game string, member uint32) Server { return r.Grant(game, member, serverAddr)[0] }

func (r *rig) socket(machine int) net.PacketConn {
	conn := must(r.machines[machine].ListenPacket("udp4", "0.0.0.0:0"))
	r.t.Cleanup(func() { conn.Close() })
	return conn
}

func (r *rig) client(machine int, s Server) *turn.Client {
	c := must(turn.NewClient(&turn.ClientConfig{
		STUNServerAddr: serverAddr, TURNServerAddr: serverAddr, Conn: r.socket(machine), Net: r.machines[machine],
		Username: s.Username, Password: s.Password, LoggerFactory: Silent,
	}))
	r.t.Cleanup(c.Close)
	return must(c, c.Listen())
}

func (r *rig) allocate(machine int, s Server) (net.PacketConn, error) {
	conn, err := r.client(machine, s).Allocate()
	if err == nil {
		r.t.Cleanup(func() { conn.Close() })
	}
	return conn, err
}

// member returns an allocation that can receive from other members.
func (r *rig) member(game string, id uint32) net.PacketConn {
	conn := must(r.allocate(0, r.grant(game, id)))
	require.True(r.t, reaches(conn, conn))
	return conn
}

func drain(conn net.PacketConn) (datagrams int) {
	for {
		_ = conn.SetReadDeadline(time.Now().Add(time.Millisecond))
		if _, _, err := conn.ReadFrom(make([]byte, MaxFrame)); err != nil {
			return datagrams
		}
		datagrams++
	}
}

func reaches(from, to net.PacketConn) bool {
	_, err := from.WriteTo([]byte("a datagram"), to.LocalAddr())
	return err == nil && drain(to) == 1
}

func codeOf(err error) stun.ErrorCode {
	var refusal *stun.TurnError
	if !errors.As(err, &refusal) {
		return 0
	}
	return refusal.ErrorCodeAttr.Code
}

func TestItTellsAClientItsAddress(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		require.Regexp(t, `^203\.0\.113\.2:`, must(r.client(1, Server{}).SendBindingRequest()).String())
	})
}

func TestItForwardsOnlyWithinAGame(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		a, b, stranger, twin := r.member("ours", 1), r.member("ours", 2), r.member("theirs", 3), r.member("theirs", 2)
		require.True(t, reaches(a, b))
		require.True(t, reaches(b, a))
		require.Zero(t, drain(twin), "it has b's address, in another game")
		require.False(t, reaches(a, stranger))
		require.False(t, reaches(stranger, a))
	})
}

func TestItSendsToNoOtherAddress(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		var strays atomic.Int32
		r.router.AddChunkFilter(func(c vnet.Chunk) bool {
			if c.DestinationAddr().String() != serverAddr && !strings.HasPrefix(c.DestinationAddr().String(), "203.0.113.1:") {
				strays.Add(1)
			}
			return true
		})
		a := r.member("game", 1)
		for _, ip := range []string{"203.0.113.2", "203.0.113.1", "198.51.100.1", "127.0.0.1", "10.0.0.1", "192.168.0.1", "0.0.0.0", "224.0.0.1", "255.255.255.255", "::1"} {
			_, err := a.WriteTo([]byte("a datagram"), &net.UDPAddr{IP: net.ParseIP(ip), Port: 3478})
			require.Contains(t, []stun.ErrorCode{stun.CodeForbidden, stun.CodePeerAddrFamilyMismatch}, codeOf(err), ip)
		}
		must(a.WriteTo([]byte("a datagram"), net.UDPAddrFromAddrPort(addressOf(9))))
		_, err := r.client(0, r.grant("game", 2)).AllocateTCP()
		require.Equal(t, stun.CodeInsufficientCapacity, codeOf(err))
		synctest.Wait()
		require.Zero(t, strays.Load())
	})
}

func TestACredentialIsForOneMemberOfOneGameForAShortTime(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		given := r.grant("game", 1)
		u, _ := parseUser(given.Username)
		other, _ := parseUser(r.grant("another", 1).Username)
		for _, forged := range []user{{u.expiry.Add(time.Hour), u.game, 1}, {u.expiry, other.game, 1}, {u.expiry, u.game, 2}} {
			_, err := r.allocate(0, Server{Username: forged.String(), Password: given.Password})
			require.Equal(t, stun.CodeBadRequest, codeOf(err))
		}
		time.Sleep(CredentialLife)
		must(r.allocate(0, given))
		time.Sleep(time.Second)
		_, err := r.allocate(0, given)
		require.Equal(t, stun.CodeBadRequest, codeOf(err))
	})
}

func TestOnlyTheAddressThatWasChallengedCanAllocate(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		allocate := func(from net.PacketConn, credentials ...stun.Setter) *stun.Message {
			overUDP := stun.RawAttribute{Type: stun.AttrRequestedTransport, Value: []byte{17, 0, 0, 0}}
			request := stun.MustBuild(append([]stun.Setter{stun.TransactionID, stun.NewType(stun.MethodAllocate, stun.ClassRequest), overUDP}, credentials...)...)
			must(from.WriteTo(request.Raw, must(net.ResolveUDPAddr("udp", serverAddr))))
			reply := &stun.Message{Raw: make([]byte, MaxFrame)}
			_, _, err := from.ReadFrom(reply.Raw)
			require.NoError(t, errors.Join(err, reply.Decode()))
			return reply
		}
		own, given := r.socket(0), r.grant("game", 1)
		var realm stun.Realm
		var nonce stun.Nonce
		require.NoError(t, allocate(own).Parse(&realm, &nonce))
		credentials := []stun.Setter{stun.NewUsername(given.Username), realm, nonce, stun.NewLongTermIntegrity(given.Username, realm.String(), given.Password)}
		require.Equal(t, stun.ClassErrorResponse, allocate(r.socket(1), credentials...).Type.Class)
		require.Equal(t, stun.ClassSuccessResponse, allocate(own, credentials...).Type.Class)
	})
}

func TestAnAllocationEndsWhenIdleOrOld(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		start := time.Now()
		busy, idle := r.member("game", 1), r.member("game", 2)
		for time.Since(start) < CredentialLife+allocationLife-10*time.Second {
			require.True(t, reaches(busy, busy), time.Since(start))
			require.Equal(t, time.Since(start) < idleLimit+sweepInterval, reaches(busy, idle), time.Since(start))
			time.Sleep(10 * time.Second)
		}
		time.Sleep(10*time.Second + sweepInterval)
		require.False(t, reaches(busy, busy))
	})
}

func TestAMembersNewAllocationTakesOverOnceItHasSent(t *testing.T) {
	withRelay(t, Config{MaxAllocations: 4}, func(t *testing.T, r *rig) {
		other, old := r.member("game", 1), r.member("game", 2)
		var newest net.PacketConn
		for range 10 { // a member holds two at most, so these never fill the relay
			newest = must(r.allocate(1, r.grant("game", 2)))
			require.True(t, reaches(other, old))
		}
		require.True(t, reaches(newest, other))
		require.True(t, reaches(other, newest))
		require.True(t, reaches(old, other))
		require.NoError(t, newest.Close())
		synctest.Wait()
		require.True(t, reaches(other, old))
	})
}

func TestAllocationsAreLimitedForAnAddressAndInAll(t *testing.T) {
	withRelay(t, Config{MaxAllocations: allocationsOfSite + 1}, func(t *testing.T, r *rig) {
		try := func(machine int, game any) (net.PacketConn, error) {
			return r.allocate(machine, r.grant(fmt.Sprint(game), 1))
		}
		var last net.PacketConn
		for game := range allocationsOfSite {
			last = must(try(0, game))
		}
		_, err := try(0, "one more")
		require.Equal(t, stun.CodeAllocQuotaReached, codeOf(err))
		must(try(1, "from elsewhere"))
		_, err = try(1, "one more")
		require.Equal(t, stun.CodeAllocQuotaReached, codeOf(err))
		require.NoError(t, last.Close())
		must(try(0, "one more"))
	})
}

// flood has each sender offer twice a rate to itself, and returns the bytes a second that
// pass once the bursts are spent.
func flood(rate int, senders ...net.PacketConn) int {
	const size, rounds = 1200, 20
	passed := 0
	start := time.Now()
	for second := range 3 {
		passed = 0
		for round := range rounds {
			time.Sleep(time.Until(start.Add(time.Duration(second*rounds+round) * time.Second / rounds)))
			for _, conn := range senders {
				for range 2 * rate / size / rounds {
					must(conn.WriteTo(make([]byte, size), conn.LocalAddr()))
				}
				passed += drain(conn) * (size + datagramOverhead)
			}
		}
	}
	return passed
}

func TestBytesAreLimitedForAMemberAndForAnAddress(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		require.InEpsilon(t, defaultRate, flood(defaultRate, r.member("game", 1)), 0.02)
	})
	withRelay(t, Config{Rate: 50_000}, func(t *testing.T, r *rig) {
		var members []net.PacketConn
		for id := range uint32(2 * ratesOfSite) {
			members = append(members, r.member("game", id+1))
		}
		require.InEpsilon(t, ratesOfSite*50_000, flood(50_000, members...), 0.05)
	})
}

func TestBytesAreLimitedInAllAndTheHeaviestAddressesLose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, heavy, rounds = 1 << 13, 200, 100 // Each heavy member offers 0.8 MB a second, within its own quota.
		b := newSwitchboard(Config{})
		var members []*allocation
		for id := range uint32(heavy + 1) {
			_, addr, err := b.AllocatePacketConn(turn.AllocateListenerConfig{Network: "udp4", UserID: user{time.Now(), "game", id}.String()})
			require.NoError(t, err)
			b.assign(addr, client{addr: netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, 113, byte(id)}), 1)})
			members = append(members, b.allocations[addr])
		}
		passed := 0
		for round := range 6 * rounds {
			for _, a := range members[:heavy] {
				if b.route(a, addressOf(0), size) != nil && round >= 2*rounds { // The burst is spent by then.
					passed += size + datagramOverhead
				}
			}
			require.NotNil(t, b.route(members[heavy], addressOf(0), 1000), "the light member, in round %d", round)
			time.Sleep(time.Second / rounds)
		}
		require.InEpsilon(t, 64<<20, passed/4, 0.05)
	})
}

func TestPermissionsAndChannelsAreLimited(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		c := r.client(0, r.grant("game", 1))
		defer must(c.Allocate()).Close()
		for i := range uint32(peersOfAllocation) {
			require.NoError(t, c.CreatePermission(net.UDPAddrFromAddrPort(addressOf(i<<15))))
		}
		require.Equal(t, stun.CodeForbidden, codeOf(c.CreatePermission(net.UDPAddrFromAddrPort(addressOf(1<<31)))))
	})
}

func TestRequestsAreLimitedWithoutHarmToAllocationsOfTheSameAddress(t *testing.T) {
	withRelay(t, Config{}, func(t *testing.T, r *rig) {
		c := r.client(0, r.grant("game", 1))
		defer must(c.Allocate()).Close()
		time.Sleep(time.Second)
		conn, server := r.socket(0), must(net.ResolveUDPAddr("udp", serverAddr))
		for range siteRequests + 10 {
			must(conn.WriteTo(stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw, server))
			synctest.Wait()
		}
		require.Equal(t, siteRequests, drain(conn))

		start := time.Now()
		for range allocationRequestBurst {
			must(c.SendBindingRequest())
		}
		require.Zero(t, time.Since(start))
		must(c.SendBindingRequest())
		require.Positive(t, time.Since(start))
	})
}

func TestNothingIsKeptOfAllocationsThatHaveEnded(t *testing.T) {
	b := newSwitchboard(Config{})
	now := time.Now()
	_, addr, err := b.AllocatePacketConn(turn.AllocateListenerConfig{Network: "udp4", UserID: user{now, "game", 1}.String()})
	require.NoError(t, err)
	b.assign(addr, client{addr: addressOf(1)})
	kept := func() int { return len(b.allocations) + len(b.byClient) + len(b.members) + len(b.sites) }
	b.sweep(now)
	require.Equal(t, 4, kept())
	b.sweep(now.Add(2 * idleLimit))
	require.Zero(t, kept())
}

func FuzzADatagramFromAStranger(f *testing.F) {
	f.Add(stun.MustBuild(stun.TransactionID, stun.BindingRequest).Raw)
	f.Add(stun.MustBuild(stun.TransactionID, stun.NewType(stun.MethodAllocate, stun.ClassRequest),
		stun.NewUsername("1:a-1"), stun.NewRealm(tcpRealm), stun.NewNonce("abc"), stun.NewShortTermIntegrity("key")).Raw)
	f.Add([]byte{0x40, 0, 0, 1, 9})
	f.Fuzz(func(t *testing.T, datagram []byte) {
		withRelay(t, Config{}, func(t *testing.T, r *rig) {
			conn := r.socket(1)
			_, _ = conn.WriteTo(datagram, must(net.ResolveUDPAddr("udp", serverAddr)))
			require.LessOrEqual(t, drain(conn), 1)
			r.member("game", 1)
		})
	})
}
