import { type ScanJob, type ScanResults, scanRanges } from "../engine/audit/read/range-reader.ts";
import type { CountTokens } from "../engine/harness/transcript-events.ts";
import type { TranscriptReader } from "../engine/harness/transcript-format.ts";

/**
 * Finds a harness's reader by its path, and the bundler includes every file that the path could name. With the readers in
 * the registry, each pool thread would take 40 ms to load all of every harness, and the router would load every reader.
 */
export async function readerOf(harness: string): Promise<TranscriptReader> {
  return (await import(`../engine/harness/${harness}/transcript-reader.ts`)).readTranscript;
}

export async function runScanJob({ harness, ranges }: ScanJob, countTokens?: CountTokens): Promise<ScanResults> {
  return ranges.length === 0 ? [] : scanRanges(ranges, await readerOf(harness), countTokens);
}
