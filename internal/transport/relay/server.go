package relay

import (
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/pion/logging"
	"github.com/pion/stun/v4"
	"github.com/pion/turn/v5"
)

const (
	tcpRealm = "reckon"

	// allocationLife is how long an allocation can be kept after its credential has expired.
	allocationLife = 2 * time.Hour

	socketBuffer = 4 << 20
)

// Silent discards pion's logs, which any stranger's datagram could fill.
var Silent logging.LoggerFactory = &logging.DefaultLoggerFactory{Writer: io.Discard, DefaultLogLevel: logging.LogLevelDisabled}

// server is pion's TURN server over a switchboard.
type server struct {
	addr  netip.AddrPort
	close func() error
}

func listen(config Config, key string, board *switchboard) (*server, error) {
	conn := config.Conn
	var streams []turn.ListenerConfig
	if conn == nil {
		udp, tcp, err := bind(config.Listen)
		if err != nil {
			return nil, err
		}
		conn = udp
		streams = []turn.ListenerConfig{{Listener: &streamListener{Listener: tcp, board: board}, RelayAddressGenerator: board, PermissionHandler: board.permit}}
	}
	var realms realms
	rand.Read(realms[:])
	s, err := turn.NewServer(turn.ServerConfig{
		PacketConnConfigs: []turn.PacketConnConfig{{PacketConn: &packetConn{PacketConn: conn, board: board, realms: realms}, RelayAddressGenerator: board, PermissionHandler: board.permit}},
		ListenerConfigs:   streams,
		LoggerFactory:     Silent,
		Realm:             tcpRealm,
		AuthHandler:       authenticate(key, realms),
		QuotaHandler:      func(_, _ string, client net.Addr) bool { return board.hasRoom(client) },
		EventHandler:      board.events(),
		InboundMTU:        MaxFrame + 1,

		StrictAddressFamily: true, // relayed addresses are IPv4 even for a client on IPv6
	})
	if err != nil {
		return nil, err
	}
	stop := make(chan struct{})
	go board.sweepUntil(stop)
	return &server{addr: clientAt(conn.LocalAddr()).addr, close: sync.OnceValue(func() error {
		defer close(stop)
		return s.Close()
	})}, nil
}

// bind opens one port for both UDP and TCP. For port 0 it tries a few, since the one that UDP gets
// may be taken for TCP.
func bind(address string) (net.PacketConn, net.Listener, error) {
	for tries := 1; ; tries++ {
		udp, err := net.ListenPacket("udp", address)
		if err != nil {
			return nil, nil, err
		}
		tcp, err := net.Listen("tcp", udp.LocalAddr().String())
		if err == nil {
			_ = udp.(*net.UDPConn).SetReadBuffer(socketBuffer) // a smaller buffer only loses more in a burst
			return udp, tcp, nil
		}
		udp.Close()
		if _, port := splitHost(address); port != "0" || tries == 10 {
			return nil, nil, err
		}
	}
}

func authenticate(secret string, realms realms) turn.AuthHandler {
	return func(request *turn.RequestAttributes) (id string, key []byte, ok bool) {
		u, ok := parseUser(request.Username)
		end := u.expiry
		if request.Method != stun.MethodAllocate {
			end = end.Add(allocationLife)
		}
		if !ok || time.Now().After(end) {
			return "", nil, false
		}
		realm := realms.of(clientAt(request.SrcAddr))
		return request.Username, turn.GenerateAuthKey(request.Username, realm, password(secret, request.Username)), true
	}
}
