import { TUNABLE_HARNESSES } from "../../engine/audit/formats.ts";
import { rounded } from "../../engine/audit/report/figures.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { compactionReport } from "../render/compaction-report.ts";
import { selectionOf } from "../transcript-selection.ts";
import { replayTranscripts } from "./bench-compaction.ts";
import { benchRetrieval } from "./bench-retrieval.ts";

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, switches } = invocation;
  const selected = selectionOf(invocation, TUNABLE_HARNESSES);
  const retrieval = await benchRetrieval(invocation, { isTuned: true });
  const [compaction, selection] = await replayTranscripts(selected);
  if (switches.has("json")) terminal.printJson({ retrieval: retrieval.report, compaction: rounded(compaction) });
  else
    terminal.print(
      `${terminal.paint("bold", "Search")}\n${retrieval.text}\n\n${compactionReport(compaction, selection, terminal)}`,
    );
  return 0;
}
