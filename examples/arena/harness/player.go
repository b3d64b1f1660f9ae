package harness

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reckon/reckon/examples/arena/bot"
	"github.com/reckon/reckon/examples/arena/check"
	"github.com/reckon/reckon/examples/arena/game"
	"github.com/reckon/reckon/lobby"
	"github.com/reckon/reckon/mesh"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
)

// playerEnv, if set, makes the program one player of a hosted game. Its value is "DIRECTORY URL,CODE",
// and the player who has no code hosts.
const playerEnv = "ARENA_PLAYER"

// playerState is a player's answer to each line of its standard input.
type playerState struct {
	Code   string
	Member mesh.MemberID
	Ship   firstShip
	Tick   int64 // of its room, if it hosts
	// These answer "copy" and "freeze", on the host.
	Level        *levelState
	RestoredTick int64
	// These answer "check", which a levelState follows.
	Compared, Mismatches int
	Problem              string
}

// player is one player's process: a member that may host, and a bot that flies its ship.
type player struct {
	options
	bot  *bot.Bot
	ship firstShip
	room atomic.Pointer[hostedRoom] // the latest that it has opened
}

type hostedRoom struct {
	*game.Game
	stopped      <-chan struct{}
	restoredTick int64
	tick         atomic.Int64
	tickTimes    check.Histogram // ms
}

func (o options) meshConfig(directoryURL string) mesh.Config {
	return mesh.Config{Directory: lobby.Directory{URL: directoryURL}, Schema: game.Schema, Replica: o.gameConfig().Replica()}
}

// servePlayer plays until its standard input ends, and then leaves the game.
func servePlayer(o options, directoryURL, code string, stdin io.Reader, stdout io.Writer) (err error) {
	p := &player{options: o}
	config := o.meshConfig(directoryURL)
	config.Open, config.MaySucceed = p.open, func(mesh.Member) bool { return true }
	var g *mesh.Game
	if code == "" {
		g, err = mesh.Host(context.Background(), config)
	} else {
		g, err = mesh.Join(context.Background(), code, config)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	p.bot = bot.Fly(g.NewClient(replica.ClientConfig{}), rand.New(rand.NewPCG(^o.seed, uint64(g.Self().ID))))

	commands := make(chan string)
	go func() {
		defer close(commands)
		lines := bufio.NewReader(stdin)
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			commands <- strings.TrimSpace(line)
		}
	}()
	for frames := time.Tick(period(o.tick)); ; {
		select {
		case <-frames:
			p.bot.Err = p.bot.Client.Update(time.Now())
			p.ship.note(p.bot.Client)
		case command, ok := <-commands:
			if !ok {
				return nil
			}
			state := playerState{Code: g.Code(), Member: g.Self().ID, Ship: p.ship}
			if err := p.answer(command, &state); err != nil {
				return err
			}
			if err := json.NewEncoder(stdout).Encode(state); err != nil {
				return err
			}
		}
	}
}

// open is the one callback that a hosted game needs, for the first host and for every later one.
func (p *player) open(ctx context.Context, room *mesh.Room) (func(time.Duration), error) {
	r := &hostedRoom{stopped: ctx.Done(), restoredTick: room.Tick()}
	if room.Restored {
		r.Game = game.Restore(room.Manager, p.gameConfig())
	} else {
		r.Game = game.New(room.Manager, p.gameConfig())
	}
	p.room.Store(r)
	return func(dt time.Duration) {
		r.Step(dt)
		r.tick.Store(room.Tick() + 1)
		r.tickTimes.Add(milliseconds(room.Stats().TickTime))
	}, nil
}

func (p *player) answer(command string, state *playerState) error {
	verb, argument, _ := strings.Cut(command, " ")
	room := p.room.Load()
	if room != nil {
		state.Tick, state.RestoredTick = room.tick.Load(), room.restoredTick
	}
	switch {
	case verb == "check":
		var truth levelState
		if err := json.Unmarshal([]byte(argument), &truth); err != nil {
			return err
		}
		var v check.Result
		p.worldOf(truth).Compare(p.bot.Client, &v)
		state.Compared, state.Mismatches = v.Compared, v.Mismatches
		if err := errors.Join(p.bot.Err, v.Err()); err != nil {
			state.Problem = err.Error()
		}
	case room != nil && (verb == "copy" || verb == "freeze"):
		copied := make(chan levelState, 1)
		_ = room.Manager.Do(func() { // it fails only once the room has stopped
			if verb == "freeze" {
				room.Freeze()
			}
			copied <- copyGame(room.Game, &room.tickTimes)
		})
		select {
		case level := <-copied:
			state.Level = &level
		case <-room.stopped:
		}
	}
	return nil
}

// firstShip is who a player was, and what it flew, when it first had a ship.
type firstShip struct {
	Player string
	ID     netid.ID
}

func (s *firstShip) note(c *replica.Client) {
	if id, _ := game.Ships.Mine(c); s.ID == netid.None {
		*s = firstShip{c.ID().String(), id}
	}
}
