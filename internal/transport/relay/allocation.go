package relay

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"time"

	"golang.org/x/time/rate"
)

// Range holds the relayed addresses of embedded servers. No network routes it.
var Range = netip.MustParsePrefix("240.0.0.0/14")

// addressOf returns a member's relayed address. It is the same on every server and after a restart,
// so a member that allocates again need tell nobody.
func addressOf(member uint32) netip.AddrPort {
	var ip [4]byte
	binary.BigEndian.PutUint32(ip[:], 240<<24+1+member>>15)
	return netip.AddrPortFrom(netip.AddrFrom4(ip), uint16(member)|1<<15)
}

// inboxSize is how many datagrams may wait for a client.
const inboxSize = 256

// allocation stands where another TURN server has a socket for each client: pion writes to it what the
// client sends, and passes on to the client what it reads.
type allocation struct {
	board  *switchboard
	member *member
	addr   *net.UDPAddr
	end    time.Time
	inbox  chan datagram
	closed chan struct{}

	// These are under the switchboard's lock.
	client   client
	site     *site // nil until pion has said who the client is
	requests *rate.Limiter
	peers    int // permissions and channels
	lastUsed time.Time
	hasSent  bool
}

type datagram struct {
	from net.Addr
	data []byte
}

// WriteTo never fails: a datagram that cannot be delivered is lost.
func (a *allocation) WriteTo(data []byte, to net.Addr) (int, error) {
	if receiver := a.board.route(a, clientAt(to).addr, len(data)); receiver != nil {
		select {
		case receiver.inbox <- datagram{a.addr, bytes.Clone(data)}:
		default:
		}
	}
	return len(data), nil
}

func (a *allocation) ReadFrom(buf []byte) (int, net.Addr, error) {
	select {
	case d := <-a.inbox:
		return copy(buf, d.data), d.from, nil
	case <-a.closed:
		return 0, nil, net.ErrClosed // on which pion deletes its own record
	}
}

func (a *allocation) Close() error {
	a.board.mu.Lock()
	defer a.board.mu.Unlock()
	a.board.remove(a)
	return nil
}

func (a *allocation) LocalAddr() net.Addr              { return a.addr }
func (a *allocation) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (a *allocation) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (a *allocation) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
