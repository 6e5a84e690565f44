import { readSet, setFolders, toolFolders } from "../../bench/retrieval/data.ts";
import { evaluateRetrieval, type RetrievalReport } from "../../bench/retrieval/evaluation.ts";
import { ownSet } from "../../bench/retrieval/own-set.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { resolveUserPath } from "../../engine/base/machine.ts";
import { oneLine } from "../../engine/base/text.ts";
import { saveSettings } from "../../engine/config/store.ts";
import { userConfigPath } from "../../engine/config/user-path.ts";
import { withSession } from "../command-session.ts";
import { type ExitCode, type Invocation, positiveInteger } from "../invocation.ts";
import { retrievalText } from "../render/retrieval-report.ts";

export interface RetrievalRequest {
  /** A folder of retrieval sets. If it is absent, the person's own catalog is measured. */
  readonly dataDir?: string;
  /** A file of labelled queries. If it is absent, the queries are the set's own or the person's past searches. */
  readonly queriesPath?: string;
  readonly isTuned: boolean;
  readonly selectorQueries?: number;
}

/** Runs the retrieval benchmark with the current project's settings. */
export function benchRetrieval(
  invocation: Invocation,
  request: RetrievalRequest,
): Promise<{ report: RetrievalReport; text: string }> {
  const { machine, terminal, pool } = invocation;
  const { dataDir, queriesPath } = request;
  return withSession(invocation, async (session) => {
    const folders = dataDir ? (queriesPath ? toolFolders(dataDir) : setFolders(dataDir)) : [];
    if (queriesPath && folders.length > 1)
      throw new RouterError("usage", "With --queries, --data must be one set's folder.");
    const own = dataDir ? undefined : await session.list();
    if (own) terminal.warnOfGaps(own);
    const workspace = session.workspace;
    const sets = own
      ? [ownSet(workspace, own.value, queriesPath)]
      : folders.map((folder) => readSet(folder, queriesPath));
    const report = await evaluateRetrieval({
      ...request,
      sets,
      workspace,
      embeddingJobs: () => pool.embeddings(),
      onProgress: (text) => terminal.showProgress(text),
    });
    for (const problem of report.problems) terminal.warn(problem);
    const context = {
      configPath: userConfigPath(machine),
      isHistory: !dataDir && !queriesPath,
      isLearning: workspace.settings.learn,
    };
    return { report, text: retrievalText(report, context) };
  });
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, terminal, values, switches } = invocation;
  const pathOf = (flag: string): string | undefined =>
    values[flag] && resolveUserPath(values[flag], machine, machine.cwd);
  const { report, text } = await benchRetrieval(invocation, {
    dataDir: pathOf("data"),
    queriesPath: pathOf("queries"),
    isTuned: switches.has("tune") || switches.has("apply"),
    selectorQueries: positiveInteger(invocation, "selector"),
  });
  const gain = switches.has("apply") && report.tuning?.isBetter ? report.tuning.settings : undefined;
  if (gain) await saveSettings(machine, gain);

  if (switches.has("json")) terminal.printJson({ ...report, applied: gain !== undefined });
  else if (!switches.has("apply")) terminal.print(text);
  else
    terminal.print(
      `${text}\n${gain ? `Saved the weights in ${oneLine(userConfigPath(machine))}.` : "Nothing was saved."}`,
    );
  return 0;
}
