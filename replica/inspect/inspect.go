// Package inspect shows the inside of a running server in a browser, and lets its operator change
// it: a live map, entities, clients, traffic, a log, a console and Prometheus metrics.
//
// An [Inspector] is an http.Handler, to be mounted at any path that ends in a slash. Every request
// needs its token. It reaches a world only through Manager.Do, a bounded piece each tick, and does
// nothing at all while nobody watches. docs/inspect.md is the manual.
package inspect

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport"
)

// Config sets up an Inspector. The zero value works.
type Config struct {
	// Token is what every request must present. Whoever has it can see all and kick anyone, so
	// beyond loopback, serve the Inspector over TLS. The default is a random one: see Inspector.Token.
	// Space around it is ignored, such as the line end of a file that it was read from.
	Token string
	// Bans is the list in the listeners' transport.Admission. Without it there is no ban command.
	Bans *transport.Bans
	// BanFile, unless empty, is kept in step with Bans by Bans.Sync: at the start, and at each ban,
	// unban or bans command. It may be edited meanwhile.
	BanFile string
	// Log is what the log view shows. The changes made through the Inspector are added to it.
	Log *Log
}

// Inspector is the handler. It is safe for concurrent use.
type Inspector struct {
	config  Config
	auth    tokenAuth
	metrics *metrics
	audit   *slog.Logger
	list    func() []*replica.Manager
	origins http.CrossOriginProtection

	mu       sync.Mutex
	rooms    map[*replica.Manager]*room
	commands map[string]command
	banning  sync.Mutex // held from a change of Bans until it is saved
}

// New returns an Inspector of one world.
func New(m *replica.Manager, config Config) *Inspector {
	return newInspector(func() []*replica.Manager { return []*replica.Manager{m} }, config)
}

// NewForRooms returns an Inspector of whichever rooms are open.
func NewForRooms(rooms *replica.Rooms, config Config) *Inspector {
	return newInspector(func() []*replica.Manager { return slices.Collect(rooms.All()) }, config)
}

func newInspector(list func() []*replica.Manager, config Config) *Inspector {
	config.Token, config.Log = cmp.Or(trimToken(config.Token), rand.Text()), cmp.Or(config.Log, new(Log))
	in := &Inspector{
		config: config, auth: newTokenAuth(config.Token), metrics: newMetrics(), list: list,
		audit: slog.New(slog.NewTextHandler(config.Log, nil)), rooms: map[*replica.Manager]*room{},
	}
	in.commands = in.builtins()
	in.readBanFile()
	return in
}

// Token returns the token. A browser presents it once, as in /inspect/?token=TOKEN, and other
// clients in the header "Authorization: Bearer TOKEN".
func (in *Inspector) Token() string { return in.config.Token }

// openRooms returns the rooms by name, and forgets those that have closed.
func (in *Inspector) openRooms() []*room {
	managers := in.list()
	in.mu.Lock()
	defer in.mu.Unlock()
	open, known := make([]*room, len(managers)), maps.Clone(in.rooms)
	clear(in.rooms)
	for i, m := range managers {
		open[i] = known[m]
		if open[i] == nil {
			open[i] = newRoom(m, in.metrics)
		}
		in.rooms[m] = open[i]
	}
	return open
}

// room returns the room of a name. The empty name stands for the first, whatever that is called.
func (in *Inspector) room(name string) (*room, error) {
	for _, r := range in.openRooms() {
		if name == "" || r.m.Name() == name {
			return r, nil
		}
	}
	if name == "" {
		return nil, fmt.Errorf("%w: none is open, so wait until the game opens one", replica.ErrNoRoom)
	}
	return nil, fmt.Errorf("%w: %q is not open. The rooms command lists those that are", replica.ErrNoRoom, name)
}
