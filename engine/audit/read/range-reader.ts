// Reads ranges of transcript files into event logs. This is the part of the audit that runs on several threads.
import { closeSync, createReadStream, openSync, readSync } from "node:fs";
import type { Transform } from "node:stream";
import { type Row, type Shape, TranscriptScanner } from "../../../wasm/transcript-scanner.ts";
import { isMissing, unlessItFails } from "../../base/errors.ts";
import { type CountTokens, type EventLog, Recorder, TokenMeter } from "../../harness/transcript-events.ts";
import type { TranscriptReader } from "../../harness/transcript-format.ts";
import { type Checksum, matchesChecksum, Summer } from "./range-checksum.ts";

/** A byte range of a file. It owns every line that starts in it, even one that ends after `end`. */
export interface Range {
  readonly path: string;
  readonly sessionId: string;
  readonly start: number;
  readonly end: number;
  readonly wantsChecksum?: boolean;
  /** The checksum from an earlier scan. If it still holds, the range is not scanned. */
  readonly expected?: Checksum;
}

export interface ScanJob {
  readonly harness: string;
  readonly ranges: readonly Range[];
}

/** What a scan finds apart from events. */
interface ScanOutcome {
  unparsedLines: number;
  /** Lines over `MAX_LINE_BYTES`, which were skipped. */
  longLines: number;
  /** Why the range could not be read to its end. It completes a warning that starts with the file's path. */
  failure: string | undefined;
  /** Covers every byte that the log depends on. There is none if the log also depends on where the file ends. */
  checksum: Checksum | undefined;
}

export interface ScannedRange extends Readonly<ScanOutcome> {
  readonly start: number;
  readonly end: number;
  readonly log: EventLog;
}

export type ScanResults = (ScannedRange | undefined)[];

/**
 * Reads each range of a job, giving undefined for one that is as `expected`. The engine declares this job, and the worker
 * pool runs it.
 */
export type ScanRanges = (job: ScanJob, signal?: AbortSignal) => Promise<ScanResults>;

export const MAX_LINE_BYTES = 256 * 1024 * 1024;

const LINE_FEED = 0x0a;
// Small enough that the bytes just read are still in the processor's cache when they are scanned.
const PIECE_BYTES = 1024 * 1024;
// How much is read at a time past the end of a range, to finish its last line. One such read is usually enough.
const OVERRUN_BYTES = 64 * 1024;
// WebAssembly memory never shrinks, so a scanner that a long line has grown past this is not reused.
const MAX_KEPT_BYTES = 32 * 1024 * 1024;

/** Feeds a file's bytes into a scanner's buffer piece by piece, and scans the complete lines that each piece brings. */
class LineFeeder {
  /** The length of the unfinished line that is held at the front of the buffer. */
  heldBytes = 0;
  readonly #scanner: TranscriptScanner;
  readonly #onLine: (line: Row) => void;
  readonly #outcome: ScanOutcome;
  #isSkipping: boolean;

  /** With `skipsFirstLine`, everything up to the first line feed belongs to another range. */
  constructor(scanner: TranscriptScanner, onLine: (line: Row) => void, outcome: ScanOutcome, skipsFirstLine: boolean) {
    this.#scanner = scanner;
    this.#onLine = onLine;
    this.#outcome = outcome;
    this.#isSkipping = skipsFirstLine;
  }

  /** The buffer to put the next piece in. */
  room(bytes: number): Buffer {
    return this.#scanner.reserve(this.heldBytes + bytes).subarray(this.heldBytes, this.heldBytes + bytes);
  }

  /** Scans the piece that was put in `room`. With `isPastEnd`, it only finishes the line that is held. */
  take(bytes: number, isPastEnd = false): void {
    const piece = this.room(bytes);
    const held = this.heldBytes;
    const first = piece.indexOf(LINE_FEED);
    if (held + (first < 0 ? bytes : first) > MAX_LINE_BYTES) {
      this.#outcome.longLines++;
      this.#isSkipping = true;
    }
    if (first < 0) {
      this.heldBytes = this.#isSkipping ? 0 : held + bytes;
      return;
    }
    const to = held + 1 + (isPastEnd ? first : piece.lastIndexOf(LINE_FEED));
    this.#outcome.unparsedLines += this.#scanner.scan(this.#isSkipping ? held + first + 1 : 0, to, this.#onLine);
    this.#scanner.reserve(held + bytes).copyWithin(0, to, held + bytes);
    this.#isSkipping = false;
    this.heldBytes = held + bytes - to;
  }

  /** Call it at the end of the file, whose last line may lack its line feed. */
  end(): void {
    this.room(1)[0] = LINE_FEED;
    this.take(1);
  }
}

/** Feeds a range of an uncompressed file. Returns the failure, if there is one. */
function feedPlain(
  { path, start, end, wantsChecksum }: Range,
  feeder: LineFeeder,
  outcome: ScanOutcome,
): ScanOutcome["failure"] {
  // The byte before the range shows whether a line starts exactly at `start`.
  const first = Math.max(start - 1, 0);
  const summer = wantsChecksum ? new Summer(first) : undefined;
  const descriptor = openSync(path, "r");
  try {
    for (let position = first; position - feeder.heldBytes < end; ) {
      const isPastEnd = position >= end;
      const wanted = isPastEnd ? OVERRUN_BYTES : Math.min(PIECE_BYTES, end - position);
      const bytes = readSync(descriptor, feeder.room(wanted), 0, wanted, position);
      if (bytes === 0) {
        feeder.end();
        return isPastEnd ? undefined : "shrank while it was read";
      }
      summer?.add(feeder.room(bytes));
      feeder.take(bytes, isPastEnd);
      position += bytes;
    }
    outcome.checksum = summer?.finish();
    return undefined;
  } finally {
    closeSync(descriptor);
  }
}

/** Declared here because Node 20's zlib has no zstd, and so neither do its types. */
interface Zstd {
  createZstdDecompress?(options: { chunkSize: number }): Transform & { readonly bytesWritten: number };
}

/** Feeds the whole of a zstd file. Returns the failure, if there is one. */
async function feedCompressed({ path, end }: Range, feeder: LineFeeder): Promise<ScanOutcome["failure"]> {
  const { createZstdDecompress } = (await import("node:zlib")) as Zstd;
  if (!createZstdDecompress) return "is compressed, and reading it takes Node 22.15 or later";
  try {
    // A decompressor may stop after one frame, and a file that was appended to has several.
    for (let start = 0; start < end; ) {
      const decompressor = createZstdDecompress({ chunkSize: PIECE_BYTES });
      const file = createReadStream(path, { start }).on("error", (error) => decompressor.destroy(error));
      try {
        for await (const piece of file.pipe(decompressor) as AsyncIterable<Buffer>) {
          feeder.take(piece.copy(feeder.room(piece.length)));
        }
      } finally {
        file.destroy();
      }
      if (decompressor.bytesWritten === 0) return "shrank while it was read";
      start += decompressor.bytesWritten;
    }
    return undefined;
  } catch (error) {
    const { code = "", message } = error as NodeJS.ErrnoException;
    if (!/^Z(STD)?_/.test(code)) throw error;
    return `cannot be decompressed (${message})`;
  } finally {
    feeder.end();
  }
}

const idleScanners = new Map<Shape, TranscriptScanner>();

async function scanLines(range: Range, shape: Shape, onLine: (line: Row) => void, outcome: ScanOutcome): Promise<void> {
  const scanner = idleScanners.get(shape) ?? new TranscriptScanner(shape);
  idleScanners.delete(shape);
  const feeder = new LineFeeder(scanner, onLine, outcome, range.start > 0);
  outcome.failure = range.path.endsWith(".zst")
    ? await feedCompressed(range, feeder)
    : feedPlain(range, feeder, outcome);
  if (scanner.memoryBytes <= MAX_KEPT_BYTES) idleScanners.set(shape, scanner);
}

async function scanRange(
  read: TranscriptReader,
  range: Range,
  recorder: Recorder,
  tokens: TokenMeter,
): Promise<ScannedRange> {
  const { path, sessionId, start, end } = range;
  const outcome: ScanOutcome = { unparsedLines: 0, longLines: 0, failure: undefined, checksum: undefined };
  try {
    await read({
      path,
      sessionId,
      recorder,
      tokens,
      problems: outcome,
      scanLines: (shape, onLine) => scanLines(range, shape, onLine, outcome),
    });
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    if (!syscall) throw error;
    outcome.failure = isMissing(error) ? "vanished before it was read" : `cannot be read (${code})`;
  }
  return { start, end, log: recorder.finish(), ...outcome };
}

/** A file that cannot be read counts as changed, so that the scan reports why. */
function isAsExpected({ path, expected }: Range): boolean {
  return expected !== undefined && unlessItFails(() => matchesChecksum(path, expected)) === true;
}

/** Runs one scan job. With `countTokens`, each block's tokens are counted instead of estimated. */
export async function scanRanges(
  ranges: readonly Range[],
  read: TranscriptReader,
  countTokens?: CountTokens,
): Promise<ScanResults> {
  const [recorder, tokens] = [new Recorder(), new TokenMeter(countTokens)];
  const scanned: ScanResults = [];
  for (const range of ranges) {
    scanned.push(isAsExpected(range) ? undefined : await scanRange(read, range, recorder, tokens));
  }
  return scanned;
}
