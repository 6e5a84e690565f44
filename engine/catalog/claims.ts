// A claim tells other processes that this one is making something for the cache, so that they can wait for it. It
// protects no data: if claims fail, the work is only done twice.
//
// `proper-lockfile` does not fit. It removes its lock at exit, so finished and interrupted work would look the same, and
// several waiters can take over one stale lock.

import { closeSync, mkdirSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { cacheFilesIn, modifiedAtMs, setModifiedAtMs, sweep } from "../base/cache/folder.ts";
import { sleep, systemClock, type Timer } from "../base/clock.ts";
import { hasCode, unlessItFails } from "../base/errors.ts";
import { removeFile, WAIT_MS } from "../base/files/in-use.ts";

// These are real times, whatever the machine's clock, since they concern other processes.
const RENEW_MS = 500;
/** The owner of a claim that has not been renewed for this long was killed or suspended. */
const STALE_MS = 3000;
const POLL_MS = 40;
/** The modification time of a claim that was given up. */
const ABANDONED_MS = 1000;
/** How many claims are kept of processes that ended before their work did. */
const MAX_LEFT_OVER = 500;

/** Waits before the next look at a claim. */
export function pause(): Promise<void> {
  return sleep(systemClock, POLL_MS);
}

export class Claim {
  /** Whether its last owner left the work unfinished. */
  readonly isTakenOver: boolean;
  readonly #path: string;
  readonly #replaced: readonly string[];
  #timer: Timer | undefined;

  constructor(path: string, replaced: readonly string[]) {
    this.isTakenOver = replaced.length > 0;
    this.#path = path;
    this.#replaced = replaced;
    this.#renew();
  }

  /** The work has ended, and its result is stored if it can be. */
  release(): void {
    if (!this.#stopRenewing()) return;
    for (const path of [...this.#replaced, this.#path]) unlessItFails(() => removeFile(path, WAIT_MS.short));
  }

  /** The work is unfinished, and a waiting process is to take it over at once. */
  abandon(): void {
    if (this.#stopRenewing()) setModifiedAtMs(this.#path, ABANDONED_MS);
  }

  #renew(): void {
    setModifiedAtMs(this.#path, systemClock.now());
    this.#timer = systemClock.after(RENEW_MS, () => this.#renew(), { isBackground: true });
  }

  #stopRenewing(): boolean {
    const timer = this.#timer;
    timer?.cancel();
    this.#timer = undefined;
    return timer !== undefined;
  }
}

/**
 * The claims in one cache. Each is a file `NAME.N`, and the highest `N` counts. A stale claim is taken over by creating
 * the next number, which only one process can do.
 */
export class Claims {
  readonly #folder: string;

  constructor(cacheDir: string) {
    this.#folder = join(cacheDir, "claims");
  }

  /** Takes a claim that is free or stale. `name` has no dot. */
  take(name: string, label = ""): Claim | "held" | "unwritable" {
    const numbers = this.#numbersOf(name);
    return this.#livePath(name, numbers) ? "held" : this.#create(name, numbers, label);
  }

  /**
   * As `take`, but waits while another process holds the claim, and `isWorthWaiting`. "released" means that its owner
   * has finished.
   */
  async takeOrWait(
    name: string,
    isWorthWaiting: () => boolean = () => true,
  ): Promise<Claim | "released" | "held" | "unwritable"> {
    let taken = this.take(name);
    while (taken === "held") {
      await pause();
      if (!isWorthWaiting()) break;
      const numbers = this.#numbersOf(name);
      if (numbers.length === 0) return "released";
      if (!this.#livePath(name, numbers)) taken = this.#create(name, numbers, "");
    }
    return taken;
  }

  /** The label of a claim that a running process holds. It is empty for a moment after the claim was taken. */
  labelOf(name: string): string | undefined {
    const path = this.#livePath(name, this.#numbersOf(name));
    return path && unlessItFails(() => readFileSync(path, "utf8"));
  }

  #pathOf(name: string, number: number): string {
    return join(this.#folder, `${name}.${number}`);
  }

  #numbersOf(name: string): number[] {
    const files = cacheFilesIn(this.#folder).filter((file) => file.startsWith(`${name}.`));
    return files.map((file) => Number(file.slice(name.length + 1))).filter(Number.isSafeInteger);
  }

  #livePath(name: string, numbers: readonly number[]): string | undefined {
    if (numbers.length === 0) return undefined;
    const path = this.#pathOf(name, Math.max(...numbers));
    const renewedAtMs = modifiedAtMs(path);
    // A file that was removed a moment ago has no time. It is not stale, and the next look will find it gone.
    if (renewedAtMs === 0 && !this.#numbersOf(name).includes(Math.max(...numbers))) return path;
    // The clock may have been set back.
    return Math.abs(systemClock.now() - renewedAtMs) < STALE_MS ? path : undefined;
  }

  #create(name: string, stale: readonly number[], label: string): Claim | "held" | "unwritable" {
    const path = this.#pathOf(name, Math.max(-1, ...stale) + 1);
    unlessItFails(() => mkdirSync(this.#folder, { recursive: true, mode: 0o700 }));
    let file: number;
    try {
      file = openSync(path, "wx", 0o600);
    } catch (error) {
      return hasCode(error, "EEXIST") ? "held" : "unwritable";
    }
    const replaced = stale.map((number) => this.#pathOf(name, number));
    const claim = new Claim(path, replaced);
    // A full disk often takes an empty file. It would not take the result, so nobody should wait for that.
    const isWritten = unlessItFails(() => writeSync(file, label || " ")) !== undefined;
    unlessItFails(() => closeSync(file));
    sweep(this.#folder, MAX_LEFT_OVER, () => false);
    if (!isWritten) claim.release();
    return isWritten ? claim : "unwritable";
  }
}
