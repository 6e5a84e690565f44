import { availableParallelism } from "node:os";
import { setImmediate } from "node:timers/promises";
import type { HistoryRequest } from "../engine/audit/read/history-reader.ts";
import type { ScanRanges } from "../engine/audit/read/range-reader.ts";
import { MIB } from "../engine/base/files/read.ts";
import { withAddressLimit } from "../wasm/address-space.ts";
import { Pool } from "./pool.ts";
import { runScanJob } from "./transcript-job.ts";

export type Scanning = Pick<HistoryRequest, "scan" | "onWork" | "onScanned" | "batchBytes" | "isExact">;

// Each thread takes about 15 MiB, and this many already scan faster than a disk delivers.
const MAX_SCAN_THREADS = 8;
// This thread scans about this much in the time that another takes to start.
const BYTES_PER_THREAD = 128 * MIB;
// With its next job at hand, a thread need not wait for the main thread to finish one of its own.
const JOBS_PER_THREAD = 3;
// Counting tokens is a thousand times slower than scanning.
const COUNT_BATCH_BYTES = MIB;

const scanHere: ScanRanges = async (job, signal) => {
  // Let the pool start its threads and hand out jobs before this thread gets busy.
  await setImmediate(undefined, { signal });
  return runScanJob(job);
};

/** Gives each job, in order, to the first free lane. A lane runs one job at a time, on this thread or in the pool. */
class Lanes {
  readonly #free: ScanRanges[] = [];
  readonly #waiting: ((lane: ScanRanges) => void)[] = [];

  open(lane: ScanRanges): void {
    const next = this.#waiting.shift();
    if (next) next(lane);
    else this.#free.push(lane);
  }

  readonly scan: ScanRanges = async (job, signal) => {
    const lane = this.#free.shift() ?? (await new Promise<ScanRanges>((resolve) => this.#waiting.push(resolve)));
    try {
      return await lane(job, signal);
    } finally {
      this.open(lane);
    }
  };
}

/** This thread scans too. Others start when there turns out to be enough work for them. */
function scanningWith(pool: Pool, maxThreads: number): Scanning {
  const lanes = new Lanes();
  lanes.open(scanHere);
  const scanInPool: ScanRanges = (job, signal) => pool.run("scan-transcripts", job, { signal });
  let threads = 0;
  function onWork(totalBytes: number): void {
    for (; threads < Math.min(Math.floor(totalBytes / BYTES_PER_THREAD), maxThreads); threads++) {
      // An empty job starts the thread early. Its failure is ignored, since the real jobs will fail in the same way.
      void Promise.allSettled([scanInPool({ harness: "", ranges: [] })]);
      for (let lane = 0; lane < JOBS_PER_THREAD; lane++) lanes.open(scanInPool);
    }
  }
  return { scan: lanes.scan, onWork, onScanned: () => void Promise.allSettled([pool.close()]) };
}

/** Runs `work` with a pool of its own for reading transcripts. With `isExact` the pool counts every block's tokens. */
export async function withTranscriptPool<Result>(
  isExact: boolean,
  work: (scanning: Scanning) => Promise<Result>,
): Promise<Result> {
  const maxThreads = Math.min(availableParallelism(), MAX_SCAN_THREADS) - 1;
  const pool = new Pool(isExact ? {} : { maxThreads, jobsPerThread: JOBS_PER_THREAD });
  const count: ScanRanges = (job, signal) => pool.run("count-transcripts", job, { signal });
  try {
    return await work(
      isExact ? { scan: count, isExact, batchBytes: COUNT_BATCH_BYTES } : scanningWith(pool, maxThreads),
    );
  } catch (error) {
    throw withAddressLimit(error);
  } finally {
    await pool.close();
  }
}
