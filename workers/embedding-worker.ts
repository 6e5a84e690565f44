import { setMaxListeners } from "node:events";
import { Worker } from "node:worker_threads";
import { proxy, type Remote, wrap } from "comlink";
import nodeEndpoint from "comlink/dist/esm/node-adapter.mjs";
import { unlessAborted } from "../engine/base/abort.ts";
import { systemClock, waitAtMost } from "../engine/base/clock.ts";
import { messageOf, RouterError } from "../engine/base/errors.ts";
import type { Model } from "../engine/search/embedding/model.ts";
import type { EmbeddedQuery, EmbeddingJobs, OnProgress } from "../engine/search/embedding/service.ts";
import { builtFile } from "../wasm/built-files.ts";
import type { EmbeddingThread } from "./embedding-thread.ts";
import { type Outcome, valueOfOutcome } from "./job.ts";

interface Thread {
  readonly worker: Worker;
  readonly api: Remote<EmbeddingThread>;
  /** comlink would leave a call pending for ever. */
  readonly lost: AbortSignal;
}

/** Enough for a model to finish loading. */
const CLOSE_WAIT_MS = 10_000;

function startThread(): Thread {
  const worker = new Worker(builtFile("embedding-thread.cjs"), { execArgv: [] });
  const life = new AbortController();
  setMaxListeners(0, life.signal);
  const lose = (cause: string): void =>
    life.abort(new RouterError("provider-failed", `The embedding worker stopped (${cause}).`));
  worker.on("error", (error) => lose(messageOf(error))).on("exit", (code) => lose(`exit code ${code}`));
  return { worker, api: wrap<EmbeddingThread>(nodeEndpoint(worker)), lost: life.signal };
}

/** The one long-lived thread, which holds the model and the graph. It starts with the first call, and again if it is lost. */
export class EmbeddingWorker implements EmbeddingJobs {
  #thread: Thread | undefined;
  #isClosed = false;

  embedQuery(model: Model, query: string): Promise<EmbeddedQuery> {
    return this.#call((api) => api.embedQuery(model, query));
  }

  embedCatalog(model: Model, source: string | readonly string[], path: string, onProgress: OnProgress): Promise<void> {
    return this.#call((api) => api.embedCatalog(model, source, path, proxy(onProgress)));
  }

  useGraph(model: Model, path: string): Promise<boolean> {
    return this.#call((api) => api.useGraph(model, path));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    if (!this.#thread) return;
    const { worker, api, lost } = this.#thread;
    await waitAtMost(systemClock, CLOSE_WAIT_MS, unlessAborted(api.close(), lost));
    await worker.terminate();
  }

  async #call<Value>(send: (api: Remote<EmbeddingThread>) => Promise<Outcome<Value>>): Promise<Value> {
    if (this.#isClosed) throw new RouterError("provider-failed", "The router is closing.");
    if (!this.#thread || this.#thread.lost.aborted) this.#thread = startThread();
    return valueOfOutcome(await unlessAborted(send(this.#thread.api), this.#thread.lost));
  }
}
