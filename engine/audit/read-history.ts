import { realPathIfPresent } from "../base/files/project.ts";
import { MIB } from "../base/files/read.ts";
import type { Machine } from "../base/machine.ts";
import { counted } from "../base/text.ts";
import { CLAUDE_HOST } from "../harness/claude/transcripts.ts";
import { CODEX_HOST } from "../harness/codex/transcripts.ts";
import type { Host } from "../harness/transcript-format.ts";
import type { History } from "./history.ts";
import { Ledger } from "./ledger.ts";
import type { Scope, Skipped, TranscriptFile } from "./listing.ts";
import { type FileRange, planBatches } from "./ranges.ts";
import { type AuditedHarness, MAX_LINE_BYTES, type ScannedRange, type ScanRanges } from "./scan-job.ts";
import { Transcript } from "./transcript.ts";

export const HOSTS: Record<AuditedHarness, Host> = { claude: CLAUDE_HOST, codex: CODEX_HOST };

export interface HistoryRequest extends Scope {
  readonly machine: Machine;
  readonly harness: AuditedHarness;
  /** An absolute path. Only sessions started in this folder are covered. */
  readonly project?: string;
  readonly scan: ScanRanges;
  /** The most that one job reads. */
  readonly batchBytes?: number;
  readonly onProgress?: (doneBytes: number, totalBytes: number) => void;
  /** Told when no more is to be scanned, so that threads can end while the report is worked out. */
  readonly onScanned?: () => void;
  readonly signal?: AbortSignal;
}

export interface Reading {
  readonly history: History;
  readonly files: number;
  readonly bytes: number;
  readonly unparsedLines: number;
  /** The files that hold those lines. */
  readonly unparsedIn: ReadonlyMap<string, number>;
  readonly skipped: readonly Skipped[];
}

const BATCH_BYTES = 16 * MIB;
// Enough to keep every thread busy behind one slow batch, without holding the results of all.
const MAX_PENDING_BATCHES = 48;

/** Scans the batches side by side, and yields their ranges in order. */
async function* scanInOrder(
  batches: readonly FileRange[][],
  { harness, scan, signal }: HistoryRequest,
): AsyncGenerator<[FileRange[], ScannedRange[]]> {
  const pending: Promise<ScannedRange[]>[] = [];
  for (const [done, batch] of batches.entries()) {
    for (const next of batches.slice(done + pending.length, done + MAX_PENDING_BATCHES)) {
      const result = scan({ harness, ranges: next.map(({ file: _, ...range }) => range) }, signal);
      // Its failure surfaces when its turn comes, unless an earlier one has ended the reading.
      void Promise.allSettled([result]);
      pending.push(result);
    }
    yield [batch, (await pending.shift()) ?? []];
  }
}

function spellingsOf(project: string | undefined): string[] {
  return project === undefined ? [] : [project, realPathIfPresent(project) ?? project];
}

/** Reads a harness's transcripts. A file that cannot be read is reported, never an error. */
export async function readHistory(request: HistoryRequest): Promise<Reading> {
  const host = HOSTS[request.harness];
  const projects = spellingsOf(request.project);
  const { files, skipped } = await host.list(request.machine, projects, request);
  const bytes = files.reduce((sum, file) => sum + file.bytes, 0);
  const ledger = new Ledger(request.sinceMs);
  const transcripts = new Map<TranscriptFile, Transcript>();
  const unparsedIn = new Map<string, number>();
  const failed = new Set<TranscriptFile>();

  function enter(file: TranscriptFile, { tape, unparsedLines, longLines, failure }: ScannedRange): void {
    const { path } = file;
    const transcript = transcripts.get(file) ?? new Transcript(ledger, file, host.usageFollowsReply);
    transcripts.set(file, transcript);
    transcript.enter(tape);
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
      if (results[at]) enter(file, results[at]);
      doneBytes += end - start;
    }
    request.onProgress?.(doneBytes, bytes);
  }
  request.onScanned?.();

  nameProjects(transcripts);
  const isListedByProject = projects.length === 0 || files.some((file) => file.projectFolder !== undefined);
  const hasProject = (project: string): boolean => isListedByProject || projects.includes(project);
  return {
    history: ledger.toHistory(hasProject),
    files: files.length,
    bytes,
    unparsedLines: [...unparsedIn.values()].reduce((sum, lines) => sum + lines, 0),
    unparsedIn,
    skipped,
  };
}

/** A project is named by the working folder of its first transcript, since its own folder's name has lost the signs. */
function nameProjects(transcripts: ReadonlyMap<TranscriptFile, Transcript>): void {
  const names = new Map<string, string>();
  for (const [{ projectFolder }, { firstFolder }] of transcripts) {
    if (projectFolder && !names.get(projectFolder)) names.set(projectFolder, firstFolder);
  }
  for (const [{ projectFolder }, transcript] of transcripts) {
    const name = projectFolder ? names.get(projectFolder) || projectFolder : transcript.firstFolder;
    transcript.setProject(name || "unknown");
  }
}
