import { readSet, setFolders, toolFolders } from "../../bench/retrieval/data.ts";
import { ownSet } from "../../bench/retrieval/own-set.ts";
import { type RetrievalReport, studyRetrieval } from "../../bench/retrieval/study.ts";
import { RouterError } from "../../engine/base/errors.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { Pool } from "../../workers/pool.ts";
import { warnOfGaps } from "../gaps.ts";
import { showProgress, warn } from "../output.ts";
import { withSession } from "../router-session.ts";
import { retrievalText } from "./retrieval-report.ts";

export interface RetrievalRequest {
  /** Without it, the person's own catalog. */
  readonly dataDir?: string;
  /** Without it, the folder's queries or the person's past searches. */
  readonly queriesPath?: string;
  readonly isTuned: boolean;
  readonly selectorQueries?: number;
}

/** Runs the retrieval benchmark with the settings in force here. */
export function benchRetrieval(
  machine: Machine,
  request: RetrievalRequest,
): Promise<{ report: RetrievalReport; text: string }> {
  const { dataDir, queriesPath } = request;
  return withSession(machine, async (session) => {
    const folders = dataDir ? (queriesPath ? toolFolders(dataDir) : setFolders(dataDir)) : [];
    if (queriesPath && folders.length > 1)
      throw new RouterError("usage", "With --queries, --data must be one set's folder.");
    const own = dataDir ? undefined : await session.list();
    if (own) warnOfGaps(own);
    const workspace = session.workspace;
    const sets = own
      ? [ownSet(workspace, own.value, queriesPath)]
      : folders.map((folder) => readSet(folder, queriesPath));
    const pool = new Pool();
    const report = await studyRetrieval({
      ...request,
      sets,
      workspace,
      embeddingJobs: () => pool.embeddings(),
      onProgress: showProgress,
    }).finally(() => pool.close());
    report.problems.forEach(warn);
    const context = {
      configPath: userConfigPath(machine),
      isHistory: !dataDir && !queriesPath,
      isLearning: workspace.settings.learn,
    };
    return { report, text: retrievalText(report, context) };
  });
}
