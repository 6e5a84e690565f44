import { readdirSync, statSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { readHistory } from "../../engine/audit/read/history-reader.ts";
import { scanRanges } from "../../engine/audit/read/range-reader.ts";
import { readerOf } from "../../workers/transcript-job.ts";
import { manualClock } from "../support/clock.ts";

export const CACHE = "~/.cache/autorouter/audit";

export const cacheFiles = (box) => readdirSync(box.path(CACHE)).map((name) => join(box.path(CACHE), name));

/** The sandbox's machine, with its clock stopped at `nowMs`. */
export const machineAt = (box, nowMs) => ({ ...box.machine, clock: { ...manualClock(), now: () => nowMs } });

/** Returns when the file system's clock has ticked, so that any later change gives a file a new change time. */
function letFileClockTick(box) {
  const probe = box.write("~/tick", "");
  const { ctimeMs } = statSync(probe);
  while (statSync(probe).ctimeMs === ctimeMs) utimesSync(probe, 0, 0);
}

/**
 * Reads the history with the cache, as if a minute had passed since the files were written. It also gives the ranges
 * that were `scanned`, those that were only `checked`, and the names of the files that were `opened` for either.
 */
export async function readCached(box, request = {}) {
  letFileClockTick(box);
  const [scanned, checked] = [[], []];
  const countTokens = request.isExact ? (text) => text.length : undefined;
  const read = await readerOf(request.harness ?? "claude");
  async function scan({ ranges }) {
    request.beforeScan?.();
    const results = await scanRanges(ranges, read, countTokens);
    for (const [at, range] of ranges.entries()) (results[at] ? scanned : checked).push(range);
    return results;
  }
  const machine = machineAt(box, Date.now() + 60_000);
  const result = await readHistory({ machine, harness: "claude", sinceMs: 0, useCache: true, scan, ...request });
  const opened = [...new Set([...scanned, ...checked].map(({ path }) => basename(path)))].sort();
  return { result, scanned, checked, opened };
}

export const readFresh = async (box, request) => (await readCached(box, { ...request, useCache: false })).result;
