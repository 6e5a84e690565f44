import { lstatSync, type Stats, statSync } from "node:fs";
import { dirname } from "node:path";
import { isMissing, messageOf } from "../errors.ts";
import { realPathIfPresent } from "./project.ts";

const ABSENT = "absent";
const FINE_TICK_MS = 20;
const COARSE_TICK_MS = 2000;

/**
 * Whether a file's change time is old enough to be relied on. A second change within one tick of the file system's clock
 * leaves the time as it was.
 */
export function isSettled(changedAtMs: number, nowMs = Date.now()): boolean {
  return nowMs - changedAtMs > (changedAtMs % 1000 === 0 ? COARSE_TICK_MS : FINE_TICK_MS);
}

export function stampOf(stats: Stats | undefined): string {
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : ABSENT;
}

function fileState(path: string): string {
  try {
    return stampOf(statSync(path, { throwIfNoEntry: false }));
  } catch (error) {
    return isMissing(error) ? ABSENT : messageOf(error);
  }
}

/** Which folder is at `path`, whatever it holds. */
function folderState(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isDirectory() ? `${stats.ino} ${stats.mode}` : ABSENT;
  } catch (error) {
    return messageOf(error);
  }
}

/** What is at `path` itself, without following a link. "unknown" if the system will not say. */
function entryAt(path: string): Stats | "unknown" | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    return isMissing(error) ? undefined : "unknown";
  }
}

function linkState(path: string): string {
  try {
    return realPathIfPresent(path) ?? ABSENT;
  } catch (error) {
    return messageOf(error);
  }
}

/** Records the state of the paths that a result is made from, to tell later whether any has changed, appeared or gone. */
export class Stamps {
  readonly #files = new Map<string, string>();
  readonly #links = new Map<string, string>();
  readonly #folders = new Map<string, string>();
  readonly #present = new Set<string>();
  readonly #gaps = new Map<string, string | undefined>();

  /** Records the state of the file or folder at `path`. Returns whether anything is there, even a link to nothing. */
  watch(path: string): boolean {
    if (this.#files.has(path)) return this.#present.has(path);
    // Most paths lie in the folders of harnesses that are not installed. One check of such a folder covers them all.
    const gap = this.#gapAt(dirname(path));
    if (gap !== undefined) {
      if (!this.#files.has(gap)) this.#files.set(gap, ABSENT);
      return false;
    }
    const entry = entryAt(path);
    this.#files.set(path, entry === "unknown" || entry?.isSymbolicLink() ? fileState(path) : stampOf(entry));
    if (entry) this.#present.add(path);
    return !!entry;
  }

  /** Records only which real path `path` resolves to, and returns that. */
  follow(path: string): string | undefined {
    if (!this.#links.has(path)) this.#links.set(path, linkState(path));
    return realPathIfPresent(path);
  }

  /** Records only which folder is at `path`, so that files coming and going in it are no change. */
  watchFolder(path: string): void {
    this.#folders.set(path, folderState(path));
  }

  protected changedPaths(): string[] {
    const changed: string[] = [];
    for (const [path, state] of this.#files) if (fileState(path) !== state) changed.push(path);
    for (const [path, state] of this.#links) if (linkState(path) !== state) changed.push(path);
    for (const [path, state] of this.#folders) if (folderState(path) !== state) changed.push(path);
    return changed;
  }

  /** The outermost missing folder on the way to `folder`, if one is missing. */
  #gapAt(folder: string): string | undefined {
    if (!this.#gaps.has(folder)) {
      const isThere = folder === dirname(folder) || entryAt(folder);
      this.#gaps.set(folder, isThere ? undefined : (this.#gapAt(dirname(folder)) ?? folder));
    }
    return this.#gaps.get(folder);
  }
}
