import { availableParallelism } from "node:os";
import type { Piscina } from "piscina";
import { builtFile } from "../wasm/built-files.ts";
import type { EmbeddingWorker } from "./embedding-worker.ts";
import { type Job, valueOfOutcome } from "./job.ts";
import type buildSnapshot from "./jobs/build-snapshot.ts";
import type countTokens from "./jobs/count-tokens.ts";
import type countTranscripts from "./jobs/count-transcripts.ts";
import type filter from "./jobs/filter.ts";
import type scanTranscripts from "./jobs/scan-transcripts.ts";
import type spill from "./jobs/spill.ts";

/** Each job is the file of that name in `jobs/`, bundled alone so that a thread loads only what it runs. */
interface Jobs {
  "build-snapshot": typeof buildSnapshot;
  "count-tokens": typeof countTokens;
  filter: typeof filter;
  spill: typeof spill;
  "count-transcripts": typeof countTranscripts;
  "scan-transcripts": typeof scanTranscripts;
}

type InputOf<Name extends keyof Jobs> = Parameters<Jobs[Name]>[0];
type OutputOf<Name extends keyof Jobs> = Jobs[Name] extends Job<never, infer Output> ? Output : never;

// Long enough to keep the tokenizer loaded between the searches of one task.
const THREAD_IDLE_MS = 60_000;
const MAX_THREADS = 4;

interface PoolSize {
  readonly maxThreads?: number;
  /** Above 1, a thread has its next job at hand and need not wait for a busy main thread. */
  readonly concurrentTasksPerWorker?: number;
}

/** The worker pool. It has no thread, and piscina is not loaded, until the first job. */
export class Pool {
  #piscina: Promise<Piscina> | undefined;
  #embeddings: Promise<EmbeddingWorker> | undefined;
  readonly #size: PoolSize;

  constructor(size: PoolSize = {}) {
    this.#size = size;
  }

  /** Aborting `signal` ends the job's thread. The buffers in `transferList` are moved to it, not copied. */
  async run<Name extends keyof Jobs>(
    name: Name,
    input: InputOf<Name>,
    signal?: AbortSignal,
    transferList?: ArrayBuffer[],
  ): Promise<OutputOf<Name>> {
    // Checked before each job, because a thread loads piscina, tiktoken and jq from where an upgrade replaces them.
    const file = `job-${name}.cjs`;
    const filename = builtFile(file);
    try {
      this.#piscina ??= this.#start();
      return valueOfOutcome(await (await this.#piscina).run(input, { filename, signal, transferList }));
    } catch (error) {
      // An upgrade during the job is the better explanation of its failure.
      builtFile(file);
      throw error;
    }
  }

  /** The long-lived thread beside the pool, which ends with it. */
  embeddings(): Promise<EmbeddingWorker> {
    this.#embeddings ??= import("./embedding-worker.ts").then(({ EmbeddingWorker }) => new EmbeddingWorker());
    return this.#embeddings;
  }

  async close(): Promise<void> {
    // If piscina failed to load, the jobs have reported that, and there is nothing to end.
    const piscina = await this.#piscina?.catch(() => undefined);
    await Promise.all([piscina?.destroy(), (await this.#embeddings)?.close()]);
  }

  async #start(): Promise<Piscina> {
    const { Piscina } = await import("piscina");
    const piscina = new Piscina({
      minThreads: 0,
      maxThreads: Math.min(MAX_THREADS, Math.max(2, availableParallelism())),
      idleTimeout: THREAD_IDLE_MS,
      recordTiming: false,
      execArgv: [],
      ...this.#size,
    });
    // A thread failed with no job of its own, as when it cannot start. Unheard, that would end the process, and the
    // queued jobs would wait for ever. They fail instead, and the next job gets a new pool.
    piscina.once("error", () => {
      this.#piscina = undefined;
      void piscina.on("error", () => {}).destroy();
    });
    return piscina;
  }
}
