package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reckon/reckon/entity"
	"github.com/reckon/reckon/netid"
	"github.com/reckon/reckon/replica"
	"github.com/reckon/reckon/transport/netsim"
	"github.com/reckon/reckon/transport/udp"
)

// The workload sight plays copies of a trace to one client over the real UDP protocol, on virtual
// time, and measures the picture that the client draws.

const (
	sightFlags = "traces trace copies max-id seconds rate tuned tolerance budget latency jitter loss burst bandwidth varying cellular cpuprofile json against rounds"
	sightSeed  = 7
	// sightWarmup is the ticks in which the client joins. They have no loss and are not measured.
	sightWarmup = 3 * tickRate
)

// sightOptions are the flags that only sight takes.
type sightOptions struct {
	trace, cellular            string
	copies, maxID, seconds     int
	rate, tuned, burst         float64
	budget, bandwidth, varying int
	jitter                     time.Duration
}

func (o *sightOptions) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.trace, "trace", "quake", "for sight: the `name` of the trace")
	flags.IntVar(&o.copies, "copies", 1, "for sight: how many copies of the trace play at once, each shifted in time")
	flags.IntVar(&o.maxID, "max-id", math.MaxInt32, "for sight: leave out the trace's entities with a higher `ID`")
	flags.IntVar(&o.seconds, "seconds", 0, "for sight and its table and plot: measure for at most this long (default: half of the trace)")
	flags.Float64Var(&o.rate, "rate", tickRate, "for sight: the rate with which the type is defined, in `Hz`")
	flags.Float64Var(&o.tuned, "tuned", 0, "for sight: the rate to which each entity is tuned once it has spawned, in `Hz`")
	flags.IntVar(&o.budget, "budget", 0, "for sight and huddle: each client's budget, in `bytes` a second")
	flags.DurationVar(&o.jitter, "jitter", 0, "for sight: vary each delay by up to this")
	flags.Float64Var(&o.burst, "burst", 1, "for sight: the mean number of `packets` that -loss drops in a row")
	flags.IntVar(&o.bandwidth, "bandwidth", 0, "for sight: a bottleneck, in `bytes` a second")
	flags.IntVar(&o.varying, "varying", 0, "for sight: a bottleneck that swings tenfold and stalls, with a mean of about this many `bytes` a second")
	flags.StringVar(&o.cellular, "cellular", "", "for sight: a bottleneck that follows this `file`, a link trace in Mahimahi's format")
}

func (o sightOptions) validate(loss float64) error {
	switch {
	case o.copies < 1 || o.copies > 1000:
		return errors.New("-copies is from 1 to 1,000")
	case o.seconds < 0 || o.seconds > maxTraceTicks/tickRate:
		return fmt.Errorf("-seconds is from 1 to %d", maxTraceTicks/tickRate)
	case !(o.rate >= 0.1 && o.rate <= tickRate) || o.tuned != 0 && !(o.tuned >= 0.1 && o.tuned <= tickRate):
		return fmt.Errorf("-rate and -tuned are from 0.1 to %d updates a second", tickRate)
	case o.budget != 0 && o.budget < 1000:
		return errors.New("-budget is at least 1,000 bytes a second")
	case o.jitter < 0 || o.jitter > time.Second:
		return errors.New("-jitter is from 0 to 1s")
	case !(o.burst >= 1 && o.burst <= 1000):
		return errors.New("-burst is from 1 to 1,000 packets")
	case o.burst > 1 && loss == 0:
		return errors.New("-burst groups the losses of -loss: give -loss too")
	case o.bandwidth < 0:
		return errors.New("-bandwidth is in bytes a second, above 0")
	case o.varying != 0 && (o.varying < 1000 || o.varying > 1e6):
		return errors.New("-varying is from 1,000 to 1,000,000 bytes a second")
	case o.varying != 0 && o.cellular != "":
		return errors.New("give -varying or -cellular, not both")
	}
	return nil
}

// sightFigures is what one run of sight measured. Distances are in metres, and bytes are UDP payload.
type sightFigures struct {
	Workload           string  `json:"workload"`
	Motion             string  `json:"motion"`
	Entities           float64 `json:"entities"`
	Bytes              float64 `json:"bytes_s"`
	BytesPerEntityTick float64 `json:"bytes_per_entity_tick"`
	DrawnShare         float64 `json:"drawn_share"`
	OffPath            float64 `json:"off_path_p99"`
	OffPathMax         float64 `json:"off_path_max"`
	Leap               float64 `json:"leap_max"`
	FromPresent        float64 `json:"from_present_p99"`
	Behind             float64 `json:"behind_ms"`
	ErrorP50           float64 `json:"error_p50"`
	ErrorP99           float64 `json:"error_p99"`
	ErrorMax           float64 `json:"error_max"`
}

func runSight(o options) (figures sightFigures, err error) {
	t, err := loadTrace(o.traces, o.sight.trace)
	if err != nil {
		return figures, err
	}
	err = profiled(o.cpuProfile, func() (err error) {
		figures, err = measureSight(t, o)
		return err
	})
	return figures, err
}

// motion returns what a run plays: the first half of a trace, overlaid with copies that start at
// even intervals through that half. Each copy has IDs of its own.
func (o sightOptions) motion(t trace) (trace, error) {
	half := len(t) / 2
	if half <= sightWarmup {
		return nil, fmt.Errorf("the trace has %d ticks, and sight needs at least %d", len(t), 2*sightWarmup+2)
	}
	played := make(trace, half)
	if o.seconds > 0 {
		played = played[:min(half, sightWarmup+o.seconds*tickRate)]
	}
	idsPerCopy := t.highestID() + 1
	if idsPerCopy <= 0 || idsPerCopy > math.MaxInt/o.copies {
		return nil, errors.New("the trace's IDs are too high to make that many copies")
	}
	for tick := range played {
		for c := range o.copies {
			for _, s := range t[tick+c*half/o.copies] {
				if s.id <= o.maxID {
					played[tick] = append(played[tick], sample{c*idsPerCopy + s.id, s.pos})
				}
			}
		}
		slices.SortFunc(played[tick], func(a, b sample) int { return cmp.Compare(a.id, b.id) })
	}
	return played, nil
}

// sightRun is a server, a client and the network between them.
type sightRun struct {
	network *netsim.Network
	link    *downlink
	server  *replica.Manager
	client  *replica.Client
	bodies  *entity.Type[body]
	tuned   float64

	ids     map[int]netid.ID // of the entities that exist, by their ID in the trace
	picture picture
}

func newSightRun(o options) (*sightRun, error) {
	schema := entity.NewSchema("sight")
	r := &sightRun{
		network: netsim.New(sightSeed),
		bodies:  entity.Define[body](schema, "body", entity.Rate(o.sight.rate), entity.Tolerance(o.tolerance)),
		tuned:   o.sight.tuned,
		ids:     map[int]netid.ID{},
		picture: newPicture(cmp.Or(o.sight.tuned, o.sight.rate)),
	}
	home := r.network.Socket(netsim.Conditions{})
	var err error
	r.link, err = newDownlink(home, o.sight)
	if err != nil {
		return nil, err
	}
	r.server, err = replica.NewManager(schema, replica.Config{TickRate: tickRate, Budget: o.sight.budget})
	if err != nil {
		return nil, err
	}
	listener, err := udp.NewListener(r.link, udp.Config{})
	if err != nil {
		return nil, errors.Join(err, r.server.Close())
	}
	r.server.Serve(listener)
	away := r.network.Socket(netsim.Conditions{Latency: o.latency, Jitter: o.sight.jitter, Bandwidth: o.sight.bandwidth})
	r.client = replica.NewClient(udp.Connect(away, home.Addr(), udp.DialConfig{}), schema, replica.ClientConfig{})
	return r, nil
}

func measureSight(t trace, o options) (sightFigures, error) {
	played, err := o.sight.motion(t)
	if err != nil {
		return sightFigures{}, err
	}
	r, err := newSightRun(o)
	if err != nil {
		return sightFigures{}, err
	}
	defer r.server.Close()
	defer r.client.Close()

	var entityTicks float64
	for tick, live := range played {
		measured := tick >= sightWarmup
		if tick == sightWarmup {
			r.link.bytes, r.link.loss = 0, o.loss
		}
		if measured {
			entityTicks += float64(len(live))
		}
		if err := r.play(live, measured); err != nil {
			return sightFigures{}, fmt.Errorf("the client's connection ended after %d s: %w", tick/tickRate, err)
		}
	}
	p, ticks, bytes := &r.picture, float64(len(played)-sightWarmup), float64(r.link.bytes)
	if len(p.leaps) == 0 {
		return sightFigures{}, errors.New("the client drew no entity: check -max-id, and that the link can carry the join")
	}
	return sightFigures{
		Workload: "sight", Motion: o.motion(), Entities: math.Round(entityTicks / ticks),
		Bytes: math.Round(bytes / ticks * tickRate), BytesPerEntityTick: thousandths(bytes / entityTicks),
		DrawnShare: math.Round(100*float64(len(p.errors))/entityTicks/framesPerTick) / 100,
		OffPath:    rank(p.offPath, .99), OffPathMax: rank(p.offPath, 1), Leap: rank(p.leaps, 1),
		FromPresent: rank(p.fromPresent, .99), Behind: rank(p.behind, .5),
		ErrorP50: rank(p.errors, .5), ErrorP99: rank(p.errors, .99), ErrorMax: rank(p.errors, 1),
	}, nil
}

// play runs one tick of the server, and the client's frames until the next.
func (r *sightRun) play(live []sample, measured bool) error {
	r.server.Receive(r.network.Now())
	r.step(live)
	r.server.Send(r.network.Now())
	for frame := range framesPerTick {
		r.network.Advance(time.Second / tickRate / framesPerTick)
		if err := r.client.Update(r.network.Now()); err != nil {
			return err
		}
		if measured {
			r.picture.addFrame(frame, r.client.Tick(), positions(r.bodies.All(r.client)))
		}
	}
	return nil
}

// step spawns, moves and despawns the server's entities to match one tick of the trace.
func (r *sightRun) step(live []sample) {
	for _, s := range r.picture.present() {
		if _, ok := findSample(live, s.id); !ok {
			r.server.Despawn(r.ids[s.id])
			delete(r.ids, s.id)
		}
	}
	r.picture.addTick(r.server.Tick(), live)
	for _, s := range live {
		id, ok := r.ids[s.id]
		if !ok {
			r.spawn(s)
			continue
		}
		b := r.bodies.Get(r.server, id)
		if b.Pos.Dist(s.pos) > jumpLength {
			r.server.Teleport(id)
			r.picture.teleported(id)
		}
		b.Pos = s.pos
	}
}

func (r *sightRun) spawn(s sample) {
	id := r.bodies.Spawn(r.server, &body{s.pos})
	r.ids[s.id] = id
	r.picture.spawned(id, s.id)
	if r.tuned > 0 {
		r.server.Tune(id, entity.Rate(r.tuned))
	}
}
