import { userConfigPath } from "../../config/user-path.ts";
import { formatOf, tunableFormatOf } from "../formats.ts";
import { attribute } from "../model/attribution.ts";
import { conversationsOf } from "../model/conversations.ts";
import { type StartHook, startHooksOf } from "../model/history.ts";
import { type ReplayModel, replayModelOf } from "../model/replay-model.ts";
import { type HistoryRequest, type HistoryResult, readHistory } from "../read/history-reader.ts";
import { type Advice, advise } from "./advice.ts";
import { type Bill, billOf, type LongestSession, longestSessionOf } from "./bill.ts";
import { countOf } from "./figures.ts";
import { type Shares, sharesOf } from "./shares.ts";
import { sweepWindows, USUAL_WINDOWS, type WindowReport } from "./window.ts";

/** What was read, and what could not be. */
export interface Coverage {
  readonly harness: string;
  readonly files: number;
  readonly bytes: number;
  readonly unparsedLines: number;
  /** Files and folders that were left out, in whole or in part. */
  readonly unreadableFiles: number;
  readonly warnings: readonly string[];
}

/** The audit, as `--json` prints it. */
export interface AuditReport extends Coverage, Bill, Shares {
  readonly hooks: readonly StartHook[];
  readonly window: WindowReport | null;
  readonly advice: readonly Advice[];
  readonly longestSession: LongestSession | null;
}

function warningsOf({ unparsedLines, unparsedIn, skipped }: HistoryResult): string[] {
  const warnings = skipped.map(({ path, reason }) => `${path} ${reason}.`);
  const [worst] = [...unparsedIn].sort((a, b) => b[1] - a[1]);
  if (worst) {
    const where = unparsedIn.size === 1 ? worst[0] : `${countOf(unparsedIn.size, "file")}, such as ${worst[0]}`;
    const rule = "A line must be one whole JSON object, with numbers for its token counts.";
    warnings.push(`Left out ${countOf(unparsedLines, "unreadable line")} in ${where}. ${rule}`);
  }
  return warnings;
}

function coverageOf(harness: string, result: HistoryResult): Coverage {
  return {
    harness,
    files: result.files,
    bytes: result.bytes,
    unparsedLines: result.unparsedLines,
    unreadableFiles: new Set(result.skipped.map(({ path }) => path)).size,
    warnings: warningsOf(result),
  };
}

/** Reads the transcripts and the harness's settings, and makes them ready to replay. */
export async function readReplayModel(request: HistoryRequest): Promise<{ coverage: Coverage; model: ReplayModel }> {
  const format = tunableFormatOf(request.harness);
  const result = await readHistory(request);
  const settings = format.compaction.readSettings(request.machine, request.project);
  const coverage = coverageOf(request.harness, result);
  const unread = settings.problems.map(({ message }) => `${message} A compaction window set there is not known.`);
  return {
    coverage: { ...coverage, warnings: [...unread, ...coverage.warnings] },
    model: replayModelOf(result.history, format, settings, userConfigPath(request.machine)),
  };
}

export async function audit(request: HistoryRequest): Promise<AuditReport> {
  const read = formatOf(request.harness).tuning ? await readReplayModel(request) : await readHistory(request);
  const model = "model" in read ? read.model : undefined;
  const history = "model" in read ? read.model.history : read.history;
  const conversations = model?.traces.map(({ conversation }) => conversation) ?? conversationsOf(history);
  const bill = billOf(history, conversations);
  const attribution = attribute(history);
  const hooks = startHooksOf(history);
  const window = model ? sweepWindows(model, USUAL_WINDOWS) : null;
  return {
    ...("model" in read ? read.coverage : coverageOf(request.harness, read)),
    ...bill,
    ...sharesOf(attribution, bill.processed),
    hooks,
    window,
    advice: model && window ? advise({ model, window, attribution, hooks, bill }) : [],
    longestSession: longestSessionOf(conversations),
  };
}
