package csharp_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reckon/reckon/cluster"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
	"github.com/reckon/reckon/transport/ws"
)

// A cable forwards TCP connections. While it is cut it carries nothing, as if the far machine had died.
type cable struct {
	net.Listener
	isCut atomic.Bool
}

func newCable(t *testing.T, target string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c := &cable{Listener: listener}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", target); err == nil {
				go c.forward(t.Context(), near, far)
				go c.forward(t.Context(), far, near)
			}
		}
	}()
	return c
}

func (c *cable) forward(ctx context.Context, from, to net.Conn) {
	buffer := make([]byte, 1<<16)
	for n, err := from.Read(buffer); err == nil; n, err = from.Read(buffer) {
		for c.isCut.Load() && ctx.Err() == nil { // The end of the test mends it, so that the servers stop quickly.
			time.Sleep(10 * time.Millisecond)
		}
		_, _ = to.Write(buffer[:n])
	}
	_ = to.Close()
}

// A clusterServer is one server of the zoo, with an address on each transport.
type clusterServer struct {
	*cluster.Node
	udp, ws string
	silence func() // stops all traffic with its clients
}

func startClusterServer(t *testing.T, natsURL string) clusterServer {
	rooms, err := replica.NewRooms(zoo, zooConfig)
	require.NoError(t, err)
	node, err := cluster.Join(t.Context(), rooms, cluster.Config{
		NATS: cluster.NATS{URL: natsURL},
		Plan: func(string) (time.Duration, error) { return time.Second, nil },
		Open: func(_ context.Context, room *cluster.Room) (func(time.Duration), error) {
			return newZooRoom(room.Manager, room.Restored).step, nil
		},
	})
	require.NoError(t, err)

	socket, err := udp.Bind("127.0.0.1:0")
	require.NoError(t, err)
	link := netsim.Wrap(socket, netsim.Conditions{}, 1)
	overUDP, err := udp.NewListener(link, udp.Config{Admission: node.Admit(withPassword)})
	require.NoError(t, err)
	overWS, err := ws.Listen("127.0.0.1:0", ws.Config{Admission: node.Admit(withPassword)})
	require.NoError(t, err)
	front := newCable(t, overWS.Addr().String())
	server := clusterServer{node, "udp://" + overUDP.Addr().String() + "#" + overUDP.PublicKey().String(), "ws://" + front.Addr().String(), func() {
		link.SetConditions(netsim.Conditions{Loss: 1})
		front.isCut.Store(true)
	}}
	require.NoError(t, node.Serve(overUDP, ""))
	require.NoError(t, node.Serve(overWS, server.ws))

	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { _ = node.Run(ctx) }) // No server may be left to take its rooms.
	t.Cleanup(func() {                       // The server that has NATS stops last.
		stop()
		running.Wait()
	})
	return server
}

// Two players, one on each transport, are redirected to the second server, move to the first and back, and
// are then found again by the first when the second dies.
func TestFollowsACluster(t *testing.T) {
	t.Parallel()
	eachRuntime(t, func(t *testing.T, r runtime) {
		first := startClusterServer(t, "")
		require.NoError(t, first.Open(t.Context(), "hall"))
		toNATS := newCable(t, strings.TrimPrefix(first.NATSURL(), "nats://"))
		second := startClusterServer(t, "nats://"+toNATS.Addr().String())
		require.Eventually(t, func() bool { return first.Status().Servers == 2 }, time.Minute, 10*time.Millisecond)
		require.NoError(t, first.Open(t.Context(), "cave"))
		require.Equal(t, []string{"cave"}, second.Status().Rooms)

		cmd := r.command(t, "LiveTests.FollowCluster", first.udp, second.udp, first.ws, second.ws)
		var log bytes.Buffer
		cmd.Stderr = &log
		said, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		if _, err := bufio.NewReader(said).ReadString('\n'); err == nil { // The players are ready.
			second.silence()
			toNATS.isCut.Store(true)
		}
		_, _ = io.Copy(io.Discard, said)
		require.NoError(t, cmd.Wait(), "%s", &log)
	})
}
