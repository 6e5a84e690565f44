import { type ChildProcess, execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { systemClock, waitAtMost } from "../base/clock.ts";
import { windowsProgram } from "../base/machine.ts";
import { type Footprint, footprintOf, type ProcessRow, readProcessTable } from "./process-table.ts";
import { END_OF_INPUT_GRACE_MS, type ProcessTree, TERMINATE_GRACE_MS } from "./process-tree.ts";
import { membersOf, type Tenure, tenureOf } from "./tenures.ts";
import type { Watchdog } from "./watchdog.ts";

/** Windows may take a process's start from a clock that moves in steps of 16 ms. */
const CLOCK_STEP_MS = 20;
/** A survey costs about a second of PowerShell. A server that is only listed has ended before the first. */
const SURVEY_PAUSE_MS = { first: 2000, later: 60_000 };
const TASKKILL_LIMIT_MS = 5000;

/** A tree on Windows. Listing processes is slow there, so it goes by their starts and lists them only in the background. */
export class WindowsTree implements ProcessTree {
  readonly #root: ChildProcess;
  readonly #watchdog: Watchdog | undefined;
  readonly #exited: Promise<void>;
  #ofRoot: Tenure;
  /** What the last survey found. They can be told by this even after their parents have ended. */
  #ofMembers: readonly Tenure[] = [];
  #markedAtMs: number | undefined;
  #surveyedAtMs = Number.NEGATIVE_INFINITY;
  #nextSurvey: NodeJS.Timeout | undefined;
  #hasEnded = false;

  /** Without a watchdog, the tree is ended only as far as `taskkill` can follow it from a root that still runs. */
  constructor(root: ChildProcess, launchedAtMs: number, watchdog: Watchdog | undefined) {
    this.#root = root;
    this.#watchdog = root.pid === undefined ? undefined : watchdog;
    this.#ofRoot = { pid: root.pid ?? -1, fromMs: launchedAtMs - CLOCK_STEP_MS };
    this.#exited = new Promise((resolve) => root.once("exit", () => resolve(this.#noteExit())));
    this.#tell();
  }

  get pid(): number | undefined {
    return this.#root.pid;
  }

  async markOriginal(): Promise<void> {
    this.#markedAtMs = Date.now();
    // What the first call starts must not seem to be older than the mark.
    await sleep(CLOCK_STEP_MS);
  }

  async hasGrown(): Promise<boolean> {
    const members = await this.#survey({ isBackground: true });
    return members?.some(({ startedAtMs = 0 }) => startedAtMs > (this.#markedAtMs ?? 0)) ?? true;
  }

  async footprint(): Promise<Footprint | undefined> {
    return footprintOf(await this.#survey());
  }

  noteTraffic(): void {
    if (this.#nextSurvey || this.#hasEnded || this.#markedAtMs === undefined) return;
    const waitMs = Math.max(SURVEY_PAUSE_MS.first, this.#surveyedAtMs + SURVEY_PAUSE_MS.later - performance.now());
    this.#nextSurvey = setTimeout(() => {
      this.#nextSurvey = undefined;
      void this.#survey({ isBackground: true });
    }, waitMs).unref();
  }

  async end(): Promise<void> {
    clearTimeout(this.#nextSurvey);
    this.#hasEnded = true;
    this.#root.stdin?.end();
    if (this.#isRootAlive) await waitAtMost(systemClock, END_OF_INPUT_GRACE_MS, this.#exited);
    if (this.#isRootAlive) {
      const [program, args] = [windowsProgram(process.env, "taskkill.exe"), ["/pid", `${this.pid}`, "/t", "/f"]];
      await new Promise((done) => execFile(program, args, { windowsHide: true, timeout: TASKKILL_LIMIT_MS }, done));
      this.#root.kill("SIGKILL");
      await waitAtMost(systemClock, TERMINATE_GRACE_MS, this.#exited);
    }
    this.#watchdog?.endTree(this.#tenures);
  }

  get #isRootAlive(): boolean {
    return this.#root.pid !== undefined && this.#ofRoot.untilMs === undefined;
  }

  get #tenures(): [Tenure, ...Tenure[]] {
    return [this.#ofRoot, ...this.#ofMembers];
  }

  #noteExit(): void {
    this.#ofRoot = { ...this.#ofRoot, untilMs: Date.now() };
    this.#tell();
  }

  #tell(): void {
    if (!this.#hasEnded) this.#watchdog?.watchTree(this.#tenures);
  }

  async #survey(options?: { isBackground: true }): Promise<ProcessRow[] | undefined> {
    this.#surveyedAtMs = performance.now();
    const table = await readProcessTable("win32", options);
    if (!table || this.#hasEnded) return undefined;
    const members = membersOf(table, this.#tenures);
    this.#ofMembers = members.map(tenureOf);
    this.#tell();
    return members;
  }
}
