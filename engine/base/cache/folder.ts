import { mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isMissing, messageOf, RouterError } from "../errors.ts";
import { statIfPresent } from "../files/read.ts";

/** Writes a cache file atomically. Only its owner can read it. */
export function writeCacheFile(path: string, data: Uint8Array | string): void {
  const draft = `${path}.${Math.random().toString(36).slice(2)}.tmp`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(draft, data, { mode: 0o600 });
    renameSync(draft, path);
  } catch (error) {
    if (statIfPresent(draft)) rmSync(draft);
    throw new RouterError("cannot-write", `The cache cannot be written (${messageOf(error)}).`, {
      fix: "Make room there, or set AUTOROUTER_CACHE_DIR to a folder that you can write.",
    });
  }
}

export function removeCacheFile(path: string): void {
  rmSync(path, { force: true, recursive: true });
}

export function cacheFilesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (isMissing(error)) return [];
    throw error;
  }
}

export function modifiedAtMs(path: string): number {
  return statIfPresent(path)?.mtimeMs ?? 0;
}

/** Of the files in `folder` that are not in use, removes all but the newest `spareCount`. */
export function sweep(folder: string, spareCount: number, isInUse: (name: string) => boolean): void {
  const spares = cacheFilesIn(folder).filter((name) => !isInUse(name));
  if (spares.length <= spareCount) return;
  const newestFirst = spares
    .map((name) => ({ path: join(folder, name), atMs: modifiedAtMs(join(folder, name)) }))
    .sort((a, b) => b.atMs - a.atMs);
  for (const { path } of newestFirst.slice(spareCount)) removeCacheFile(path);
}
