// Keeps the event logs of the transcripts that an audit has read. A log holds counts, fingerprints and names, and no text.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Packr } from "msgpackr/pack";
import { builtFile } from "../../../wasm/built-files.ts";
import { cacheFilesIn, removeCacheFile } from "../../base/cache/folder.ts";
import { unlessItFails } from "../../base/errors.ts";
import { MIB } from "../../base/files/read.ts";
import { cacheDir, type Machine } from "../../base/machine.ts";
import { type Entry, readEntries, writeEntries } from "./cache-file.ts";
import type { ListedFile } from "./listing.ts";
import type { ScannedRange } from "./range-reader.ts";

/** Defined only in a bundle. */
declare const BUNDLE_FOLDER: string | undefined;

/** For one harness, estimated or exact. Past it, the transcripts that were modified longest ago are left out. */
const MAX_CACHE_BYTES = 64 * MIB;

export interface Recalled {
  readonly ranges: readonly ScannedRange[];
  /** Whether the file is as it was. If not, a range holds only if its checksum does. */
  readonly isCurrent: boolean;
}

// `moreTypes` is for typed arrays. Records would have each entry compile readers of its own.
const packr = new Packr({ moreTypes: true, useRecords: false });

/** The source can change without a build, so what it has read serves only the process that read it. */
const SOURCE_RUN = typeof BUNDLE_FOLDER === "string" ? "" : `-${Math.random().toString(36).slice(2)}`;

/** Another build may read a line differently. */
function buildName(): string {
  return basename(dirname(builtFile("transcripts.wasm"))) + SOURCE_RUN;
}

/** A timestamp that names no zone is read as local time, so the logs depend on the zone, in winter and in summer. */
function localZone(): string {
  return ["2026-01-01T00:00", "2026-07-01T00:00"].map(Date.parse).join();
}

function isScannedRange(value: unknown): value is ScannedRange {
  const { start, end, unparsedLines, longLines, log } = (value ?? {}) as Partial<ScannedRange>;
  return (
    [start, end, unparsedLines, longLines].every(Number.isSafeInteger) &&
    log?.events instanceof Float64Array &&
    log.blocks instanceof Int32Array &&
    Array.isArray(log.notes) &&
    Array.isArray(log.tools)
  );
}

/** Undefined if the bytes are not a list of ranges. */
function rangesIn({ packed }: Entry): ScannedRange[] | undefined {
  const value: unknown = unlessItFails(() => packr.unpack(packed));
  return Array.isArray(value) && value.every(isScannedRange) ? value : undefined;
}

/** The cache of one harness, estimated or exact. It is one file, so of two audits at once the later one's remains. */
export class ScanCache {
  readonly #build = buildName();
  readonly #path: string;
  /** All that the logs depend on, apart from the transcripts. */
  readonly #origin: string;
  /** By path. */
  readonly #entries: Map<string, Entry>;
  readonly #listed = new Set<string>();
  #hasChanged = false;

  constructor(machine: Machine, harness: string, isExact: boolean) {
    const name = `${this.#build}.${harness}.${isExact ? "exact" : "estimated"}`;
    this.#path = join(cacheDir(machine), "audit", name);
    this.#origin = `${name} ${localZone()}`;
    this.#entries = new Map(readEntries(this.#path, this.#origin).map((entry) => [entry.path, entry]));
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  /** Whether the file has not changed since it was kept. This decodes nothing, so `recall` may yet find damage. */
  hasUnchanged({ path, sessionId, stamp }: ListedFile): boolean {
    const entry = this.#entries.get(path);
    return stamp !== undefined && entry?.stamp === stamp && entry.sessionId === sessionId;
  }

  /** An entry that is not current is given out once and forgotten, so `keep` the file when it has been read. */
  recall(file: ListedFile): Recalled | undefined {
    this.#listed.add(file.path);
    const entry = this.#entries.get(file.path);
    const ranges = entry?.sessionId === file.sessionId ? rangesIn(entry) : undefined;
    const isCurrent = this.hasUnchanged(file) && ranges?.at(-1)?.end === file.bytes;
    if (!isCurrent && this.#entries.delete(file.path)) this.#hasChanged = true;
    return ranges && { ranges, isCurrent };
  }

  /** Nothing is kept of a file that could not be read to its end, or that the next audit could not check. */
  keep(file: ListedFile, ranges: readonly ScannedRange[]): void {
    const { path, sessionId, stamp, modifiedMs } = file;
    if (ranges.some(({ failure }) => failure)) return;
    if (stamp === undefined && !ranges.some(({ checksum }) => checksum)) return;
    this.#entries.set(path, { path, sessionId, stamp, modifiedMs, packed: packr.pack(ranges) });
    this.#hasChanged = true;
  }

  /** Writes what has changed, without the transcripts that are gone. If the disk refuses, the next audit reads more. */
  save(maxBytes = MAX_CACHE_BYTES): void {
    const entries = [...this.#entries.values()].filter(({ path }) => this.#listed.has(path) || existsSync(path));
    unlessItFails(() => {
      this.#removeLeftovers();
      if (!this.#hasChanged && entries.length === this.#entries.size) return;
      writeEntries(this.#path, this.#origin, entries, maxBytes);
    });
  }

  /** Removes the files of other builds, and the drafts of audits that were killed. A running audit loses only its write. */
  #removeLeftovers(): void {
    const folder = dirname(this.#path);
    for (const name of cacheFilesIn(folder)) {
      const isLeftover = !name.startsWith(`${this.#build}.`) || name.endsWith(".tmp");
      if (name.startsWith("build-") && isLeftover) removeCacheFile(join(folder, name));
    }
  }
}
