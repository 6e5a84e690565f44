import type { ExitCode, Invocation } from "../invocation.ts";
import { compactionReport } from "../render/compaction-report.ts";
import { painter, print, printJson, rounded } from "../render/output.ts";
import { selectionOf } from "../transcript-selection.ts";
import { replayTranscripts } from "./bench-compaction.ts";
import { benchRetrieval } from "./bench-retrieval.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { machine, switches } = invocation;
  const selection = selectionOf(invocation);
  const retrieval = await benchRetrieval(machine, { isTuned: true });
  const compaction = await replayTranscripts(selection);
  if (switches.has("json")) printJson({ retrieval: retrieval.report, compaction: rounded(compaction) });
  else
    print(`${painter(machine.env)("bold", "Search")}\n${retrieval.text}\n\n${compactionReport(compaction, selection)}`);
  return 0;
}
