import type { Problem } from "../base/errors.ts";
import type { AssetPolicy } from "../capability/asset-rules.ts";
import type { Kind } from "../capability/types.ts";
import type { Ranking } from "../config/ranking.ts";
import type { AssetFile } from "./asset-scan.ts";
import type { NamedServer } from "./server-capabilities.ts";

// A snapshot is a checked file:
//
//   preamble | header (msgpack) | record offsets (u32) | records (msgpack, sorted by id) | lexical index
//
// The preamble is four u32: where the header ends, where the offsets and the index start, and the count of records.
// A capability's place in that order is its document number in the index.
export const SNAPSHOT_VERSION = 2;
export const PREAMBLE_BYTES = 16;

/** Consecutive documents of one kind and one server or plugin ("" for none), up to `end`. A search finds none of a hidden run. */
export type DocSpan = readonly [kind: Kind, server: string, end: number, isHidden: boolean];

export interface SnapshotHeader {
  /** The runs, packed again, since most searches do not need them. */
  readonly runs: Uint8Array;
  readonly hasHiddenRuns: boolean;
  /** Files that could not be read, and entries that a server got wrong. */
  readonly problems: readonly Problem[];
}

/** All that a snapshot is made from. Its digest names the file, so a snapshot is never out of date, only unused. */
export interface SnapshotInputs {
  readonly servers: readonly (NamedServer & { readonly listPath: string; readonly description?: string })[];
  readonly assets: readonly AssetFile[];
  readonly exclude: readonly string[];
  readonly assetPolicies?: readonly AssetPolicy[];
  readonly ranking: Ranking;
}

export interface SnapshotJob extends SnapshotInputs {
  readonly path: string;
}

/** Writes the snapshot. If a server's list turns out to be damaged, it removes that and throws `corrupt-cache`. */
export type BuildSnapshot = (job: SnapshotJob) => Promise<void>;
