package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reckon/reckon/internal/proto/textfile"
	"github.com/reckon/reckon/transport"
)

const (
	ipAndUDPHeaders = 28   // bytes
	mahimahiSlot    = 1500 // bytes
)

// downlink is the server's socket in sight. It counts what the server sends, drops some of it, and
// queues the rest for a bottleneck of varying capacity. The way back is left alone.
type downlink struct {
	transport.Socket
	bytes int

	random      *rand.Rand
	loss, burst float64
	losing      bool // the last datagram was dropped

	start      time.Time
	bottleneck *bottleneck // nil if there is none
}

func newDownlink(socket transport.Socket, o sightOptions) (*downlink, error) {
	d := &downlink{Socket: socket, random: rand.New(rand.NewPCG(sightSeed, sightSeed)), burst: o.burst, start: socket.Now()}
	switch {
	case o.varying > 0:
		d.bottleneck = varyingBottleneck(o.varying)
	case o.cellular != "":
		data, err := os.ReadFile(o.cellular)
		if err != nil {
			return nil, fmt.Errorf("-cellular: %w", err)
		}
		d.bottleneck, err = parseMahimahi(data)
		if err != nil {
			return nil, fmt.Errorf("-cellular %s: %w", o.cellular, err)
		}
	}
	return d, nil
}

func (d *downlink) Send(to netip.AddrPort, data []byte) {
	d.bytes += len(data)
	// This is Gilbert's model: a run of losses ends with a chance of 1/burst at each datagram, and runs
	// start often enough for the share lost to be d.loss.
	if d.losing {
		d.losing = d.random.Float64() >= 1/d.burst
	} else {
		d.losing = d.random.Float64() < d.loss/(1-d.loss)/d.burst
	}
	switch {
	case d.losing:
	case d.bottleneck == nil:
		d.Socket.Send(to, data)
	default:
		queued := slices.Clone(data)
		d.AfterFunc(d.bottleneck.wait(d.Now().Sub(d.start), len(data)+ipAndUDPHeaders), func() { d.Socket.Send(to, queued) })
	}
}

// bottleneck is a link that carries slotSize bytes at each of a list of times, and then repeats the
// list. Its queue has no limit, much like that of a cellular network.
type bottleneck struct {
	slots    []time.Duration // in rising order, and the last is above zero
	slotSize int

	next int // the first slot with room, counting through the repeats
	used int // bytes of that slot
}

// wait adds a datagram to the queue, and returns how long it stays there.
func (b *bottleneck) wait(now time.Duration, size int) time.Duration {
	for b.nextTime() < now {
		b.next, b.used = b.next+1, 0
	}
	b.used += size
	for b.used > b.slotSize {
		b.next, b.used = b.next+1, b.used-b.slotSize
	}
	return b.nextTime() - now
}

func (b *bottleneck) nextTime() time.Duration {
	repeats := time.Duration(b.next / len(b.slots))
	return repeats*b.slots[len(b.slots)-1] + b.slots[b.next%len(b.slots)]
}

// parseMahimahi reads a link trace: a line for each chance to send 1,500 bytes, with its time in
// milliseconds.
func parseMahimahi(data []byte) (*bottleneck, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	const day = 24 * 60 * 60 * 1000
	b, last := &bottleneck{slotSize: mahimahiSlot}, 0
	for i, line := range strings.Split(text, "\n") {
		word := strings.TrimSpace(line)
		if word == "" {
			continue
		}
		ms, err := strconv.Atoi(word)
		if err != nil || ms < last || ms > day {
			return nil, fmt.Errorf("line %d is %.40q: give one time on each line, in whole milliseconds, in rising order and up to a day", i+1, word)
		}
		b.slots, last = append(b.slots, time.Duration(ms)*time.Millisecond), ms
	}
	if last == 0 {
		return nil, errors.New("the link trace has no time above 0")
	}
	return b, nil
}

// varyingBottleneck generates two minutes of a link with a mean capacity of about the given bytes a
// second. Every 0.5 to 2 s the capacity moves to anywhere in a tenfold range, and one change in ten
// starts with a stall of 0.2 to 0.6 s.
func varyingBottleneck(mean int) *bottleneck {
	random := rand.New(rand.NewPCG(sightSeed, 1))
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	lowest := float64(mean) * math.Ln10 / 9 // the mean of 10^x, for x from 0 to 1, is 9/ln 10
	b := &bottleneck{slotSize: mean / 200}
	for now := 0.0; now < 120; {
		if random.IntN(10) == 0 {
			now += between(0.2, 0.6)
		}
		capacity := lowest * math.Pow(10, random.Float64())
		for end := now + between(0.5, 2); now < end; {
			now += float64(b.slotSize) / capacity
			b.slots = append(b.slots, time.Duration(now*float64(time.Second)))
		}
	}
	return b
}
