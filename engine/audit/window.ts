import { counted } from "../base/text.ts";
import type { Calibration } from "./calibration.ts";
import { type Fit, fitOf, isClose } from "./fit.ts";
import { type Outcome, replay, type Scenario } from "./replay.ts";
import { type Study, windowOf } from "./replay-model.ts";
import type { Session } from "./sessions.ts";
import { groupBy, ratio, sumOf } from "./statistics.ts";

export const USUAL_WINDOWS = [100_000, 120_000, 140_000, 170_000, 200_000, 250_000, 300_000, 350_000];

/** A larger window keeps more of the conversation, which is worth this much of the bill. */
export const TOLERANCE = 0.015;
const MIN_CALLS = 100;
const MIN_COMPACTIONS = 3;

export interface SweepRow {
  readonly window: number;
  /** In cost, against the baseline. */
  readonly change: number;
  readonly compactions: number;
  readonly avgContext: number;
}

export interface WindowReport {
  /** The window that is set; null if none is. */
  readonly current: number | null;
  /** Where it is set, or `default`. */
  readonly source: string;
  /** The model of most calls. */
  readonly model: string;
  /** The window today. The row for it replays every session at its own model's. */
  readonly baseline: number;
  readonly params: Calibration & { readonly window: number };
  readonly sweep: readonly SweepRow[];
  readonly fit: Fit;
  readonly recommended: number | null;
  /** Why there is no recommendation. */
  readonly withheld: string | null;
}

function whyWithheld({ tracks }: Study, calls: number, fit: Fit): string | null {
  const compactions = sumOf(tracks, ({ session }) => session.resets.length);
  if (calls < MIN_CALLS || compactions < MIN_COMPACTIONS) {
    const found = `${counted(calls, "call")} and ${counted(compactions, "compaction")}`;
    return `Too little data: ${found} to learn from, where it takes ${MIN_CALLS} and ${MIN_COMPACTIONS}.`;
  }
  const fits = [fit.replayedCompactions, fit.asRunCompactions].some((count) => isClose(count, fit.actualCompactions));
  return fits ? null : "The replay does not fit what happened closely enough to recommend a window.";
}

function mainModel({ tracks }: Study): string {
  const callsByModel = [...groupBy(tracks, ({ session }) => session.model)].map(([model, group]) => ({
    model,
    calls: sumOf(group, ({ session }) => session.calls),
  }));
  return callsByModel.sort((a, b) => b.calls - a.calls)[0]?.model ?? "";
}

/**
 * The session whose window stands for today's. Where the main model has no setting and models differ in their
 * defaults, it is the largest that a tenth of the calls ran with, since smaller ones cap themselves in every replay.
 */
function typicalSession({ tracks, settings }: Study, model: string): Session | undefined {
  const candidates = tracks.filter(({ session }) => !settings.forModel(model) || session.model === model);
  let calls = sumOf(candidates, ({ session }) => session.calls) / 10;
  for (const { session } of candidates.sort((a, b) => b.trigger - a.trigger)) {
    calls -= session.calls;
    if (calls <= 0) return session;
  }
  return undefined;
}

/** Replays the sessions at each window. Null if there are none. `assumed` changes what every replay pretends. */
export function sweepWindows(study: Study, windows: readonly number[], assumed: Scenario = {}): WindowReport | null {
  const { host, settings } = study;
  const model = mainModel(study);
  const typical = typicalSession(study, model);
  if (!typical) return null;

  const baseline = windowOf(typical, host, settings);
  const today = replay(study, assumed);
  const replayAt = (window: number): Outcome =>
    replay(study, { ...assumed, triggerOf: ({ maxTrigger }) => Math.min(window - host.reserveTokens, maxTrigger) });
  const sweep = [...new Set([...windows, baseline])]
    .sort((a, b) => a - b)
    .map((window) => {
      const { cost, compactions, processed, calls } = window === baseline ? today : replayAt(window);
      return {
        window,
        change: ratio(cost - today.cost, today.cost),
        compactions,
        avgContext: Math.round(processed / calls),
      };
    });

  const possible = sweep.filter(({ window }) => window <= host.windowsOf(typical).largest);
  const cheapest = Math.min(...possible.map(({ change }) => change));
  const fit = fitOf(study, assumed.calibration ? replay(study) : today);
  const withheld = whyWithheld(study, today.calls, fit);
  const setting = settings.forModel(model);
  return {
    current: setting?.tokens ?? null,
    source: setting ? `${setting.keys.join(".")} in ${setting.file ?? "the environment"}` : "default",
    model,
    baseline,
    params: { window: baseline, ...(assumed.calibration ?? study.calibration) },
    sweep,
    fit,
    recommended: withheld ? null : (possible.findLast(({ change }) => change <= cheapest + TOLERANCE)?.window ?? null),
    withheld,
  };
}
