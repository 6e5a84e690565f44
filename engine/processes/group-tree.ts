import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { type Footprint, family, footprintOf, type ProcessRow, readProcessTable } from "./process-table.ts";
import { END_OF_INPUT_GRACE_MS, type ProcessTree, TERMINATE_GRACE_MS } from "./process-tree.ts";
import type { Watchdog } from "./watchdog.ts";

const POLL_MS = 10;
/** After each survey of the process table, the next waits this many times as long as it took. That bounds the cost at 1%. */
const SURVEY_COST_FACTOR = 100;
/** Up to this much idle time counts toward that wait, so that a short burst of calls is surveyed without delay. */
const SURVEY_CREDIT_MS = 5000;
const MAX_SURVEY_DELAY_MS = 1000;
const TICK_MS = 1000;

/** A tree on Linux or macOS, which is known by its process groups. */
export class GroupTree implements ProcessTree {
  readonly #root: ChildProcess;
  readonly #platform: NodeJS.Platform;
  readonly #watchdog: Watchdog | undefined;
  readonly #groups = new Set<number>();
  readonly #ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  #original: ReadonlySet<number | undefined> = new Set();
  #surveyDueMs = Number.NEGATIVE_INFINITY;
  #nextSurvey: NodeJS.Timeout | undefined;
  #isSurveyWanted = false;
  #isWorking = false;
  #hasEnded = false;

  /** `root` leads a process group of its own. */
  constructor(root: ChildProcess, platform: NodeJS.Platform, watchdog: Watchdog | undefined) {
    this.#root = root;
    this.#platform = platform;
    this.#watchdog = watchdog;
    if (root.pid !== undefined) this.#addGroup(root.pid);
  }

  get pid(): number | undefined {
    return this.#root.pid;
  }

  async markOriginal(): Promise<void> {
    // Without this list the server would never count as idle, so a failure is worth a second try.
    const members = (await this.#survey()) ?? (await this.#survey());
    this.#original = new Set([this.#root.pid, ...(members ?? []).map((row) => row.pid)]);
  }

  async hasGrown(): Promise<boolean> {
    return (await this.#survey())?.some((row) => !this.#original.has(row.pid)) ?? true;
  }

  async footprint(): Promise<Footprint | undefined> {
    return footprintOf(await this.#survey());
  }

  /**
   * A process that leaves the group can be traced only while its parent lives, so we survey after each message, and every
   * second while we wait for one.
   */
  noteTraffic(isRequest: boolean): void {
    this.#isWorking = isRequest;
    if (!isRequest) this.#surveySoon();
  }

  async end(): Promise<void> {
    await this.#endGroups();
    this.#hasEnded = true;
    clearInterval(this.#ticker);
    clearTimeout(this.#nextSurvey);
    for (const group of this.#groups) this.#watchdog?.forget(group);
  }

  /** Closes the root's input, then terminates the whole tree, then kills it. */
  async #endGroups(): Promise<void> {
    await this.#survey();
    this.#root.stdin?.end();
    await until(() => !this.#isRootAlive, END_OF_INPUT_GRACE_MS);
    if (!this.#signal("SIGTERM")) return;
    await until(() => !this.#signal(0), TERMINATE_GRACE_MS);
    this.#signal("SIGKILL");
    await until(() => !this.#isRootAlive, TERMINATE_GRACE_MS);
  }

  get #isRootAlive(): boolean {
    return this.#root.pid !== undefined && this.#root.exitCode === null && this.#root.signalCode === null;
  }

  #tick(): void {
    this.#signal(0);
    if (this.#isWorking) this.#surveySoon();
  }

  #surveySoon(): void {
    this.#isSurveyWanted = true;
    if (this.#nextSurvey || this.#hasEnded) return;
    this.#nextSurvey = setTimeout(
      async () => {
        this.#isSurveyWanted = false;
        await this.#survey();
        this.#nextSurvey = undefined;
        if (this.#isSurveyWanted) this.#surveySoon();
      },
      Math.max(0, this.#surveyDueMs - performance.now()),
    ).unref();
  }

  async #survey(): Promise<ProcessRow[] | undefined> {
    const startedAt = performance.now();
    const table = await readProcessTable(this.#platform);
    const now = performance.now();
    const dueMs = Math.max(this.#surveyDueMs, now - SURVEY_CREDIT_MS) + (now - startedAt) * SURVEY_COST_FACTOR;
    this.#surveyDueMs = Math.min(dueMs, now + MAX_SURVEY_DELAY_MS);
    if (!table || this.#hasEnded) return undefined;
    const members = family(table, this.#isRootAlive ? this.#root.pid : undefined, this.#groups);
    // The server has a session of its own, so its descendants can be in no group but one that they made.
    for (const { group } of members) this.#addGroup(group);
    return members;
  }

  #addGroup(group: number): void {
    // To `kill`, groups 0 and 1 mean our own group and every process.
    if (group <= 1 || this.#groups.has(group)) return;
    this.#groups.add(group);
    this.#watchdog?.watch(group);
  }

  /** Sends `signal` to every group, forgets those that have ended, and returns whether any is left. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    for (const group of this.#groups) {
      try {
        process.kill(-group, signal);
      } catch {
        this.#groups.delete(group);
        this.#watchdog?.forget(group);
      }
    }
    return this.#groups.size > 0;
  }
}

async function until(isDone: () => boolean, limitMs: number): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (!isDone() && performance.now() < deadline) await sleep(POLL_MS);
}
