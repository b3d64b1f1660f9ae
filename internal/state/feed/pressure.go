package feed

import (
	"math"

	"github.com/reckon/reckon/internal/proto/motion"
	"github.com/reckon/reckon/internal/state/world"
)

// Shares of a viewer's usable rate.
const (
	// Pressure rises when the demand is over highUse, and falls when it is under lowUse. Either way
	// it aims for targetUse. In between it stays, because every change of level costs bytes.
	highUse, targetUse, lowUse = 0.97, 0.91, 0.85
	// For a while after it has risen, it falls only if the demand is under idleUse.
	idleUse = 0.7
	// restingUse is the most that the levels change of the demand of a view that is at rest.
	restingUse = 0.03
	// overloadUse is the demand beyond which a shortage is not left to pass by itself.
	overloadUse = 1.25
	// joinShare is kept for the enters, while many wait.
	joinShare = 0.1
	// maxFixedShare is the most that messages and enters can claim. The rest of them wait.
	maxFixedShare = 0.5
	// slowFixedShare is the most that they can claim by pushing entities onto the slow steps, which
	// save few bytes for much error.
	slowFixedShare = 0.2
)

// Times in seconds.
const (
	// The demand is averaged over slowAverage, and over fastAverage for when updates have to wait.
	slowAverage, fastAverage = 3, 0.4
	// calmTime is how long after updates had to wait the pressure does not fall.
	calmTime = 0.5
	// steadyTime is how long after the pressure rose it does not fall for a small gain.
	steadyTime = 6
)

const (
	// maxFall is the most steps by which the pressure falls at a time. The estimate is poor beyond.
	maxFall = 3
	// Packets may always be sent at the pace of slowestPacketStep, and the demand is measured in
	// blocks no shorter than the period of shortestBlockStep.
	slowestPacketStep, shortestBlockStep = 6, 2
)

// controller sets a viewer's pressure: the step of the ladder at which its demand fits its rate.
//
// The demand is kept as it would be at a pressure of 0. One formula then gives the pressure for any
// rate, so a change of rate is followed at once.
type controller struct {
	value      float64
	cost       float64     // world.StepCost of value
	packetPace motion.Pace // the ticks on which packets are sent anyway
	ceiling    float64     // the value beyond which nothing gets coarser
	lastFast   float64     // the value beyond which entities take the slow steps

	slow, fast demand
	block      demand
	blockPace  motion.Pace // a block ends before each of its due ticks, so it holds a whole cycle

	shortSince int64 // the tick since which updates have had to wait, or 0
	calmAt     int64 // the tick from which the pressure may fall
	steadyAt   int64 // and from which it may fall for a small gain
}

func newController(w *world.World) controller {
	return controller{cost: 1, packetPace: motion.EveryTick, blockPace: w.StepPace(shortestBlockStep), ceiling: float64(world.Steps)}
}

// exhausted reports whether every entity is on its last level.
func (c *controller) exhausted() bool { return c.value >= c.ceiling }

// endTick adds the tick, which had so many picks, to the block that is being measured.
func (f *Feed) endTick(picks int) {
	c, d := &f.pressure, f.measure(picks)
	c.block = demand{c.block.scaled + d.scaled, c.block.fixed + d.fixed, c.block.ticks + 1, c.block.weight + d.weight}
	f.supply.spend(len(f.out.bytes) + f.out.packets*packetOverhead)
	if !f.short {
		c.shortSince = 0
		return
	}
	if c.shortSince == 0 {
		c.shortSince = f.world.Tick
	}
	c.calmAt = f.world.Tick + int64(calmTime*f.world.TickRate)
}

// setPressure sets the pressure for this tick.
func (f *Feed) setPressure(link Link) {
	c, w := &f.pressure, f.world
	if c.slow.ticks == 0 {
		c.slow = f.estimate()
		c.fast = c.slow
	}
	c.block.fixed += f.supply.otherBytes(link)
	ended := c.blockPace.Due(w.Tick) && c.block.ticks > 0
	if ended {
		c.slow.add(c.block, slowAverage*w.TickRate)
		c.fast.add(c.block, fastAverage*w.TickRate)
		c.block = demand{}
	}
	c.lastFast, c.ceiling = world.LastFastStep+f.levels.headroom, float64(world.Steps)+2*f.levels.headroom
	f.updateSupply(link)
	if f.supply.rate == 0 {
		f.press(0)
		return
	}

	rate := f.supply.rate / w.TickRate
	aim := rate
	if f.unsent*10 > f.visible {
		aim *= 1 - joinShare
	}
	switch {
	case c.shortSince != 0 && c.use(&c.fast, rate) > max(c.use(&c.slow, rate), overloadUse):
		c.slow = c.fast
		f.press(c.fit(&c.fast, aim))
	case c.use(&c.slow, rate) > highUse:
		f.press(c.fit(&c.slow, aim))
	case !ended || c.value == 0 || w.Tick < c.calmAt:
	case c.use(&c.fast, rate) < max(targetUse/2, c.fast.fixedShare(rate)+restingUse):
		// Much has come to rest, or the rate has leapt.
		f.press(max(min(c.fit(&c.slow, aim), c.fit(&c.fast, rate/2)), c.value-maxFall))
		if c.use(&c.fast, rate) < c.fast.fixedShare(rate)+restingUse && c.use(&c.slow, rate) > highUse {
			c.slow.scaled /= 2 // or the memory of a burst would raise it again, for many seconds
		}
	case f.levels.unrefined*10 > f.visible && f.unsent == 0:
	case c.use(&c.slow, aim) < lowUse && (w.Tick >= c.steadyAt || c.use(&c.slow, aim) < idleUse):
		f.press(max(c.fit(&c.slow, aim), c.value-maxFall))
	}
}

// use returns the share of a tick's bytes that a demand takes at the present pressure.
func (c *controller) use(d *demand, bytes float64) float64 {
	return d.scaled/d.weight*c.cost/bytes + d.fixedShare(bytes)
}

// useAt returns the share of the usable rate that is taken while the levels in use cost skew times
// as much as those wanted.
func (f *Feed) useAt(skew float64) float64 {
	if f.supply.rate == 0 {
		return 0
	}
	c, bytes := &f.pressure, f.supply.rate/f.world.TickRate
	fixed := c.slow.fixedShare(bytes)
	return (c.use(&c.slow, bytes)-fixed)*skew + fixed
}

func (d *demand) fixedShare(bytes float64) float64 {
	return min(max(d.fixed/d.ticks/bytes, 0), maxFixedShare)
}

// fit returns the pressure at which a demand takes targetUse of a tick's bytes.
func (c *controller) fit(d *demand, bytes float64) float64 {
	beside := func(fixedShare float64) float64 {
		return world.StepAt((targetUse - fixedShare) * bytes * d.weight / d.scaled)
	}
	fixedShare := d.fixedShare(bytes)
	return max(min(beside(fixedShare), c.lastFast), beside(min(fixedShare, slowFixedShare)))
}

func (f *Feed) press(value float64) {
	c, w := &f.pressure, f.world
	value = min(max(value, 0), c.ceiling)
	if value == c.value || math.IsNaN(value) {
		return
	}
	// An entity at rest changes level for nothing.
	if value > c.value && c.value > 0 && f.meter.motionShare > .5 {
		c.steadyAt = w.Tick + int64(steadyTime*w.TickRate)
	}
	c.value, c.cost = value, world.StepCost(value)
	c.packetPace = w.StepPace(min(int(value), slowestPacketStep))
	c.blockPace = w.StepPace(min(max(int(math.Ceil(value)), shortestBlockStep), world.Steps))
}
