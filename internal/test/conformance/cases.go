package conformance

import (
	"time"

	"github.com/reckon/reckon/transport/netsim"
)

const ms = time.Millisecond

// conditions are those under which one case is recorded.
type conditions struct {
	name     string
	seed     uint64
	length   time.Duration
	tickRate float64
	crowd    int // movers of each type
	link     netsim.Conditions
	budget   int           // from the second second on
	delay    time.Duration // the client's least
	room     string        // that the client asks for, if not the first

	// With a clientTimeout, the link is twice cut for 1.8 s.
	clientTimeout, serverTimeout, grace time.Duration

	stalls     bool // the server freezes while all is at rest, then in motion, and the link is cut
	tickSteps  bool
	riders     bool // entities are attached to each other
	jumps      bool // the kart is teleported just before the client loses it
	losesJumps bool // and the packets that tell of that are lost
	fields     bool // there are chests
	events     bool // both ends send events and calls
	moves      bool // the player is moved between two rooms, which it loads, and is then kicked

	// shows names what the recording must hold, lest a change to the server leave the case with nothing to test.
	shows []string
}

var (
	lossy = netsim.Conditions{Latency: 45 * ms, Jitter: 20 * ms, Loss: 0.12, LossBurst: 2, Reorder: 0.05, Duplicate: 0.02}
	far   = netsim.Conditions{Latency: 75 * ms, Jitter: 5 * ms, Loss: 0.05}
	near  = netsim.Conditions{Latency: 30 * ms, Jitter: 4 * ms}
)

var cases = []conditions{
	{
		name: "a good link", seed: 1, crowd: 2, link: netsim.Conditions{Latency: 20 * ms},
		shows: []string{"marker", "correction", "bulk", "write", "change slow", "change kart", "exit destroyed", "exit outOfScope"},
	},
	{name: "loss and reordering", seed: 2, crowd: 2, link: lossy, shows: []string{"reordering"}},
	{name: "a long delay at 60 Hz", seed: 3, tickRate: 60, crowd: 2, link: lossy, delay: 220 * ms},
	{name: "a budget", seed: 4, crowd: 4, link: near, budget: 1500, shows: []string{"holds"}},
	{name: "a tiny budget with loss", seed: 5, tickRate: 20, crowd: 6, link: lossy, budget: 600, shows: []string{"holds"}},
	{
		name: "a crowd on a budget with loss", seed: 22, length: 5 * time.Second, crowd: 20, link: netsim.Conditions{Latency: 30 * ms, Loss: 0.12}, budget: 3000,
		shows: []string{"resent"},
	},
	{name: "stalls", seed: 6, crowd: 2, link: near, stalls: true},
	{name: "tick steps", seed: 7, crowd: 1, link: far, tickSteps: true, shows: []string{"shift", "stand-in matched", "stand-in destroyed"}},
	{name: "tick steps and reordering at 60 Hz", seed: 8, tickRate: 60, crowd: 1, link: lossy, tickSteps: true, shows: []string{"stand-in matched"}},
	{name: "tick steps through stalls", seed: 9, tickRate: 20, crowd: 1, link: lossy, stalls: true, budget: 2500, tickSteps: true},
	{name: "riders", seed: 10, crowd: 2, link: far, riders: true, shows: []string{"attachment"}},
	{name: "riders on a budget with reordering", seed: 11, crowd: 4, link: lossy, budget: 1500, riders: true, shows: []string{"attachment", "holds"}},
	{name: "riders and tick steps", seed: 12, crowd: 1, link: lossy, tickSteps: true, riders: true, shows: []string{"attachment", "stand-in matched"}},
	{name: "a written entity that exits", seed: 1012, crowd: 1, link: lossy, tickSteps: true, riders: true, shows: []string{"write"}},
	{name: "teleports that are lost", seed: 2019, length: 5 * time.Second, crowd: 1, link: near, jumps: true, losesJumps: true, shows: []string{"change kart"}},
	{name: "teleports with a long delay", seed: 20, length: 5 * time.Second, crowd: 1, link: near, jumps: true, delay: 300 * ms, shows: []string{"change kart"}},
	{name: "a slow field after a teleport", seed: 2019, length: 3 * time.Second, crowd: 1, link: near, jumps: true, losesJumps: true},
	{name: "fields", seed: 13, length: 6 * time.Second, crowd: 1, link: lossy, fields: true, shows: []string{"change chest", "bulk"}},
	{
		name: "events", seed: 14, length: 8 * time.Second, crowd: 1, link: lossy, events: true,
		shows: []string{"event news", "event spark", "compressed", "missed", "call double", "reply double", "reply refused", "lost", "stand-in matched", "stand-in destroyed"},
	},
	{
		name: "rooms", seed: 15, length: 8 * time.Second, crowd: 1, link: far, events: true, fields: true, moves: true,
		shows: []string{"room cave", "epoch 3", "closed kicked"},
	},
	{
		name: "resume", seed: 16, crowd: 1, link: far, events: true, clientTimeout: 1500 * ms, grace: time.Minute,
		shows: []string{"epoch 3", "reply double"},
	},
	{
		name: "a resume that is refused", seed: 17, length: 6 * time.Second, crowd: 1, link: near, events: true,
		clientTimeout: 1500 * ms, serverTimeout: 400 * ms, grace: 1500 * ms,
		shows: []string{"refusal", "closed denied", "reply noReply"},
	},
	{name: "no such room", seed: 18, length: time.Second, crowd: 1, link: near, room: "attic", shows: []string{"refusal", "closed denied"}},
}
