import { join } from "node:path";
import { readChecked, withChecksums } from "../../base/cache/checked-file.ts";
import { removeCacheFile, sweep, writeCacheFile } from "../../base/cache/folder.ts";
import { hasCode, type Problem } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { cacheDir, type Machine } from "../../base/machine.ts";
import { VERSION } from "../../base/version.ts";
import { INDEX_VERSION } from "../index/layout.ts";
import { historyPath, readHistory } from "./history.ts";
import { buildLessonIndex, LessonIndex } from "./lesson-index.ts";

/**
 * The index of the current history, cached in memory and on disk under the history file's size and time. Building it for
 * 2,000 lessons takes some hundreds of milliseconds, which every `search` command would otherwise pay.
 */
export class LessonCache {
  #kept: { readonly name: string; readonly index: LessonIndex } | undefined;
  #hasReported = false;

  /** Only one problem is ever reported: the file is read again after every lesson. */
  current(machine: Machine, onProblem: (problem: Problem) => void): LessonIndex | undefined {
    const report = (problem: Problem): void => {
      if (!this.#hasReported) onProblem(problem);
      this.#hasReported = true;
    };
    const stats = statIfPresent(historyPath(machine));
    if (!stats) return undefined;
    const name = [VERSION, INDEX_VERSION, stats.size, stats.mtimeMs].join("-");
    if (this.#kept?.name !== name) this.#kept = { name, index: new LessonIndex(indexBytes(machine, name, report)) };
    return this.#kept.index;
  }
}

function folderOf(machine: Machine): string {
  return join(cacheDir(machine), "lessons");
}

function indexBytes(machine: Machine, name: string, onProblem: (problem: Problem) => void): Uint8Array {
  const path = join(folderOf(machine), name);
  try {
    return readChecked(path);
  } catch (error) {
    if (!hasCode(error, "corrupt-cache")) throw error;
  }
  const bytes = Buffer.from(buildLessonIndex(readHistory(historyPath(machine), onProblem)));
  writeCacheFile(path, withChecksums([bytes]));
  sweep(folderOf(machine), 0, (other) => other.startsWith(name) || other.endsWith(".tmp"));
  return bytes;
}

export function removeLessonCache(machine: Machine): void {
  removeCacheFile(folderOf(machine));
}
