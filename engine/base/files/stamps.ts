import { statSync } from "node:fs";
import { messageOf } from "../errors.ts";
import { realPathIfPresent } from "./project.ts";

const ABSENT = "absent";
const FINE_TICK_MS = 20;
const COARSE_TICK_MS = 2000;

/**
 * Whether a file's change time is old enough to be relied on. A second change within one tick of the file system's clock
 * leaves the time as it was.
 */
export function isSettled(changedAtMs: number): boolean {
  return Date.now() - changedAtMs > (changedAtMs % 1000 === 0 ? COARSE_TICK_MS : FINE_TICK_MS);
}

function fileState(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : ABSENT;
  } catch (error) {
    return messageOf(error);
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

  /** Records the state of the file or folder at `path`. Returns whether anything is there. */
  watch(path: string): boolean {
    if (!this.#files.has(path)) this.#files.set(path, fileState(path));
    return this.#files.get(path) !== ABSENT;
  }

  /** Records only which real path `path` resolves to, and returns that. */
  follow(path: string): string | undefined {
    if (!this.#links.has(path)) this.#links.set(path, linkState(path));
    return realPathIfPresent(path);
  }

  protected changedPaths(): string[] {
    return [
      ...[...this.#files].filter(([path, state]) => fileState(path) !== state),
      ...[...this.#links].filter(([path, state]) => linkState(path) !== state),
    ].map(([path]) => path);
  }
}
