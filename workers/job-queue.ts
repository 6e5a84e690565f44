// piscina does not start a thread for its queued jobs when another is ended or crashes, and does not say which job a
// thread that failed to start was meant for. So jobs wait here, and each thread has a piscina of its own.
import type { MessagePort, ResourceLimits } from "node:worker_threads";
import { Piscina } from "piscina";
import { messageOf, RouterError } from "../engine/base/errors.ts";
import { limitsForNewThread, threadsThatFit } from "./thread-room.ts";

export interface QueueOptions {
  readonly maxThreads: number;
  /** Above 1, a thread has its next job at hand and need not wait for a busy main thread. */
  readonly jobsPerThread?: number;
  readonly maxWaiting: number;
  readonly idleMs: number;
  /** Called as each thread starts. It throws if the thread must not start. */
  readonly limits?: () => ResourceLimits;
}

export interface JobOptions {
  /** Aborting it takes the job from the queue, or ends the job's thread. */
  readonly signal?: AbortSignal;
  /** These are moved to the thread, not copied. The job then cannot be run a second time. */
  readonly transferList?: (ArrayBuffer | MessagePort)[];
  /** Called each time the job leaves the queue for a thread. */
  readonly onStart?: () => void;
}

interface QueuedJob extends JobOptions {
  readonly filename: string;
  readonly input: unknown;
  readonly resolve: (output: unknown) => void;
  readonly reject: (error: unknown) => void;
  /** Whether a thread has ended under it. It then gets a new thread to itself, where a failure can only be its own. */
  isRetry: boolean;
}

/** No thread could be started for a job. It has not run, and its buffers have not been moved. */
export class NoThreadError extends Error {}

/** One thread, from its start to its end. */
class Thread {
  readonly jobs = new Set<QueuedJob>();
  /** Until then, no job has been sent to it. */
  hasStarted = false;
  /** Why it ended. */
  cause: unknown;
  readonly #piscina: Piscina;
  #exit: Promise<void> | undefined;

  constructor({ jobsPerThread = 1, idleMs, limits = limitsForNewThread }: QueueOptions) {
    this.#piscina = new Piscina({
      minThreads: 0,
      maxThreads: 1,
      concurrentTasksPerWorker: jobsPerThread,
      idleTimeout: idleMs,
      resourceLimits: limits(),
      recordTiming: false,
      execArgv: [],
    });
    this.#piscina.on("workerCreate", () => {
      this.hasStarted = true;
    });
    this.#piscina.on("error", (error) => void this.end(error));
    // piscina gives the cause just after this event, if it knows one.
    this.#piscina.on("workerDestroy", () => queueMicrotask(() => void this.end()));
  }

  get hasEnded(): boolean {
    return this.#exit !== undefined;
  }

  async run({ input, filename, transferList }: QueuedJob): Promise<unknown> {
    return this.#piscina.run(input, { filename, transferList });
  }

  /** Fails the jobs that it still has. */
  end(cause: unknown = "it exited"): Promise<void> {
    this.cause ??= cause;
    this.#exit ??= this.#piscina.destroy();
    return this.#exit;
  }
}

/** Runs jobs in order on a few threads. However one job ends, the others run. */
export class JobQueue {
  readonly #options: QueueOptions;
  readonly #maxThreads: number;
  readonly #waiting: QueuedJob[] = [];
  #threads: Thread[] = [];
  /** After a thread fails to start, no other is tried until a job ends. */
  #isShortOfThreads = false;

  constructor(options: QueueOptions) {
    this.#options = options;
    this.#maxThreads = threadsThatFit(options.maxThreads);
  }

  /** Calls the default export of the module `filename` with `input`. That must be safe to do twice. */
  async run(filename: string, input: unknown, options: JobOptions = {}): Promise<unknown> {
    const { signal } = options;
    signal?.throwIfAborted();
    if (this.#waiting.length >= this.#options.maxWaiting) {
      throw new RouterError("refused", `${this.#waiting.length} jobs are already waiting for a thread.`, {
        fix: "Try again when some have finished.",
      });
    }
    let abort = (): void => {};
    return new Promise((resolve, reject) => {
      const job = { ...options, filename, input, resolve, reject, isRetry: false };
      abort = () => this.#abort(job);
      signal?.addEventListener("abort", abort);
      this.#waiting.push(job);
      this.#dispatch();
    }).finally(() => signal?.removeEventListener("abort", abort));
  }

  /** Makes room for another queue's thread. */
  async endIdleThreads(): Promise<void> {
    await Promise.all(this.#threads.filter(({ jobs }) => jobs.size === 0).map((thread) => thread.end()));
  }

  /** Fails every job and ends every thread. */
  async close(): Promise<void> {
    const threads = this.#threads.splice(0);
    for (const job of [...this.#waiting.splice(0), ...threads.flatMap(({ jobs }) => [...jobs])])
      job.reject(new RouterError("refused", "The router is closing."));
    for (const { jobs } of threads) jobs.clear();
    await Promise.all(threads.map((thread) => thread.end()));
  }

  #abort(job: QueuedJob): void {
    job.reject(job.signal?.reason);
    if (this.#waiting.includes(job)) this.#waiting.splice(this.#waiting.indexOf(job), 1);
    const thread = this.#threads.find(({ jobs }) => jobs.delete(job));
    if (thread) {
      // The thread's other jobs are not at fault, so this does not count as their one retry.
      const others = [...thread.jobs].filter((other) => isIntact(other));
      for (const other of others) thread.jobs.delete(other);
      this.#waiting.unshift(...others);
      this.#isShortOfThreads = false;
      void thread.end();
    }
    this.#dispatch();
  }

  #dispatch(): void {
    for (let job = this.#waiting[0]; job; job = this.#waiting[0]) {
      this.#threads = this.#threads.filter((thread) => !thread.hasEnded || thread.jobs.size > 0);
      try {
        const thread = this.#threadFor(job);
        if (!thread) return;
        this.#waiting.shift();
        void this.#runOn(thread, job);
      } catch (error) {
        this.#waiting.shift();
        this.#withoutThread(job, error);
      }
    }
  }

  /** An idle thread, else a new one, else the least busy one that has room. */
  #threadFor({ isRetry }: QueuedJob): Thread | undefined {
    const { jobsPerThread = 1 } = this.#options;
    const [freest] = this.#threads
      .filter(({ jobs, hasEnded }) => !hasEnded && jobs.size < jobsPerThread && ![...jobs].some((it) => it.isRetry))
      .sort((a, b) => a.jobs.size - b.jobs.size);
    const isIdle = freest?.jobs.size === 0;
    if (isIdle && !isRetry) return freest;
    if (isIdle) void freest.end();
    else if (this.#threads.length >= this.#maxThreads || (this.#isShortOfThreads && this.#isBusy()))
      return isRetry ? undefined : freest;
    const thread = new Thread(this.#options);
    this.#threads.push(thread);
    return thread;
  }

  async #runOn(thread: Thread, job: QueuedJob): Promise<void> {
    thread.jobs.add(job);
    job.onStart?.();
    const [outcome] = await Promise.allSettled([thread.run(job)]);
    // It was aborted, or has gone back to the queue.
    if (!thread.jobs.delete(job)) return;
    if (thread.hasStarted) this.#isShortOfThreads = false;
    if (outcome.status === "fulfilled") job.resolve(outcome.value);
    else if (!thread.hasStarted) {
      void thread.end(outcome.reason);
      this.#withoutThread(job, thread.cause);
    } else if (thread.hasEnded && !job.isRetry && isIntact(job)) {
      job.isRetry = true;
      this.#waiting.unshift(job);
    } else job.reject(outcome.reason);
    this.#dispatch();
  }

  /** The job waits for a thread that is already there, if there is one. */
  #withoutThread(job: QueuedJob, cause: unknown): void {
    const hasOthers = this.#threads.some(({ hasEnded, hasStarted }) => hasStarted && !hasEnded) || this.#isBusy();
    if (hasOthers) {
      this.#isShortOfThreads = true;
      this.#waiting.unshift(job);
    } else job.reject(new NoThreadError(`No thread could be started: ${messageOf(cause)}`, { cause }));
  }

  #isBusy(): boolean {
    return this.#threads.some(({ jobs, hasEnded }) => jobs.size > 0 && !hasEnded);
  }
}

/** A buffer that has been moved is empty. A port does not tell, so it counts as moved. */
function isIntact({ transferList = [] }: QueuedJob): boolean {
  return transferList.every((moved) => "byteLength" in moved && moved.byteLength > 0);
}
