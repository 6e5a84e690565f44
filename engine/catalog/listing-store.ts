import { basename, join } from "node:path";
import { pack } from "msgpackr/pack";
import { unpack } from "msgpackr/unpack";
import { readChecked, withChecksums } from "../base/cache/checked-file.ts";
import {
  cacheFilesIn,
  folderStamp,
  hasCacheFile,
  modifiedAtMs,
  removeCacheFile,
  setModifiedAtMs,
  sweep,
  writeCacheFile,
  writeHeldFiles,
} from "../base/cache/folder.ts";
import { type Clock, systemClock } from "../base/clock.ts";
import { digest } from "../base/digest.ts";
import { hasCode, type Problem } from "../base/errors.ts";
import { isSettled } from "../base/files/stamps.ts";
import type { Listing } from "../capability/listing.ts";
import type { LaunchableServer } from "../config/server-spec.ts";

/** Why a server's last listing did not come about. */
export interface Failure extends Problem {
  /** `indexing` means that the process which was waiting for it ended first. */
  readonly state: "failed" | "needs-login" | "indexing";
  readonly atMs: number;
  /** When it may be tried again, if that is not after the usual time. */
  readonly retryAtMs?: number;
  /** The `launchConditions` under which it failed. Without them it holds for every session. */
  readonly conditions?: string;
}

type ServerKeys = Pick<LaunchableServer, "key" | "specKey">;

/** A list's file, named `KEY-CONTENT.list`, or `KEY-CONTENT-SPECKEY.list` for a server that starts in the project's folder. */
interface ListFile extends ServerKeys {
  readonly path: string;
  /** A digest of the list. */
  readonly content: string;
}

/** How many files are kept for other projects, and for entries that have since been edited. */
const MAX_SPARE_FILES = 2000;
/** For how many different conditions a server's failure is kept. */
const MAX_FAILURES = 64;
/** A new folder uses a server's list once this many others have the same. */
export const AGREEING_FOLDERS = 2;
const LIST_FILE = /^([0-9a-f]+)-([0-9a-f]+)(?:-([0-9a-f]+))?\.list$/;
/** The modification time of a list that its server has replaced in another folder. */
const OUTDATED_MS = 0;

/** What a cache file holds, or undefined if it is missing or damaged, in which case it is removed. */
export function readRecord<Record>(path: string): Record | undefined {
  if (!hasCacheFile(path)) return undefined;
  try {
    return unpack(readChecked(path));
  } catch (error) {
    if (!hasCode(error, "corrupt-cache")) throw error;
    removeCacheFile(path);
    return undefined;
  }
}

/** Equal for files that hold the same list. */
export function contentDigestOf(listPath: string): string | undefined {
  return LIST_FILE.exec(basename(listPath))?.[2];
}

function isUpToDate({ path }: ListFile): boolean {
  return modifiedAtMs(path) !== OUTDATED_MS;
}

function areAlike(files: readonly ListFile[]): boolean {
  return files.every(({ content }) => content === files[0]?.content);
}

/** The lists that were stored at one moment. */
export class StoredLists {
  readonly #byKey = new Map<string, ListFile>();
  readonly #bySpecKey = new Map<string, ListFile[]>();
  readonly #names: ReadonlySet<string>;

  constructor(folder: string) {
    this.#names = new Set(cacheFilesIn(folder));
    for (const name of this.#names) {
      const [, key, content = "", specKey = key] = LIST_FILE.exec(name) ?? [];
      if (!key || !specKey) continue;
      const [file, other] = [{ path: `${folder}/${name}`, key, specKey, content }, this.#byKey.get(key)];
      if (!other || modifiedAtMs(file.path) > modifiedAtMs(other.path)) this.#byKey.set(key, file);
    }
    for (const file of this.#byKey.values()) {
      const files = this.#bySpecKey.get(file.specKey) ?? [];
      this.#bySpecKey.set(file.specKey, files);
      files.push(file);
    }
  }

  /** The path of the list that the server with this key gave itself. */
  get(key: string): string | undefined {
    return this.#byKey.get(key)?.path;
  }

  has(key: string): boolean {
    return this.#byKey.has(key);
  }

  /**
   * The path of the list that stands for a server: its own, or else the one that it gave in other folders. That one is
   * reused only if two folders or more have it, none has a different one, and the server has not failed here.
   */
  pathFor({ key, specKey }: ServerKeys): string | undefined {
    if (this.#wasTried(key)) return this.get(key);
    const files = this.#bySpecKey.get(specKey) ?? [];
    const agreed = (some: readonly ListFile[]): string | undefined =>
      some.length >= AGREEING_FOLDERS && areAlike(some) ? some[0]?.path : undefined;
    return agreed(files) ?? agreed(files.filter(isUpToDate));
  }

  /** The server's keys in the other folders that have its list. Undefined if `pathFor` cannot come to reuse that. */
  agreeingKeys({ key, specKey }: ServerKeys): string[] | undefined {
    if (key === specKey || this.#wasTried(key)) return undefined;
    const files = (this.#bySpecKey.get(specKey) ?? []).filter(isUpToDate);
    return areAlike(files) ? files.map((file) => file.key) : undefined;
  }

  /** The files of other folders that hold the same list as this server's own. */
  copiesOf(key: string): string[] {
    const own = this.#byKey.get(key);
    const files = (own && this.#bySpecKey.get(own.specKey)) ?? [];
    return files.filter((file) => file !== own && file.content === own?.content).map(({ path }) => path);
  }

  #wasTried(key: string): boolean {
    return this.has(key) || this.#names.has(`${key}.failure`);
  }
}

/**
 * Each server's last good list. A file is named after its server and its content and never changes, so one read of the
 * folder tells the state of every server. Its modification time is when the server last gave that list.
 */
export class ListingStore {
  readonly #cacheDir: string;
  readonly #folder: string;
  readonly #clock: Clock;
  #surveyed: { readonly stamp: string; readonly lists: StoredLists } | undefined;

  constructor(cacheDir: string, clock = systemClock) {
    this.#cacheDir = cacheDir;
    this.#folder = join(cacheDir, "servers-2");
    this.#clock = clock;
  }

  /**
   * While the folder is unchanged, this is the same object each time. Every search and call starts here, so this is also
   * where a cache that could not be written is tried again.
   */
  survey(): StoredLists {
    writeHeldFiles(this.#cacheDir, this.#clock.monotonicMs());
    const { changedAtMs, heldChanges } = folderStamp(this.#folder);
    const stamp = `${changedAtMs} ${heldChanges}`;
    if (this.#surveyed?.stamp === stamp) return this.#surveyed.lists;
    const isLasting = changedAtMs === undefined || isSettled(changedAtMs);
    const lists = new StoredLists(this.#folder);
    this.#surveyed = isLasting ? { stamp, lists } : undefined;
    return lists;
  }

  save({ key, specKey }: Pick<LaunchableServer, "key" | "specKey">, listing: Listing): void {
    const bytes = pack(listing);
    const name = `${key}-${digest(bytes).slice(0, 16)}${specKey === key ? "" : `-${specKey}`}.list`;
    const path = join(this.#folder, name);
    const replaced = cacheFilesIn(this.#folder).filter(
      (it) => it.startsWith(key) && it !== name && !it.endsWith(".tmp"),
    );
    // A list that changes within one folder shows a new version of the server. Copies of the old list must then not
    // count as proof that the list depends on the folder.
    const outdated = replaced.some((other) => other.endsWith(".list")) ? this.survey().copiesOf(key) : [];
    // The file system's own clock is too coarse to tell two lists in quick succession apart.
    writeCacheFile(path, withChecksums([bytes]), this.#clock.now());
    for (const copy of outdated) setModifiedAtMs(copy, OUTDATED_MS);
    for (const other of replaced) removeCacheFile(join(this.#folder, other));
  }

  /** Removes a server's list, and those that it gave in other folders. */
  forget({ key, specKey }: ServerKeys): void {
    for (const name of cacheFilesIn(this.#folder)) {
      const [, its, , itsSpec = its] = LIST_FILE.exec(name) ?? [];
      if (its === key || itsSpec === specKey) removeCacheFile(join(this.#folder, name));
    }
  }

  /** The last failure in any session. */
  failureOf(key: string): Failure | undefined {
    return readRecord(join(this.#folder, `${key}.failure`));
  }

  /** The last failure that holds for a session with these `launchConditions`. */
  failureUnder(key: string, conditions: string): Failure | undefined {
    const last = this.failureOf(key);
    if (last && (last.conditions ?? conditions) === conditions) return last;
    return readRecord(join(this.#folder, `${key}-${conditions}.failure`));
  }

  saveFailure(key: string, failure: Failure): void {
    const bytes = withChecksums([pack(failure)]);
    // This one is written first, since a waiting session that has seen either will look for it.
    writeCacheFile(join(this.#folder, `${key}.failure`), bytes);
    if (!failure.conditions) return;
    // With one file, two sessions that differ would each overwrite the other's failure, and try again at every search.
    writeCacheFile(join(this.#folder, `${key}-${failure.conditions}.failure`), bytes);
    sweep(this.#folder, MAX_FAILURES, (name) => !(name.startsWith(`${key}-`) && name.endsWith(".failure")));
  }

  /** Has the next search try a server again under any conditions, unless it has failed since `beforeMs`. */
  forgetFailure(key: string, beforeMs = Number.POSITIVE_INFINITY): void {
    const names = cacheFilesIn(this.#folder).filter((name) => name.startsWith(key) && name.endsWith(".failure"));
    for (const path of names.map((name) => join(this.#folder, name)))
      if ((readRecord<Failure>(path)?.atMs ?? 0) < beforeMs) removeCacheFile(path);
  }

  sweep(keysInUse: ReadonlySet<string>): void {
    sweep(this.#folder, MAX_SPARE_FILES, (name) => keysInUse.has(name.split(/[-.]/)[0] ?? ""));
  }
}
