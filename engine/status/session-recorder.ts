import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../base/cache/folder.ts";
import type { Timer } from "../base/clock.ts";
import { unlessItFails } from "../base/errors.ts";
import { removeFile, WAIT_MS } from "../base/files/in-use.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import { VERSION } from "../base/version.ts";
import { thisProcess } from "../processes/process-identity.ts";
import { REWRITE_EVERY_MS, recordsDir, type SessionRecord, sweepRecords } from "./session-records.ts";

const SWEEP_AFTER_MS = 2000;

export type SessionFacts = Pick<SessionRecord, "harness" | "project" | "connections" | "failures">;

/** Keeps one session's record up to date until it is closed. A record that cannot be written is tried again later. */
export class SessionRecorder {
  readonly #machine: Machine;
  readonly #facts: () => SessionFacts;
  readonly #path: string;
  readonly #openedAtMs: number;
  readonly #sweep: Timer;
  #rewrite: Timer | undefined;
  #written: string | undefined;

  constructor(machine: Machine, facts: () => SessionFacts) {
    this.#machine = machine;
    this.#facts = facts;
    this.#path = join(recordsDir(machine), `${process.pid}-${Math.random().toString(36).slice(2)}.json`);
    this.#openedAtMs = machine.clock.now();
    this.#sweep = machine.clock.after(SWEEP_AFTER_MS, () => sweepRecords(machine), { isBackground: true });
    this.#write();
  }

  update(): void {
    if (JSON.stringify(this.#facts()) !== this.#written) this.#writeAgain();
  }

  /** Synchronous, because a harness kills the process very soon after asking it to stop. */
  close(): void {
    this.#sweep.cancel();
    this.#rewrite?.cancel();
    unlessItFails(() => removeFile(this.#path, WAIT_MS.short));
  }

  /** A folder that has gone, as after `uninstall --purge`, is made again only once the cache is back in use. */
  #writeAgain(): void {
    const isInUse = [dirname(this.#path), join(cacheDir(this.#machine), "servers-2")].some(existsSync);
    this.#write(isInUse);
  }

  #write(isWanted = true): void {
    const { platform, clock } = this.#machine;
    this.#rewrite?.cancel();
    this.#rewrite = clock.after(REWRITE_EVERY_MS, () => this.#writeAgain(), { isBackground: true });
    if (!isWanted) return;
    const facts = this.#facts();
    const record: SessionRecord = {
      ...thisProcess(platform),
      openedAtMs: this.#openedAtMs,
      version: VERSION,
      ...facts,
    };
    this.#written = unlessItFails(() => {
      writeAtomically(this.#path, JSON.stringify(record));
      return JSON.stringify(facts);
    });
  }
}
