import { utimesSync } from "node:fs";
import { join } from "node:path";
import { pack } from "msgpackr/pack";
import { unpack } from "msgpackr/unpack";
import { readChecked, withChecksums } from "../base/cache/checked-file.ts";
import { cacheFilesIn, modifiedAtMs, removeCacheFile, sweep, writeCacheFile } from "../base/cache/folder.ts";
import { digest } from "../base/digest.ts";
import { hasCode, type Problem } from "../base/errors.ts";
import { statIfPresent } from "../base/files/read.ts";
import { isSettled } from "../base/files/stamps.ts";
import type { Listing } from "../capability/listing.ts";

/** Why a server's last listing did not come about. */
export interface Failure extends Problem {
  /** `indexing` means that the process which was waiting for it ended first. */
  readonly state: "failed" | "needs-login" | "indexing";
  readonly atMs: number;
}

// Lists of other projects, and of entries since edited.
const MAX_SPARE_FILES = 2000;
const LIST_FILE = /^([0-9a-f]+)-[0-9a-f]+\.list$/;

export function listsFolder(cacheDir: string): string {
  return join(cacheDir, "servers-1");
}

/** What a cache file holds, or undefined if it is missing or damaged, in which case it is removed. */
export function readRecord<Record>(path: string): Record | undefined {
  if (!statIfPresent(path)) return undefined;
  try {
    return unpack(readChecked(path));
  } catch (error) {
    if (!hasCode(error, "corrupt-cache")) throw error;
    removeCacheFile(path);
    return undefined;
  }
}

/**
 * Each server's last good list, by the key of its launch spec. A file is named `KEY-DIGEST.list` after its content and
 * never changes, so one read of the folder tells the state of every server. Its time is when the list was last confirmed.
 */
export class ListingStore {
  readonly #folder: string;
  #surveyed: { readonly changedAtMs: number; readonly paths: ReadonlyMap<string, string> } | undefined;

  constructor(cacheDir: string) {
    this.#folder = listsFolder(cacheDir);
  }

  /** The path of each key's list. While the folder is unchanged, it is the same map each time. */
  survey(): ReadonlyMap<string, string> {
    const changedAtMs = statIfPresent(this.#folder)?.ctimeMs;
    if (this.#surveyed && this.#surveyed.changedAtMs === changedAtMs) return this.#surveyed.paths;
    const isLasting = changedAtMs !== undefined && isSettled(changedAtMs);
    const paths = this.#listPaths();
    this.#surveyed = isLasting ? { changedAtMs, paths } : undefined;
    return paths;
  }

  #listPaths(): Map<string, string> {
    const paths = new Map<string, string>();
    for (const name of cacheFilesIn(this.#folder)) {
      const key = LIST_FILE.exec(name)?.[1];
      if (!key) continue;
      const [path, rival] = [`${this.#folder}/${name}`, paths.get(key)];
      if (!rival || modifiedAtMs(path) > modifiedAtMs(rival)) paths.set(key, path);
    }
    return paths;
  }

  save(key: string, listing: Listing): void {
    const bytes = pack(listing);
    const name = `${key}-${digest(bytes).slice(0, 16)}.list`;
    const path = join(this.#folder, name);
    writeCacheFile(path, withChecksums([bytes]));
    // The file system's own clock is too coarse to tell two lists in quick succession apart.
    utimesSync(path, Date.now() / 1000, Date.now() / 1000);
    for (const other of cacheFilesIn(this.#folder)) {
      if (other.startsWith(key) && other !== name && !other.endsWith(".tmp"))
        removeCacheFile(join(this.#folder, other));
    }
  }

  failureOf(key: string): Failure | undefined {
    return readRecord(join(this.#folder, `${key}.failure`));
  }

  saveFailure(key: string, failure: Failure): void {
    writeCacheFile(join(this.#folder, `${key}.failure`), withChecksums([pack(failure)]));
  }

  sweep(keysInUse: ReadonlySet<string>): void {
    sweep(this.#folder, MAX_SPARE_FILES, (name) => keysInUse.has(name.split(/[-.]/)[0] ?? ""));
  }
}
