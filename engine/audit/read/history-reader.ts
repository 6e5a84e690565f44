import { realPathIfPresent } from "../../base/files/project.ts";
import { MIB } from "../../base/files/read.ts";
import type { Machine } from "../../base/machine.ts";
import { counted } from "../../base/text.ts";
import type { TranscriptFile } from "../../harness/transcript-format.ts";
import { formatOf } from "../formats.ts";
import type { History, Period } from "../model/history.ts";
import { sumOf } from "../model/statistics.ts";
import { FileImporter } from "./file-importer.ts";
import { HistoryBuilder } from "./history-builder.ts";
import { findFiles, type Scope, type Skipped } from "./listing.ts";
import { MAX_LINE_BYTES, type Range, type ScannedRange, type ScanRanges } from "./range-reader.ts";

export interface HistoryRequest extends Scope, Period {
  readonly machine: Machine;
  readonly harness: string;
  /** An absolute path. Only sessions started in this folder are covered. */
  readonly project?: string;
  /** Whether what was read is kept in our cache, and taken from it. */
  readonly useCache?: boolean;
  readonly scan: ScanRanges;
  /** The most bytes that one scan job reads. */
  readonly batchBytes?: number;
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

interface FileRange extends Range {
  readonly file: TranscriptFile;
}

const BATCH_BYTES = 16 * MIB;
// Enough to keep every thread busy behind one slow batch, without holding the results of all.
const MAX_PENDING_BATCHES = 48;
// Opening a file costs about as much as scanning this much of it.
const FILE_COST_BYTES = 64 * 1024;
// Near the end, a batch shrinks to this fraction of the remaining bytes, so that the threads finish together.
const LAST_BATCHES_PART = 1 / 8;
const SMALLEST_BATCH_BYTES = 2 * 1024 * 1024;

/** Cuts large files and groups small ones into batches of at most `batchBytes`, in the order of the files. */
function planBatches(files: readonly TranscriptFile[], batchBytes: number): FileRange[][] {
  const batches: FileRange[][] = [];
  let batch: FileRange[] = [];
  let room = 0;
  let leftBytes = sumOf(files, (file) => file.bytes);
  for (const file of files) {
    for (let start = 0; start < file.bytes; ) {
      if (room <= 0) {
        batch = [];
        batches.push(batch);
        room = Math.min(batchBytes, Math.max(Math.ceil(leftBytes * LAST_BATCHES_PART), SMALLEST_BATCH_BYTES));
      }
      const end = file.isSplittable ? Math.min(start + room, file.bytes) : file.bytes;
      batch.push({ file, path: file.path, sessionId: file.sessionId, start, end });
      room -= end - start + FILE_COST_BYTES;
      leftBytes -= end - start;
      start = end;
    }
  }
  return batches;
}

/** Scans the batches in parallel, and yields their results in order. */
async function* scanInOrder(
  batches: readonly FileRange[][],
  { harness, scan, signal }: HistoryRequest,
): AsyncGenerator<[FileRange[], ScannedRange[]]> {
  const pending: Promise<ScannedRange[]>[] = [];
  for (const [done, batch] of batches.entries()) {
    for (const next of batches.slice(done + pending.length, done + MAX_PENDING_BATCHES)) {
      const result = scan({ harness, ranges: next.map(({ file: _, ...range }) => range) }, signal);
      // Avoids an unhandled rejection. The failure is thrown below, when this batch's turn comes.
      void Promise.allSettled([result]);
      pending.push(result);
    }
    yield [batch, (await pending.shift()) ?? []];
  }
}

function spellingsOf(project: string | undefined): string[] {
  return project === undefined ? [] : [project, realPathIfPresent(project) ?? project];
}

/** Reads a harness's transcripts. A file that cannot be read is listed in `skipped`, and does not fail the audit. */
export async function readHistory(request: HistoryRequest): Promise<HistoryResult> {
  const format = formatOf(request.harness);
  const projects = spellingsOf(request.project);
  const skipped: Skipped[] = [];
  const files = await format.list(request.machine, projects, (root, filter) =>
    findFiles(root, filter, request, skipped),
  );
  const bytes = sumOf(files, (file) => file.bytes);
  const builder = new HistoryBuilder(format, request);
  const importers = new Map<TranscriptFile, FileImporter>();
  const unparsedIn = new Map<string, number>();
  const failed = new Set<TranscriptFile>();

  function add(file: TranscriptFile, { log, unparsedLines, longLines, failure }: ScannedRange): void {
    const { path } = file;
    const importer = importers.get(file) ?? new FileImporter(builder, file, format.usageFollowsReply);
    importers.set(file, importer);
    importer.add(log);
    if (unparsedLines + longLines > 0) unparsedIn.set(path, (unparsedIn.get(path) ?? 0) + unparsedLines + longLines);
    if (longLines > 0) {
      skipped.push({ path, reason: `has ${counted(longLines, "line")} over the limit of ${MAX_LINE_BYTES / MIB} MiB` });
    }
    if (failure && !failed.has(file)) skipped.push({ path, reason: failure });
    if (failure) failed.add(file);
  }

  let doneBytes = 0;
  for await (const [batch, results] of scanInOrder(planBatches(files, request.batchBytes ?? BATCH_BYTES), request)) {
    for (const [at, { file, start, end }] of batch.entries()) {
      if (results[at]) add(file, results[at]);
      doneBytes += end - start;
    }
    request.onProgress?.(doneBytes, bytes);
  }
  request.onScanned?.();

  nameProjects(importers);
  // A format with project folders has already left out the files of other projects.
  const isListedByProject = projects.length === 0 || files.some((file) => file.projectFolder !== undefined);
  const hasProject = (project: string): boolean => isListedByProject || projects.includes(project);
  return {
    history: builder.finish(hasProject),
    files: files.length,
    bytes,
    unparsedLines: sumOf(unparsedIn.values(), (lines) => lines),
    unparsedIn,
    skipped,
  };
}

/**
 * Names each project after the first working folder in its transcripts. `projectFolder` is only a fallback, since the
 * harness has replaced the path's punctuation in it.
 */
function nameProjects(importers: ReadonlyMap<TranscriptFile, FileImporter>): void {
  const names = new Map<string, string>();
  for (const [{ projectFolder }, { firstFolder }] of importers) {
    if (projectFolder && !names.get(projectFolder)) names.set(projectFolder, firstFolder);
  }
  for (const [{ projectFolder }, importer] of importers) {
    const name = projectFolder ? names.get(projectFolder) || projectFolder : importer.firstFolder;
    importer.setProject(name || "unknown");
  }
}
