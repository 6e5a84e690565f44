import { tokensText } from "../../engine/audit/figures.ts";
import { formatOf, type HarnessFormat } from "../../engine/audit/formats.ts";
import { RouterError } from "../../engine/base/errors.ts";
import { rounded } from "../audit/json-report.ts";
import { selectionOf } from "../audit/selection.ts";
import { compactionReport } from "../bench/compaction-report.ts";
import { replayTranscripts } from "../bench/compaction-session.ts";
import type { ExitCode, Invocation } from "../invocation.ts";
import { print, printJson } from "../output.ts";

const MAX_WINDOWS = 100;
const MULTIPLES: Readonly<Record<string, number>> = { k: 1e3, m: 1e6 };

function windowsOf(list: string, { title, compaction: { smallestWindow } }: HarnessFormat): number[] {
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

export async function run(invocation: Invocation): Promise<ExitCode> {
  const { values, switches } = invocation;
  const selection = selectionOf(invocation);
  const windows = values.windows ? windowsOf(values.windows, formatOf(selection.harness)) : undefined;
  const report = await replayTranscripts(selection, windows);
  if (switches.has("json")) printJson(rounded(report));
  else print(compactionReport(report, selection));
  return 0;
}
