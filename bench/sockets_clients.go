package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/udp"
)

// planVariable is set, to a clientsPlan in JSON, in the process that plays the clients of town-udp.
const planVariable = "RECKON_TOWN_CLIENTS"

// partsOfFrame is in how many turns the clients are updated, since real ones do not send in unison.
const partsOfFrame = 10

// clientsPlan is what that process must know.
type clientsPlan struct {
	Address, Traces          string
	Entities, Clients, Ticks int
	Tolerance                float64
	With                     features
}

// runPlannedClients plays the clients and exits, if startClients started this process. If not, it does
// nothing. It prints "joined" once all have their first view. Given a line, which says that the game
// has frozen, it prints "right" once the audited clients agree with it. The end of its input stops it.
func runPlannedClients() {
	encoded, ok := os.LookupEnv(planVariable)
	if !ok {
		return
	}
	var plan clientsPlan
	err := json.Unmarshal([]byte(encoded), &plan)
	if err == nil {
		err = plan.play()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// audited reports whether a client holds its entities. The others declare no type, so they are sent
// and acknowledge as much, but keep none of it.
func (p clientsPlan) audited(client int) bool { return client%((p.Clients-1)/auditedClients+1) == 0 }

func (p clientsPlan) options() options {
	return options{traces: p.Traces, entities: p.Entities, clients: p.Clients, ticks: p.Ticks, tolerance: p.Tolerance, with: p.With}
}

func (p clientsPlan) play() error {
	town, err := loadTown(p.options(), true)
	switch {
	case err != nil:
		return err
	case p.With != nil:
		return playClients(p, town.fighterGame(p.options()))
	}
	return playClients(p, town.game(p.options()))
}

func playClients[T replicated[T]](p clientsPlan, g game[T]) error {
	truth, err := g.finalState()
	if err != nil {
		return err
	}
	clients, err := p.dial(g.schema)
	if err != nil {
		return err
	}
	frozen, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		input := bufio.NewScanner(os.Stdin)
		if input.Scan() {
			close(frozen)
			input.Scan()
		}
	}()

	f := &frames{clients: clients, stopped: stopped, next: time.Now()}
	err = f.runUntil("joined", func() error {
		for i, c := range clients {
			if !c.Synced() {
				return fmt.Errorf("client %d never finished joining", i)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = f.runUntil("right", func() error {
		select {
		case <-frozen:
			return g.auditAll(p, clients, truth)
		default:
			return errors.New("the game never froze")
		}
	})
	<-stopped
	return err
}

// finalState plays the game without clients, and returns it as it will be once it has frozen.
func (g *game[T]) finalState() (truth snapshot[T], err error) {
	m, err := replica.NewManager(g.schema, replica.Config{})
	if err != nil {
		return nil, err
	}
	for tick := range g.warmup + g.ticks {
		g.step(m, tick)
	}
	return truth.refill(g.kind.All(m)), m.Close()
}

func (p clientsPlan) dial(full *entity.Schema) ([]*replica.Client, error) {
	clients, errs := make([]*replica.Client, p.Clients), make([]error, p.Clients)
	var dialing sync.WaitGroup
	for i := range clients {
		dialing.Go(func() {
			conn, err := udp.Dial(context.Background(), p.Address, udp.DialConfig{Credential: []byte(strconv.Itoa(i)), Timeout: stageLimit})
			if err != nil {
				errs[i] = fmt.Errorf("client %d: %w", i, err)
				return
			}
			schema := entity.NewSchema("bench")
			if p.audited(i) {
				schema = full
			}
			clients[i] = replica.NewClient(conn, schema, replica.ClientConfig{})
			conn.Flush(time.Now())
		})
		time.Sleep(time.Millisecond)
	}
	dialing.Wait()
	return clients, cmp.Or(errs...)
}

func (g *game[T]) auditAll(p clientsPlan, clients []*replica.Client, truth snapshot[T]) error {
	for i, c := range clients {
		if !p.audited(i) {
			continue
		}
		err := g.auditorOf(c, i, p.Tolerance).check(0, truth)
		if err == nil && g.verify != nil {
			err = g.verify(c)
		}
		if err != nil {
			return fmt.Errorf("client %d, after the game froze: %w", i, err)
		}
	}
	return nil
}

// frames updates each client once a tick.
type frames struct {
	clients []*replica.Client
	stopped <-chan struct{}
	next    time.Time
}

// runUntil runs frames until check passes, and then prints the name of the stage.
func (f *frames) runUntil(stage string, check func() error) error {
	for {
		for part := range partsOfFrame {
			time.Sleep(time.Until(f.next))
			f.next = f.next.Add(tickInterval / partsOfFrame)
			for i := part; i < len(f.clients); i += partsOfFrame {
				if err := f.clients[i].Update(time.Now()); err != nil {
					return fmt.Errorf("client %d: %w", i, err)
				}
			}
		}
		if time.Since(f.next) > tickInterval {
			f.next = time.Now()
		}
		err := check()
		if err == nil {
			_, err = fmt.Println(stage)
			return err
		}
		select {
		case <-f.stopped:
			return err
		default:
		}
	}
}
