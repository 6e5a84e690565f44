import type { Clock, Timer } from "../base/clock.ts";

const RETRY_MS = 5000;

/**
 * Runs a write after the answer that caused it has been sent, and no more often than once in `gapMs`. A write that
 * throws is tried again later and reported to nobody, since no search or call may fail for a record of it.
 */
export class WriteBehind {
  readonly #clock: Clock;
  readonly #gapMs: number;
  readonly #write: () => void;
  #timer: Timer | undefined;
  #isDue = false;
  #isClosed = false;

  constructor(clock: Clock, gapMs: number, write: () => void) {
    this.#clock = clock;
    this.#gapMs = gapMs;
    this.#write = write;
  }

  /** With `skipsGap`, it does not wait for the time since the last write to pass. */
  request({ skipsGap = false } = {}): void {
    this.#isDue = true;
    if (this.#isClosed || (this.#timer && !skipsGap)) return;
    this.#timer?.cancel();
    const immediate = setImmediate(() => this.#run());
    this.#timer = { cancel: () => clearImmediate(immediate) };
  }

  /** Writes what is due before it returns, so that a process which ends on a signal loses nothing. */
  close(): void {
    this.#isClosed = true;
    this.#timer?.cancel();
    this.#run();
  }

  #run(): void {
    this.#timer = undefined;
    if (!this.#isDue) return;
    let waitMs = this.#gapMs;
    try {
      this.#write();
      this.#isDue = false;
    } catch {
      waitMs = RETRY_MS;
    }
    if (!this.#isClosed) this.#timer = this.#clock.after(waitMs, () => this.#run(), { isBackground: true });
  }
}
