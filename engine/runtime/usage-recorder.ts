import { dropOldest } from "../base/bounded.ts";
import type { Machine } from "../base/machine.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { RecordFolder } from "./record-folder.ts";
import { saveUse, usageDir } from "./usage.ts";
import { WriteBehind } from "./write-behind.ts";

/** A last use is shown roughly, so calls in quick succession are saved once in this time. */
const WRITE_GAP_MS = 10_000;
const MAX_SERVERS = 1000;

interface Called {
  readonly dir: string;
  readonly server: LaunchableServer;
  readonly atMs: number;
  isSaved: boolean;
}

/** Keeps the usage files up to date with one session's calls. */
export class UsageRecorder {
  readonly #machine: Machine;
  readonly #folder: RecordFolder;
  readonly #writes: WriteBehind;
  /** By key. A server may have been started to be listed, before its first call. */
  readonly #startMs = new Map<string, number>();
  /** By project and server. */
  readonly #called = new Map<string, Called>();

  constructor(machine: Machine, refuseIfPurged: () => unknown) {
    this.#machine = machine;
    this.#folder = new RecordFolder(usageDir(machine), refuseIfPurged);
    this.#writes = new WriteBehind(machine.clock, WRITE_GAP_MS, () => this.#write());
  }

  called(dir: string, server: LaunchableServer): void {
    const id = [dir, server.key, server.name].join("\0");
    const isFirst = !this.#called.delete(id);
    dropOldest(this.#called.set(id, { dir, server, atMs: this.#machine.clock.now(), isSaved: false }), MAX_SERVERS);
    this.#writes.request({ skipsGap: isFirst });
  }

  readonly onStarted = ({ key }: LaunchableServer, startMs: number): void => {
    dropOldest(this.#startMs.set(key, Math.round(startMs)), MAX_SERVERS);
    for (const called of this.#called.values()) {
      if (called.server.key !== key) continue;
      called.isSaved = false;
      this.#writes.request({ skipsGap: true });
    }
  };

  close(): void {
    this.#writes.close();
  }

  #write(): void {
    this.#folder.prepare();
    for (const called of this.#called.values()) {
      const { dir, server, atMs, isSaved } = called;
      if (!isSaved) saveUse(this.#machine, dir, server, atMs, this.#startMs.get(server.key));
      called.isSaved = true;
    }
  }
}
