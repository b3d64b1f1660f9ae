package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/reckon/reckon/cluster/internal/node"
	"github.com/reckon/reckon/cluster/internal/shell"
	"github.com/reckon/reckon/internal/bus"
	"github.com/reckon/reckon/internal/server"
	"github.com/reckon/reckon/internal/session"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

// holdInterval is how often a room that is on hold asks whether it may go on.
const holdInterval = 20 * time.Millisecond

// Node is one server of a cluster. It is safe for concurrent use.
type Node struct {
	rooms   *replica.Rooms
	bus     *bus.Bus
	shell   *shell.Shell
	logic   *node.Node
	started chan struct{}
	forgets bool // it embeds a NATS that keeps nothing once it stops
}

// Join connects a server to its cluster. rooms must be new, with no room opened. Next, give the Node its
// listeners with [Node.Serve], and call [Node.Run].
func Join(ctx context.Context, rooms *replica.Rooms, config Config) (*Node, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	n, at := &Node{rooms: rooms, started: make(chan struct{})}, config.NATS
	n.forgets = at.URL == "" && at.Dir == ""
	n.bus, err = bus.Open(bus.Config{URL: at.URL, CredsFile: at.CredsFile, Token: at.Token, Listen: at.Listen, Dir: at.Dir})
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	if err := n.join(ctx, config); err != nil {
		return nil, errors.Join(fmt.Errorf("cluster: %w", err), n.bus.Close())
	}
	return n, nil
}

func (n *Node) join(ctx context.Context, config Config) (err error) {
	ctx, cancel := context.WithTimeout(ctx, session.Wait)
	defer cancel()
	srv := (*server.Server)(n.rooms)
	n.shell, err = shell.Open(ctx, n.bus, cmp.Or(config.Name, srv.Schema().Name()), config.NATS.Replicas)
	if err != nil {
		return err
	}
	n.logic, err = node.New(n.shell, srv, node.Config{
		Plan: config.Plan, NewData: config.NewData, Discard: config.Discard, MaxRooms: config.MaxRooms, Lease: config.Lease, Outage: config.Outage,
		Open: func(ctx context.Context, r *node.Room) (func(time.Duration), error) {
			return config.Open(ctx, &Room{Manager: (*replica.Manager)(r.World()), Restored: r.Restored(), Fence: r.Fence(), lease: r})
		},
		Run: func(r *node.Room, step func(time.Duration)) {
			n.shell.Go(func() {
				err := (*replica.Manager)(r.World()).Run(context.Background(), step)
				r.Stopped(err != nil)
			})
		},
		Pause: func() { time.Sleep(holdInterval) },
	})
	if err == nil {
		err = wait(ctx, n.logic.Join)
	}
	if err != nil {
		n.shell.Close()
		return err
	}
	n.bus.LogTo(n.logic.Logger())
	return nil
}

// wait starts an operation of the logic and returns its outcome, or else why ctx ended.
func wait(ctx context.Context, start func(done func(error))) error {
	outcome := make(chan error, 1)
	start(func(err error) { outcome <- err })
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(ctx))
	}
}

// NATSURL returns the address of the NATS that this node uses. If that is embedded, other servers can join
// the cluster through this address.
func (n *Node) NATSURL() string { return n.bus.URL() }

// Admit wraps the game's admission rules. Give the result to each listener. It also lets in the players that
// another server of the cluster has admitted, with the same identity. Bans and MaxClients still apply to
// them.
func (n *Node) Admit(rules transport.Admission) transport.Admission { return n.logic.Admit(rules) }

// Serve accepts clients from a listener. Call it before Run. The Node then owns the listener, and closes it.
//
// address is where other servers send clients to reach this listener: "host:port" for UDP, or a ws:// or
// wss:// URL. If it is empty, a UDP listener's own address is used. If you have wrapped a UDP listener, add
// its public key, as in "host:port#key".
func (n *Node) Serve(l transport.Listener, address string) error {
	address = strings.TrimPrefix(address, "udp://")
	if !strings.Contains(address, "://") {
		address = "udp://" + cmp.Or(address, l.Addr().String())
		if keyed, ok := l.(interface{ PublicKey() udp.PublicKey }); ok && !strings.Contains(address, "#") {
			address += "#" + keyed.PublicKey().String()
		}
		if !strings.Contains(address, "#") {
			return errors.New(`cluster: give the listener's ws:// or wss:// URL, or for UDP "host:port#key"`)
		}
		_, key, _ := strings.Cut(address, "#")
		if _, err := udp.ParsePublicKey(key); err != nil {
			return fmt.Errorf("cluster: %w", err)
		}
	}
	if strings.Contains(address, "//[::]:") || strings.Contains(address, "//0.0.0.0:") || strings.Contains(address, "//:") {
		return fmt.Errorf("cluster: clients cannot dial %s: give this machine's public name or address", address)
	}
	n.logic.AddAddress(address)
	n.rooms.Serve(l)
	return nil
}

// Run runs the server until ctx ends. Call it instead of the Run method of the Rooms.
//
// It then hands its work over. Each room is saved and reopened on another server, the players follow, and the
// node closes. The error names each room that could not be saved, or that no other server took. See
// [ErrNotReopened].
func (n *Node) Run(ctx context.Context) error {
	err := wait(context.Background(), n.logic.Start)
	if err == nil {
		close(n.started)
		n.shell.Go(func() { _ = n.rooms.Run(context.Background()) }) // it ends with Close, below
		<-ctx.Done()
		err = wait(context.Background(), n.logic.Drain)
	}
	if errors.Is(err, ErrNotReopened) && n.forgets {
		err = fmt.Errorf("%w; they are lost, because this server's embedded NATS stops with it: to keep them, set NATS.Dir", err)
	}
	err = errors.Join(err, n.rooms.Close())
	n.shell.Close()
	return errors.Join(err, n.bus.Close())
}

// Open has a room opened on some server, unless it is open already, and waits until it is. It also waits for
// Run to start.
func (n *Node) Open(ctx context.Context, room string) error {
	select {
	case <-n.started:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	timeout := session.Wait
	if deadline, ok := ctx.Deadline(); ok {
		timeout = time.Until(deadline)
	}
	return wait(ctx, func(done func(error)) { n.logic.OpenRoom(room, timeout, done) })
}

// Status returns the server's present state.
func (n *Node) Status() Status { return Status(n.logic.Status()) }
