package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reckon/reckon/examples/internal/link"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
	"github.com/reckon/reckon/transport/udp"
)

const joinTimeout = 10 * time.Second

// session is a person's client, and the server too if they host.
type session struct {
	client *replica.Client
	where  string
	leave  func() error
}

// joinOrHost hosts if it can take the address. If it cannot, the address is another machine's or
// another process's, and the game must be there.
func joinOrHost(ctx context.Context, o options) (*session, error) {
	if o.find != "" {
		return findOrHost(ctx, o)
	}
	addr := cmp.Or(o.addr, defaultAddr)
	if _, err := link.Resolve(addr); err != nil {
		return nil, err
	}
	g, cannotHost := listen(addr, nil)
	if cannotHost == nil {
		return host(ctx, g, o.link)
	}
	fmt.Println("joining", addr)
	c, err := join(ctx, o.link, addr)
	if err != nil {
		return nil, fmt.Errorf("cannot join a game at %s (%w), nor host one there (%w)", addr, err, cannotHost)
	}
	return &session{client: c, where: "joined " + addr, leave: c.Close}, nil
}

// listen returns a game that serves an address, and has yet to be run. bans may be nil.
func listen(addr string, bans *transport.Bans) (*match, error) {
	m, err := replica.NewManager(schema, replica.Config{TickRate: tickRate})
	if err != nil {
		return nil, err
	}
	listener, err := udp.Listen(addr, udp.Config{Admission: transport.Admission{Bans: bans}})
	if err != nil {
		return nil, err
	}
	m.Serve(listener)
	return newMatch(m), nil
}

func host(ctx context.Context, g *match, l link.Link) (s *session, err error) {
	s = &session{where: "hosting " + g.m.Addr().String()}
	ended := make(chan error, 1)
	go func() { ended <- g.m.Run(ctx, g.step) }()
	s.leave = func() error { return errors.Join(g.m.Close(), <-ended) }

	// The host's own player needs no network, unless the flags ask for a simulated bad one.
	if l == (link.Link{}) {
		s.client = g.m.Connect(replica.ClientConfig{})
		return s, nil
	}
	s.client, err = join(ctx, l, g.m.Addr().String())
	if err != nil {
		return nil, errors.Join(err, s.leave())
	}
	return s, nil
}

func join(ctx context.Context, l link.Link, addr string) (*replica.Client, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, joinTimeout, errors.New("no answer"))
	defer cancel()
	if l == (link.Link{}) {
		return replica.Dial(ctx, addr, schema, replica.ClientConfig{}) // which tries every address of a name
	}
	c, err := connect(l, addr)
	if err != nil {
		return nil, err
	}
	return c, c.Wait(ctx)
}

// connect starts to join, and does not wait.
func connect(l link.Link, addr string) (*replica.Client, error) {
	server, err := link.Resolve(addr)
	if err != nil {
		return nil, err
	}
	conn, err := l.Connect(server, rand.Uint64())
	if err != nil {
		return nil, err
	}
	return replica.NewClient(conn, schema, replica.ClientConfig{}), nil
}
