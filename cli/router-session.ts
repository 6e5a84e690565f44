import type { Machine } from "../engine/base/machine.ts";
import { Router } from "../engine/session/router.ts";
import { Pool } from "../workers/pool.ts";
import { routerJobs } from "../workers/router-jobs.ts";
import { showProgress } from "./output.ts";

/** Wires the engine to the worker pool for one command, and ends every server and thread after it. */
export async function withRouter<Result>(
  machine: Machine,
  use: (router: Router) => Promise<Result>,
  { isLongLived = false, isQuiet = false } = {},
): Promise<Result> {
  const pool = new Pool();
  const router = new Router({
    machine,
    jobs: routerJobs(pool),
    isLongLived,
    onIndexProgress:
      isLongLived || isQuiet ? undefined : (done, total) => showProgress(`Listing servers: ${done} of ${total}`),
  });
  try {
    return await use(router);
  } finally {
    await Promise.all([router.close(), pool.close()]);
  }
}

export function showEmbeddingProgress(done: number, total: number): void {
  showProgress(`Embedding: ${done} of ${total}`);
}
