import { userConfigPath } from "../config/user-path.ts";
import { type Advice, advise } from "./advice.ts";
import { attribute } from "./attribution.ts";
import { type Bill, billOf } from "./bill.ts";
import { countOf } from "./figures.ts";
import { type HistoryRequest, HOSTS, type Reading, readHistory } from "./read-history.ts";
import { type Study, studyOf } from "./replay-model.ts";
import type { AuditedHarness } from "./scan-job.ts";
import { type Shares, sharesOf } from "./shares.ts";
import { type StartHook, startHooksOf } from "./start-hooks.ts";
import { type LongestSession, longestSessionOf } from "./timeline.ts";
import { sweepWindows, USUAL_WINDOWS, type WindowReport } from "./window.ts";

/** What was read, and what could not be. */
export interface Coverage {
  readonly harness: AuditedHarness;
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

function warningsOf({ unparsedLines, unparsedIn, skipped }: Reading): string[] {
  const warnings = skipped.map(({ path, reason }) => `${path} ${reason}.`);
  const [worst] = [...unparsedIn].sort((a, b) => b[1] - a[1]);
  if (worst) {
    const where = unparsedIn.size === 1 ? worst[0] : `${countOf(unparsedIn.size, "file")}, such as ${worst[0]}`;
    const rule = "A line must be one whole JSON object, with numbers for its token counts.";
    warnings.push(`Left out ${countOf(unparsedLines, "unreadable line")} in ${where}. ${rule}`);
  }
  return warnings;
}

/** Reads the transcripts and the harness's settings, and makes them ready to replay. */
export async function readStudy(
  request: HistoryRequest,
): Promise<{ reading: Reading; coverage: Coverage; study: Study }> {
  const host = HOSTS[request.harness];
  const reading = await readHistory(request);
  const settings = host.readSettings(request.machine, request.project);
  const coverage = {
    harness: request.harness,
    files: reading.files,
    bytes: reading.bytes,
    unparsedLines: reading.unparsedLines,
    unreadableFiles: new Set(reading.skipped.map(({ path }) => path)).size,
    warnings: [
      ...settings.problems.map(({ message }) => `${message} A compaction window set there is not known.`),
      ...warningsOf(reading),
    ],
  };
  return { reading, coverage, study: studyOf(reading.history, host, settings, userConfigPath(request.machine)) };
}

export async function audit(request: HistoryRequest): Promise<AuditReport> {
  const { reading, coverage, study } = await readStudy(request);
  const { history } = reading;
  const sessions = study.tracks.map(({ session }) => session);
  const bill = billOf(history, sessions);
  const attribution = attribute(history);
  const hooks = startHooksOf(history);
  const window = sweepWindows(study, USUAL_WINDOWS);
  return {
    ...coverage,
    ...bill,
    ...sharesOf(attribution, bill.processed),
    hooks,
    window,
    advice: window ? advise({ study, window, attribution, hooks, bill }) : [],
    longestSession: longestSessionOf(sessions),
  };
}
