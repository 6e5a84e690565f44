import { MIB } from "../../base/files/read.ts";
import { counted } from "../../base/text.ts";
import type { TranscriptFile } from "../../harness/transcript-format.ts";
import { isCovered } from "../../harness/transcript-projects.ts";
import { formatOf } from "../formats.ts";
import type { History, Period } from "../model/history.ts";
import { sumOf } from "../model/statistics.ts";
import { FileImporter } from "./file-importer.ts";
import { HistoryBuilder } from "./history-builder.ts";
import { type ListedFile, listTranscripts, type Scope, type Skipped } from "./listing.ts";
import { nameProjects, spellingsOf } from "./projects.ts";
import { MAX_LINE_BYTES, type Range, type ScannedRange, type ScanRanges } from "./range-reader.ts";
import {
  bytesOf,
  growingFiles,
  type PlanOptions,
  planBatches,
  planFile,
  rangesToRead,
  type Step,
  workOf,
} from "./reading-plan.ts";
import { ScanCache } from "./scan-cache.ts";

export interface HistoryRequest extends Scope, Period, PlanOptions {
  readonly harness: string;
  /** An absolute path. Only sessions started in this folder or under it are covered. */
  readonly project?: string;
  /** Whether what was read is kept in our cache, and taken from it. */
  readonly useCache?: boolean;
  readonly scan: ScanRanges;
  /** The bytes are those that must be read, which leaves out what the cache has. */
  readonly onProgress?: (doneBytes: number, totalBytes: number) => void;
  /** Called when the last range is scanned, so that threads can end while the report is worked out. */
  readonly onScanned?: () => void;
  readonly signal?: AbortSignal;
}

/** A history, and how much of the transcripts could be read for it. */
export interface HistoryResult {
  readonly history: History;
  readonly files: number;
  readonly bytes: number;
  readonly unparsedLines: number;
  /** The number of unparsed lines in each file that has any, by path. */
  readonly unparsedIn: ReadonlyMap<string, number>;
  readonly skipped: readonly Skipped[];
}

type Results = AsyncGenerator<ScannedRange | undefined, undefined>;

// Enough to keep every thread busy behind one slow batch, without holding the results of all.
const MAX_PENDING_BATCHES = 48;

/** Scans the ranges in parallel, and yields the result of each in order. */
async function* scanInOrder(ranges: readonly Range[], request: HistoryRequest): Results {
  const { harness, scan, signal, onProgress } = request;
  const batches = planBatches(ranges, request);
  const totalBytes = sumOf(ranges, bytesOf);
  const pending: ReturnType<ScanRanges>[] = [];
  let doneBytes = 0;
  for (const [done, batch] of batches.entries()) {
    for (const next of batches.slice(done + pending.length, done + MAX_PENDING_BATCHES)) {
      const result = scan({ harness, ranges: next }, signal);
      // Avoids an unhandled rejection. The failure is thrown below, when this batch's turn comes.
      void Promise.allSettled([result]);
      pending.push(result);
    }
    const results = (await pending.shift()) ?? [];
    doneBytes += sumOf(batch, bytesOf);
    onProgress?.(doneBytes, totalBytes);
    yield* results;
  }
}

/** Imports a file's ranges as they arrive, from the scan jobs or from the cache, and returns them. */
async function importFile(steps: readonly Step[], results: Results, importer: FileImporter): Promise<ScannedRange[]> {
  const ranges: ScannedRange[] = [];
  for (const { toRead, known } of steps) {
    const range = (toRead && (await results.next()).value) ?? known;
    if (!range) throw new Error(`A scan job gave no result for ${toRead?.path}.`);
    importer.add(range.log);
    ranges.push(range);
  }
  return ranges;
}

function skippedIn({ path }: TranscriptFile, ranges: readonly ScannedRange[]): Skipped[] {
  const longLines = sumOf(ranges, (range) => range.longLines);
  const reasons = [
    longLines > 0 && `has ${counted(longLines, "line")} over the limit of ${MAX_LINE_BYTES / MIB} MiB`,
    ranges.find(({ failure }) => failure)?.failure,
  ];
  return reasons.flatMap((reason) => (reason ? [{ path, reason }] : []));
}

/** Reads a harness's transcripts. A file that cannot be read is listed in `skipped`, and does not fail the audit. */
export async function readHistory(request: HistoryRequest): Promise<HistoryResult> {
  const { machine, harness, isExact = false } = request;
  const format = formatOf(harness);
  const projects = spellingsOf(request.project);
  const cache = request.useCache ? new ScanCache(machine, harness, isExact) : undefined;
  // If the cache has anything, the size of the files does not tell how much work there is.
  const onWork = cache?.isEmpty === false ? undefined : request.onWork;
  const { files, skipped } = await listTranscripts(format, projects, { ...request, onWork });
  const changed = files.filter((file) => !cache?.hasUnchanged(file));
  const growing = growingFiles(files);
  const planOf = (file: ListedFile): Step[] => planFile(file, cache, growing.has(file), request);
  const plans = new Map(changed.map((file) => [file, planOf(file)]));
  const toRead = [...plans.values()].flatMap(rangesToRead);
  request.onWork?.(workOf(toRead));

  const results = scanInOrder(toRead, request);
  const builder = new HistoryBuilder(format, request);
  const importers = new Map<TranscriptFile, FileImporter>();
  const unparsedIn = new Map<string, number>();
  for (const file of files.filter(({ bytes }) => bytes > 0)) {
    // An unchanged file is planned only now, so that one entry at a time is decoded. If that fails, it is read by itself.
    const steps = plans.get(file) ?? planOf(file);
    const source = plans.has(file) ? results : scanInOrder(rangesToRead(steps), request);
    const importer = new FileImporter(builder, file, format.usageFollowsReply);
    importers.set(file, importer);
    const ranges = await importFile(steps, source, importer);
    if (steps.some((step) => step.toRead)) cache?.keep(file, ranges);
    const unparsed = sumOf(ranges, (range) => range.unparsedLines + range.longLines);
    if (unparsed > 0) unparsedIn.set(file.path, unparsed);
    skipped.push(...skippedIn(file, ranges));
  }
  request.onScanned?.();
  cache?.save();

  nameProjects(importers, projects);
  return {
    history: builder.finish((project) => isCovered(projects, project)),
    files: files.length,
    bytes: sumOf(files, (file) => file.bytes),
    unparsedLines: sumOf(unparsedIn.values(), (lines) => lines),
    unparsedIn,
    skipped,
  };
}
