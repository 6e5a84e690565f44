import { setImmediate as nextTurn } from "node:timers/promises";

/** A clock that stands still until `advance` moves it. It starts at the real time, so that files' times make sense. */
export function manualClock() {
  const startMs = Date.now();
  const timers = new Set();
  let elapsedMs = 0;
  const dueBy = (endMs) => [...timers].filter(({ atMs }) => atMs <= endMs).sort((a, b) => a.atMs - b.atMs)[0];
  return {
    now: () => startMs + elapsedMs,
    monotonicMs: () => elapsedMs,
    after(ms, callback) {
      const timer = { atMs: elapsedMs + ms, callback };
      timers.add(timer);
      return { cancel: () => timers.delete(timer) };
    },

    /** Fires the timers that fall due, in order, and lets the promises that each one settles run before the next. */
    async advance(ms) {
      const endMs = elapsedMs + ms;
      for (let timer = dueBy(endMs); timer; timer = dueBy(endMs)) {
        timers.delete(timer);
        elapsedMs = Math.max(elapsedMs, timer.atMs);
        timer.callback();
        await nextTurn();
      }
      elapsedMs = endMs;
    },
  };
}
