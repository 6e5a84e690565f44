import { existsSync, promises as fs, mkdirSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { Clock, Timer } from "../base/clock.ts";
import { randomHex } from "../base/digest.ts";
import { hasCode, messageOf } from "../base/errors.ts";
import { removeTree, WAIT_MS } from "../base/files/in-use.ts";
import type { Destination } from "./saved.ts";

const HOUR_MS = 3_600_000;
const SWEEP_AFTER_MS = 24 * HOUR_MS;
const FOLDER_NAME = /^s-[0-9a-f]{12}$/;
const OWNER_FILE = ".owner";

/** This session's private folder under `root`. It is made when first needed. */
export class SessionFolder {
  readonly #root: () => string;
  readonly #clock: Clock;
  /** Chosen at first use, so that a start does not load `node:crypto`. */
  #name: string | undefined;
  /** More than one if the root was changed during the session. */
  readonly #made = new Set<string>();
  #heartbeat: Timer | undefined;
  #isClosed = false;

  constructor(root: () => string, clock: Clock) {
    this.#root = root;
    this.#clock = clock;
  }

  destination(): Destination {
    if (this.#isClosed) return { problem: "the session has ended" };
    this.#name ??= `s-${randomHex(6)}`;
    const folder = join(this.#root(), this.#name);
    try {
      if (mkdirSync(folder, { recursive: true, mode: 0o700 })) {
        this.#made.add(folder);
        this.#heartbeat ??= this.#touchLater();
        writeFileSync(join(folder, OWNER_FILE), `${process.pid} ${hostname()}`, { mode: 0o600 });
      }
      return { folder };
    } catch (error) {
      return { problem: messageOf(error) };
    }
  }

  /** Synchronous, because a harness kills the process very soon after asking it to stop. */
  close(): void {
    this.#isClosed = true;
    this.#heartbeat?.cancel();
    for (const folder of this.#made) {
      try {
        removeTree(folder, WAIT_MS.short);
      } catch (error) {
        // The folder has become read-only, or a program has a file open. A later session's sweep removes it.
        if (!hasCode(error, "EROFS", "EACCES", "EPERM", "EBUSY")) throw error;
      }
    }
  }

  /**
   * Updates the folders' times every hour. A router on another machine or in a container cannot see our process, and
   * would otherwise sweep them away after a day.
   */
  #touchLater(): Timer {
    const touch = (): void => {
      const now = new Date(this.#clock.now());
      void Promise.allSettled([...this.#made].map((folder) => fs.utimes(folder, now, now)));
      this.#heartbeat = this.#touchLater();
    };
    return this.#clock.after(HOUR_MS, touch, { isBackground: true });
  }
}

/** Removes the folders that killed routers left behind, once they are a day old. A failure is ignored until the next sweep. */
export async function sweep(root: string, nowMs: number): Promise<void> {
  // Spares a router that never saved a result from loading `fs.promises`.
  if (!existsSync(root)) return;
  const names = await fs.readdir(root).catch((): string[] => []);
  const folders = names.filter((name) => FOLDER_NAME.test(name)).map((name) => join(root, name));
  await Promise.allSettled(
    folders.map(async (folder) => {
      const stats = await fs.lstat(folder);
      if (!stats.isDirectory() || nowMs - stats.mtimeMs < SWEEP_AFTER_MS || (await hasLiveOwner(folder))) return;
      await fs.rm(folder, { recursive: true, force: true });
    }),
  );
}

async function hasLiveOwner(folder: string): Promise<boolean> {
  try {
    const [pid, host] = (await fs.readFile(join(folder, OWNER_FILE), "utf8")).split(" ");
    return host === hostname() && Number(pid) > 0 && process.kill(Number(pid), 0);
  } catch (error) {
    return hasCode(error, "EPERM");
  }
}
