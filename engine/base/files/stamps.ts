import { statSync } from "node:fs";
import { messageOf } from "../errors.ts";
import { realPathIfPresent } from "./project.ts";

/** Paths, each with its state when it was noted: as a file, or as the real path that it led to. */
export type Stamp = readonly [path: string, state: string, as: "file" | "link"];

const ABSENT = "absent";
const FINE_TICK_MS = 20;
const COARSE_TICK_MS = 2000;

/** Whether a further change would give another time. Within one tick of the file system's clock it would not. */
export function isSettled(changedAtMs: number): boolean {
  return Date.now() - changedAtMs > (changedAtMs % 1000 === 0 ? COARSE_TICK_MS : FINE_TICK_MS);
}

function fileState(path: string, onChangeTime?: (atMs: number) => void): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats) return ABSENT;
    onChangeTime?.(stats.ctimeMs);
    return `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`;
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

export function hasChanged([path, state, as]: Stamp): boolean {
  return (as === "file" ? fileState(path) : linkState(path)) !== state;
}

/** Notes the paths that a result is made from, so as to tell later whether any has changed, come or gone. */
export class Stamps {
  readonly #files = new Map<string, Stamp>();
  readonly #links = new Map<string, Stamp>();
  #isSettled = true;

  /** Notes the state of `path` as an input. Returns whether anything is there. */
  watch(path: string): boolean {
    let stamp = this.#files.get(path);
    if (!stamp) {
      stamp = [path, fileState(path, (atMs) => (this.#isSettled &&= isSettled(atMs))), "file"];
      this.#files.set(path, stamp);
    }
    return stamp[1] !== ABSENT;
  }

  /** Notes where `path` leads, and not what is there. Returns that real path. */
  follow(path: string): string | undefined {
    if (!this.#links.has(path)) this.#links.set(path, [path, linkState(path), "link"]);
    return realPathIfPresent(path);
  }

  get all(): Stamp[] {
    return [...this.#files.values(), ...this.#links.values()];
  }

  /** False if a file was so new that its stamp could miss a change. */
  get isSettled(): boolean {
    return this.#isSettled;
  }
}
