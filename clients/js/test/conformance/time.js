// Puts the process on a clock that only a script moves.

let now = 0;
let serial = 0;
/** The timers that are set, by their number. */
const timers = new Map();

function addTimer(run, delay, repeats) {
  timers.set(++serial, { run, at: now + delay, period: repeats ? delay : 0 });
  return serial;
}

performance.now = () => now;
globalThis.setTimeout = (run, delay = 0) => addTimer(run, delay, false);
globalThis.setInterval = (run, delay) => addTimer(run, delay, true);
globalThis.clearTimeout = globalThis.clearInterval = (number) => timers.delete(number);

export function resetTime() {
  now = 0;
  timers.clear();
}

/** Sets the clock, in microseconds, and runs the timers that are then due. */
export function setTime(microseconds) {
  now = microseconds / 1000;
  for (const [number, timer] of timers) {
    if (timer.at > now) continue;
    if (timer.period) timer.at = now + timer.period;
    else timers.delete(number);
    timer.run();
  }
}
