package mesh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reckon/reckon/internal/transport/rendezvous"
	"github.com/reckon/reckon/mesh/internal/node"
)

const (
	// reachTimeout is how long Join tries to reach the host.
	reachTimeout = 16 * time.Second
	// othersTimeout is how much longer it waits for the other members, of which one may have just died.
	othersTimeout = 3 * time.Second
)

// Host starts a new game with this program as its host, and returns once the room is running. ctx limits only
// that wait, and not the life of the game.
func Host(ctx context.Context, config Config) (*Game, error) {
	g, err := host(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("mesh: host: %w", err)
	}
	return g, nil
}

func host(ctx context.Context, config Config) (*Game, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	if config.Schema != nil && config.Open == nil {
		return nil, errors.New("the host of a game that has a Schema needs Config.Open")
	}
	keys, stopLAN := node.NewKeys(), func() {}
	var d *directory
	if config.onLAN() {
		d, stopLAN, err = serveLAN(config.LAN, rendezvous.CodeOf(keys.Secret.Hash()))
	} else {
		d, err = newDirectory(config.Directory)
	}
	if err != nil {
		return nil, err
	}
	request := config.introduction(keys)
	request.Op, request.Secret = rendezvous.Create, keys.Secret
	request.Settings.MaxMembers, request.Settings.RelayOnly = config.MaxMembers, config.RelayOnly
	g, err := start(ctx, config, d, keys, request, stopLAN)
	if err != nil {
		stopLAN()
		return nil, err
	}
	return g, g.closeIfFailed(g.await(ctx, func(s node.Status) bool { return s.Playing }))
}

// Join joins the game that has the given code. Letter case and the hyphen do not matter in a code.
//
// It waits until this member is connected to the host, and then up to three more seconds for the other
// members. ctx limits only that wait, and not the life of the game.
func Join(ctx context.Context, code string, config Config) (*Game, error) {
	g, err := join(ctx, code, config)
	if err != nil {
		return nil, fmt.Errorf("mesh: join: %w", err)
	}
	return g, nil
}

func join(ctx context.Context, code string, config Config) (*Game, error) {
	config, err := config.complete()
	if err != nil {
		return nil, err
	}
	code, err = rendezvous.ParseCode(code)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCode, err)
	}
	var d *directory
	if config.onLAN() {
		d, err = findOnLAN(ctx, config.LAN, code)
	} else {
		d, err = newDirectory(config.Directory)
	}
	if err != nil {
		return nil, err
	}
	keys := node.NewKeys()
	request := config.introduction(keys)
	request.Op, request.Code = rendezvous.Join, code
	g, err := start(ctx, config, d, keys, request, func() {})
	if err != nil {
		return nil, err
	}
	return g, g.closeIfFailed(g.reachMembers(ctx))
}

func (c Config) introduction(keys node.Keys) rendezvous.Request {
	config := c.forNode()
	return config.Introduction(keys, c.Name)
}

func (g *Game) reachMembers(ctx context.Context) error {
	reaching, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	err := g.await(reaching, func(s node.Status) bool {
		return s.HostHeard && slices.ContainsFunc(s.Members, func(m rendezvous.Member) bool { return m.ID == s.Lineup.Host })
	})
	if errors.Is(err, context.DeadlineExceeded) {
		_, problem := g.paths.Path(g.node.Status().Lineup.Host)
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w", pathError(problem), err)
		}
		return pathError(problem)
	} else if err != nil {
		return err
	}
	giveUpAt := time.Now().Add(othersTimeout)
	return g.await(ctx, func(s node.Status) bool { return s.Missing == 0 || time.Now().After(giveUpAt) })
}

// await returns nil once a condition holds, or else why it never will.
func (g *Game) await(ctx context.Context, condition func(node.Status) bool) error {
	for steps := time.Tick(stepInterval); ; {
		if s := g.node.Status(); s.Err != nil || condition(s) {
			return s.Err
		}
		select {
		case <-steps:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// closeIfFailed leaves in the background, so that a call whose context has ended returns at once.
func (g *Game) closeIfFailed(err error) error {
	if err != nil {
		g.node.Leave()
	}
	return err
}
