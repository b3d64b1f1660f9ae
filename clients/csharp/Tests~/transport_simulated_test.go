package csharp_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

// TestUDPOnVirtualTime runs the C# protocol against a Go server on a simulated network. The two processes
// move in lockstep: Transport/SimulatedLink.cs asks for each step, and describes the requests.
func TestUDPOnVirtualTime(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		cmd := r.command(t, "SimulatedUdpTests.Run", os.Getenv("RECKON_CSHARP_RUN"))
		var log bytes.Buffer
		cmd.Stderr = &log
		answers, err := cmd.StdinPipe()
		require.NoError(t, err)
		requests, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())

		var link simulatedLink
		for reader := bufio.NewReader(requests); ; {
			var header [3]byte
			if _, err := io.ReadFull(reader, header[:]); err != nil {
				break
			}
			body := make([]byte, binary.LittleEndian.Uint16(header[1:]))
			_, err = io.ReadFull(reader, body)
			require.NoError(t, err)
			if answer := link.handle(t, header[0], body); answer != nil {
				_, err = answers.Write(answer)
				require.NoError(t, err)
			}
		}
		require.NoError(t, cmd.Wait(), "%s", &log)
		t.Log(&log)
	})
}

// A simulatedLink is the network between one C# client and an echoServer.
type simulatedLink struct {
	network *netsim.Network
	server  *echoServer
	address netip.AddrPort
	client  *netsim.Socket
	arrived []byte // datagrams for the client, each after its length
}

func (l *simulatedLink) handle(t *testing.T, request byte, body []byte) (answer []byte) {
	switch request {
	case 'n':
		return l.start(t, string(body))
	case 'c':
		var conditions netsim.Conditions
		require.NoError(t, json.Unmarshal(body, &conditions))
		l.client.SetConditions(conditions)
	case 'm':
		l.client.Move()
	case 'd':
		l.client.Send(l.address, body)
	case 'a':
		return l.advance(body[0])
	default:
		t.Fatalf("unknown request %q", request)
	}
	return nil
}

// start makes a new network and server, and returns the server's time.
func (l *simulatedLink) start(t *testing.T, settings string) []byte {
	var seed uint64
	var maxMessage int
	var password string
	_, err := fmt.Sscanf(settings, "%d %d %q", &seed, &maxMessage, &password)
	require.NoError(t, err)

	network := netsim.New(seed)
	socket := network.Socket(netsim.Conditions{})
	listener, err := udp.NewListener(socket, udp.Config{MaxMessage: maxMessage, Admission: transport.Admission{Password: password}})
	require.NoError(t, err)
	*l = simulatedLink{network: network, server: newEchoServer(listener), address: socket.Addr(), client: network.Socket(netsim.Conditions{})}
	l.client.Start(func(_ time.Time, _ netip.AddrPort, data []byte) {
		l.arrived = append(binary.LittleEndian.AppendUint16(l.arrived, uint16(len(data))), data...)
	})
	return binary.LittleEndian.AppendUint64(nil, uint64(network.Now().UnixNano()))
}

// advance lets up to so many milliseconds pass, and stops early when a datagram reaches the client.
func (l *simulatedLink) advance(limit byte) []byte {
	var passed byte
	for ; passed < limit && len(l.arrived) == 0; passed++ {
		l.network.Advance(time.Millisecond)
		l.server.step(l.network.Now())
	}
	answer := append(append([]byte{passed}, l.arrived...), 0, 0)
	l.arrived = l.arrived[:0]
	return answer
}
