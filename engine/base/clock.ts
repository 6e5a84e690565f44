/** The longest wait of a timer. Node takes a longer one for a single millisecond. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Timer {
  cancel(): void;
}

export interface TimerOptions {
  /** A background timer does not keep the process alive. */
  readonly isBackground?: boolean;
}

/** The engine's only source of time, so that a test can move it instead of waiting. */
export interface Clock {
  /** Milliseconds since 1970. For times that are stored, or compared with a file's. */
  now(): number;
  /** Milliseconds since some fixed moment. For durations, since it never jumps. */
  monotonicMs(): number;
  after(ms: number, callback: () => void, options?: TimerOptions): Timer;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  // `performance.now` would load another of Node's modules at every start.
  monotonicMs: () => process.uptime() * 1000,
  after(ms, callback, { isBackground = false } = {}) {
    const timer = setTimeout(callback, Math.min(ms, MAX_TIMER_MS));
    if (isBackground) timer.unref();
    return { cancel: () => clearTimeout(timer) };
  },
};

export function timerMs(seconds: number): number {
  return Math.min(seconds * 1000, MAX_TIMER_MS);
}

/** Resolves after `ms`. If `signal` aborts first, it rejects with the signal's reason. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      timer.cancel();
      reject(signal?.reason);
    };
    const timer = clock.after(ms, () => {
      signal?.removeEventListener("abort", abort);
      resolve();
    });
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** As `AbortSignal.timeout`, by a `limitTimer`. */
export function timeoutSignal(clock: Clock, ms: number): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new DOMException("The time ran out.", "TimeoutError"));
  limitTimer(clock, ms, abort, { isBackground: true });
  return controller.signal;
}

/** Resolves when `work` settles or `ms` have passed, whichever is first. The work goes on. */
export function waitAtMost(clock: Clock, ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = clock.after(ms, resolve);
    const done = (): void => {
      timer.cancel();
      resolve();
    };
    work.then(done, done);
  });
}

/** A timer that fires this much after its time shows that the process was suspended, or too busy to read. */
const LATE_MS = 50;
const MAX_GRACE_MS = 5000;

/**
 * A timer for a limit on waiting for another process. After a suspension, timers fire before input is read, and the
 * answer may already be there. So input is read first, and a timer that fires late waits a little longer.
 */
export function limitTimer(clock: Clock, ms: number, onOver: () => void, options?: TimerOptions): Timer {
  const dueAtMs = clock.monotonicMs() + ms;
  let timer = clock.after(
    ms,
    () => {
      if (clock.monotonicMs() - dueAtMs > LATE_MS) {
        timer = limitTimer(clock, Math.min(ms, MAX_GRACE_MS), onOver, options);
      } else {
        const afterInput = setImmediate(onOver);
        timer = { cancel: () => clearImmediate(afterInput) };
      }
    },
    options,
  );
  return { cancel: () => timer.cancel() };
}

export const DAY_MS = 86_400_000;
