import { type ScanJob, type ScanResults, scanRanges } from "../engine/audit/read/range-reader.ts";
import type { CountTokens } from "../engine/harness/transcript-events.ts";
import type { TranscriptFormat } from "../engine/harness/transcript-format.ts";

/**
 * A pool thread finds a harness's reader by its path, and the bundler includes every file that the path could name.
 * Going through the registry would load all of every harness, which delays each thread by about 40 ms.
 */
export async function readerOf(harness: string): Promise<TranscriptFormat["read"]> {
  return (await import(`../engine/harness/${harness}/transcript-reader.ts`)).readTranscript;
}

export async function runScanJob({ harness, ranges }: ScanJob, countTokens?: CountTokens): Promise<ScanResults> {
  return ranges.length === 0 ? [] : scanRanges(ranges, await readerOf(harness), countTokens);
}
