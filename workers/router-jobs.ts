import type { Jobs } from "../engine/runtime/runtime.ts";
import { lendingCache } from "./lent-cache.ts";
import type { Pool } from "./pool.ts";
import { resultJobs } from "./result-jobs.ts";

export function routerJobs(pool: Pool): Jobs {
  return {
    ...resultJobs(pool),
    buildSnapshot: (order) => lendingCache((lent) => pool.run("build-snapshot", { order, lent })),
    embeddings: () => pool.embeddings(),
    runScript: async (...job) => (await import("./script-job.ts")).runScriptIn(pool, ...job),
    countTokens: (texts, signal) => pool.run("count-tokens", texts, { signal }),
  };
}
