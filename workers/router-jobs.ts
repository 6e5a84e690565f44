import type { Jobs } from "../engine/runtime/runtime.ts";
import type { Pool } from "./pool.ts";
import { resultJobs } from "./result-jobs.ts";

export function routerJobs(pool: Pool): Jobs {
  return {
    ...resultJobs(pool),
    buildSnapshot: (order) => pool.run("build-snapshot", order),
    embeddings: () => pool.embeddings(),
    countTokens: (texts, signal) => pool.run("count-tokens", texts, signal),
  };
}
