import type { Machine } from "../engine/base/machine.ts";
import { Runtime } from "../engine/runtime/runtime.ts";
import { Session, type SessionOptions } from "../engine/session/session.ts";
import { Pool } from "../workers/pool.ts";
import { routerJobs } from "../workers/router-jobs.ts";
import { showProgress } from "./render/output.ts";

export interface StartedRuntime {
  readonly runtime: Runtime;
  /** Ends every session, server and thread. */
  close(): Promise<void>;
}

/** Creates a runtime with its own worker pool. */
export function startRuntime(machine: Machine, { isLongLived }: { readonly isLongLived: boolean }): StartedRuntime {
  const pool = new Pool();
  const runtime = new Runtime({ machine, jobs: routerJobs(pool), isLongLived });
  return { runtime, close: async () => void (await Promise.all([runtime.close(), pool.close()])) };
}

/** Runs one command in a session of its own, and ends every server and thread after it. */
export async function withSession<Result>(
  machine: Machine,
  use: (session: Session) => Promise<Result>,
  { isQuiet = false, ...options }: SessionOptions & { readonly isQuiet?: boolean } = {},
): Promise<Result> {
  const { runtime, close } = startRuntime(machine, { isLongLived: false });
  try {
    const session = new Session(runtime, options);
    if (!isQuiet) session.events.on("indexing", (done, total) => showProgress(`Listing servers: ${done} of ${total}`));
    return await use(session);
  } finally {
    await close();
  }
}

export function showEmbeddingProgress(done: number, total: number): void {
  showProgress(`Embedding: ${done} of ${total}`);
}
