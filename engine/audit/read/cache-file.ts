// The layout of the audit's cache on disk: the length of an index, the index in msgpack, and then each entry's bytes.
import { pack } from "msgpackr/pack";
import { unpack } from "msgpackr/unpack";
import { readChecked, withChecksums } from "../../base/cache/checked-file.ts";
import { writeAtomically } from "../../base/cache/folder.ts";
import { unlessItFails } from "../../base/errors.ts";

/** What is kept of one transcript. */
export interface Entry {
  readonly path: string;
  readonly sessionId: string;
  readonly stamp: string | undefined;
  readonly modifiedMs: number;
  /** Its ranges, packed, so that an entry which an audit does not need is only copied. */
  readonly packed: Uint8Array;
}

type IndexRow = [path: string, sessionId: string, stamp: string | undefined, modifiedMs: number, packedBytes: number];

const LENGTH_BYTES = 4;
// More than msgpack adds to the strings of a row, or of the index.
const FRAMING_BYTES = 64;
// A checked file has 4 bytes of checksum for each 4 KiB.
const PAYLOAD_PART = 1023 / 1024;

function isIndexRow(row: unknown): row is IndexRow {
  if (!Array.isArray(row)) return false;
  const [path, sessionId, , modifiedMs, packedBytes] = row;
  const isNamed = typeof path === "string" && typeof sessionId === "string";
  return isNamed && typeof modifiedMs === "number" && Number.isSafeInteger(packedBytes);
}

function parseEntries(payload: Uint8Array, origin: string): Entry[] {
  let end = LENGTH_BYTES + new DataView(payload.buffer, payload.byteOffset).getUint32(0);
  const index = unpack(payload.subarray(LENGTH_BYTES, end));
  const rows: unknown[] = index.rows;
  if (index.origin !== origin || !rows.every(isIndexRow)) return [];
  return rows.map(([path, sessionId, stamp, modifiedMs, packedBytes]) => {
    end += packedBytes;
    return { path, sessionId, stamp, modifiedMs, packed: payload.subarray(end - packedBytes, end) };
  });
}

/** A file that is missing, damaged, of the wrong shape or written under another `origin` has no entries. */
export function readEntries(path: string, origin: string): Entry[] {
  return unlessItFails(() => parseEntries(readChecked(path), origin)) ?? [];
}

/** The entries of the most recently modified transcripts, as many as fit in `roomBytes`. */
function newestThatFit(entries: readonly Entry[], roomBytes: number): Entry[] {
  const fitting: Entry[] = [];
  let leftBytes = roomBytes;
  for (const entry of entries.toSorted((a, b) => b.modifiedMs - a.modifiedMs)) {
    const bytes = entry.packed.length + Buffer.byteLength(entry.path + entry.sessionId + entry.stamp) + FRAMING_BYTES;
    if (bytes > leftBytes) continue;
    fitting.push(entry);
    leftBytes -= bytes;
  }
  return fitting;
}

/** Replaces the file in one step with one of at most `maxBytes`, or throws. */
export function writeEntries(path: string, origin: string, entries: readonly Entry[], maxBytes: number): void {
  const kept = newestThatFit(entries, maxBytes * PAYLOAD_PART - Buffer.byteLength(origin) - FRAMING_BYTES);
  const rows = kept.map((it): IndexRow => [it.path, it.sessionId, it.stamp, it.modifiedMs, it.packed.length]);
  const index = pack({ origin, rows });
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(index.length);
  writeAtomically(path, withChecksums([length, index, ...kept.map(({ packed }) => packed)]));
}
