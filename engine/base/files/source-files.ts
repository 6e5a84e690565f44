import { existsSync, readdirSync } from "node:fs";
import { type Clock, systemClock } from "../clock.ts";
import { type Problem, problemOf } from "../errors.ts";
import { parseDocument } from "../formats/document.ts";
import type { JsonObject } from "../formats/json.ts";
import { MAX_CONFIG_BYTES, readText, statIfPresent } from "./read.ts";
import { Stamps } from "./stamps.ts";

const SAVE_MS = 2000;

/** Some editors empty a file before they write it. A config that is read at that moment would have lost its guards. */
function isBeingSaved(path: string, nowMs: number): boolean {
  const stats = existsSync(path) ? statIfPresent(path) : undefined;
  return stats?.isFile() === true && stats.size === 0 && Math.abs(nowMs - stats.mtimeMs) < SAVE_MS;
}

/** Reads the files that a result is made from, and collects the problems found in them. */
export class SourceFiles extends Stamps {
  readonly #documents = new Map<string, JsonObject>();
  readonly #problems = new Map<string, Problem>();
  readonly #clock: Clock;

  constructor(clock = systemClock) {
    super();
    this.#clock = clock;
  }

  text(path: string): string | undefined {
    return this.watch(path) ? readText(path, MAX_CONFIG_BYTES) : undefined;
  }

  /** A TOML or JSONC file, by its extension. A missing one is empty, and a broken one throws. */
  document(path: string): JsonObject {
    let document = this.#documents.get(path);
    if (!document) {
      const text = this.text(path);
      if (text === undefined) return {};
      document = parseDocument(path, text);
      this.#documents.set(path, document);
    }
    return document;
  }

  /** The names in a folder, sorted. A missing folder is empty. */
  names(folder: string): string[] {
    return this.watch(folder) && statIfPresent(folder)?.isDirectory() ? readdirSync(folder).sort() : [];
  }

  /** Runs `read`. If it throws, reports the error as a problem and returns `fallback`. */
  attempt<Result>(read: () => Result, fallback: Result): Result {
    try {
      return read();
    } catch (error) {
      this.report(problemOf(error));
      return fallback;
    }
  }

  report(problem: Problem): void {
    this.#problems.set(problem.message, problem);
  }

  get problems(): Problem[] {
    return [...this.#problems.values()];
  }

  /** False once any path has changed, unless one of them is in the middle of being saved. */
  isCurrent(): boolean {
    const changed = this.changedPaths();
    return changed.length === 0 || changed.some((path) => isBeingSaved(path, this.#clock.now()));
  }
}
