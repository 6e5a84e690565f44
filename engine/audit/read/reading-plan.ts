// Decides which ranges of the transcripts are read, which come from the cache, and how the work is shared out.
import { MIB } from "../../base/files/read.ts";
import { sumOf } from "../model/statistics.ts";
import type { ListedFile } from "./listing.ts";
import type { Range, ScannedRange } from "./range-reader.ts";
import type { ScanCache } from "./scan-cache.ts";

/**
 * One range of a file. With only `known`, the file is unchanged. With both, the range is read to check it, and is scanned
 * only if it differs.
 */
export interface Step {
  readonly toRead?: Range;
  readonly known?: ScannedRange;
}

export interface PlanOptions {
  /** The most bytes that one scan job reads. */
  readonly batchBytes?: number;
  /** Whether the scan jobs count tokens, instead of estimating them. */
  readonly isExact?: boolean;
}

const BATCH_BYTES = 16 * MIB;
const RANGE_BYTES = 4 * MIB;
// Checksums add a tenth to a scan. So only the latest few files get them, which are the likeliest to grow, and those
// that would take over 50 ms to scan again.
const GROWING_FILES = 8;
const MIN_CHECKSUMMED_RANGES = 16;
// Opening a file costs about as much as scanning this much of it.
const FILE_COST_BYTES = 64 * 1024;
// Checking a range against its checksum takes about this fraction of the time of scanning it.
const CHECK_COST = 1 / 3;
// Near the end, a batch shrinks to this fraction of the remaining bytes, so that the threads finish together.
const LAST_BATCHES_PART = 1 / 8;

export const bytesOf = ({ start, end }: Range): number => end - start;

export const rangesToRead = (steps: readonly Step[]): Range[] => steps.flatMap(({ toRead }) => toRead ?? []);

/** The time that reading the ranges will take, as the bytes that could be scanned in it. */
export function workOf(ranges: readonly Range[]): number {
  return sumOf(ranges, (range) => bytesOf(range) * (range.expected ? CHECK_COST : 1));
}

/** The files that were modified last. */
export function growingFiles(files: readonly ListedFile[]): Set<ListedFile> {
  return new Set(files.toSorted((a, b) => b.modifiedMs - a.modifiedMs).slice(0, GROWING_FILES));
}

/** A file is always cut at the same places, so that a run with the cache joins the same logs as a fresh one. */
export function planFile(
  file: ListedFile,
  cache: ScanCache | undefined,
  isGrowing: boolean,
  options: PlanOptions,
): Step[] {
  const { ranges: kept = [], isCurrent = false } = cache?.recall(file) ?? {};
  if (isCurrent) return kept.map((known) => ({ known }));

  const { path, sessionId, bytes } = file;
  const rangeBytes = file.isSplittable ? Math.min(options.batchBytes ?? BATCH_BYTES, RANGE_BYTES) : bytes;
  const isSlowToScan = options.isExact || bytes >= MIN_CHECKSUMMED_RANGES * rangeBytes;
  const usesChecksums = cache !== undefined && (isGrowing || isSlowToScan) && !file.companions?.length;
  const steps: Step[] = [];
  for (let start = 0; start < bytes; start += rangeBytes) {
    const end = Math.min(start + rangeBytes, bytes);
    // The last range is the one that an append changes.
    const wantsChecksum = usesChecksums && end < bytes;
    const known = kept[steps.length];
    const expected = wantsChecksum && known?.start === start && known.end === end ? known.checksum : undefined;
    steps.push({ toRead: { path, sessionId, start, end, wantsChecksum, expected }, known: expected && known });
  }
  return steps;
}

/** Groups ranges into the batches that one job reads, keeping their order. */
export function planBatches(ranges: readonly Range[], { batchBytes = BATCH_BYTES }: PlanOptions): Range[][] {
  const batches: Range[][] = [];
  let batch: Range[] = [];
  let room = 0;
  let leftBytes = sumOf(ranges, bytesOf);
  for (const range of ranges) {
    if (bytesOf(range) > room) {
      batch = [];
      batches.push(batch);
      room = Math.min(batchBytes, Math.max(leftBytes * LAST_BATCHES_PART, RANGE_BYTES));
    }
    batch.push(range);
    room -= bytesOf(range) + (range.start === 0 ? FILE_COST_BYTES : 0);
    leftBytes -= bytesOf(range);
  }
  return batches;
}
