import { benchCompaction, type CompactionReport } from "../../bench/compaction.ts";
import { TUNABLE_HARNESSES, type TunableFormat, tunableFormatOf } from "../../engine/audit/formats.ts";
import type { ReplayModel } from "../../engine/audit/model/replay-model.ts";
import { analyse, type Coverage } from "../../engine/audit/report/analysis.ts";
import { rounded, tokensText } from "../../engine/audit/report/figures.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { withTranscriptPool } from "../../workers/transcript-pool.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { compactionReport } from "../render/compaction-report.ts";
import type { TranscriptSelection } from "../transcript-selection.ts";
import { readSelected, selectionOf } from "../transcript-selection.ts";

const MAX_WINDOWS = 100;
const MULTIPLES: Readonly<Record<string, number>> = { k: 1e3, m: 1e6 };

function windowsOf(list: string, { title, smallestWindow }: TunableFormat): number[] {
  const refuse = (message: string): RouterError =>
    new RouterError("usage", message, { fix: "Give sizes in tokens, such as --windows 120k,160k,200000." });
  const texts = list.split(/[,\s]+/).filter(Boolean);
  if (texts.length === 0 || texts.length > MAX_WINDOWS) throw refuse(`--windows takes 1 to ${MAX_WINDOWS} windows.`);
  return texts.map((text) => {
    const [, digits, unit = ""] = /^(\d{1,9}(?:\.\d+)?)([km]?)$/.exec(text.toLowerCase()) ?? [];
    if (!digits) throw refuse(`"${text}" is not a window.`);
    const tokens = Math.round(Number(digits) * (MULTIPLES[unit] ?? 1));
    if (tokens < smallestWindow)
      throw refuse(`"${text}" is too small: for ${title}, windows start at ${tokensText(smallestWindow)}.`);
    return tokens;
  });
}

/** Runs the compaction benchmark on the selected transcripts. `windows` is the value of `--windows`. */
export function replayTranscripts(
  selection: TranscriptSelection,
  windows?: string,
): Promise<[CompactionReport & Coverage, TranscriptSelection]> {
  return readSelected(selection, async (selected) => {
    const sizes = windows ? windowsOf(windows, tunableFormatOf(selected.harness)) : undefined;
    const { coverage, model, cost } = await withTranscriptPool(false, (scanning) =>
      analyse({ ...selected, ...scanning }),
    );
    return { ...coverage, ...benchCompaction(model as ReplayModel, cost, sizes) };
  });
}

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { terminal, values, switches } = invocation;
  const [report, selection] = await replayTranscripts(selectionOf(invocation, TUNABLE_HARNESSES), values.windows);
  if (switches.has("json")) terminal.printJson(rounded(report));
  else terminal.print(compactionReport(report, selection, terminal));
  return 0;
}
