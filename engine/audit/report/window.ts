// Replays the history at several compaction windows, and recommends one if the replay fits what really happened.
import { groupBy } from "../../base/group.ts";
import { counted } from "../../base/text.ts";
import { type Outcome, type Replay, replayerOf, type Scenario } from "../model/replay.ts";
import type { Calibration, ReplayModel, Trace } from "../model/replay-model.ts";
import { median, quantile, ratio, sumOf } from "../model/statistics.ts";

/** The windows that the audit shows. */
const USUAL_WINDOWS = [100_000, 120_000, 140_000, 170_000, 200_000, 250_000, 300_000, 350_000];
/** The windows that a recommendation is chosen from: those, and every 20k from 100k to 400k. */
const ALL_WINDOWS = [...USUAL_WINDOWS, ...Array.from({ length: 16 }, (_, at) => 100_000 + at * 20_000)];

/**
 * A larger window keeps more of the conversation, so it is preferred unless it costs more than the cheapest by this
 * fraction of today's cost.
 */
export const TOLERANCE = 0.015;
const MIN_CALLS = 100;
// With fewer, what a compaction costs and leaves is largely assumed.
const MIN_COMPACTIONS = 3;
// Those assumptions may be off by half. Only a saving of this size is then reason enough to change a window that is set.
const SURE_SAVING = 0.25;
const TOO_FEW_COMPACTIONS = "There are too few compactions yet to improve on the window that is set.";
const MAX_FIT_ERROR = 0.15;

/**
 * How well the replay reproduces the real number of automatic compactions. One that no call followed is not counted.
 */
export interface Fit {
  readonly actualCompactions: number;
  /** How many the replay has at today's window. */
  readonly replayedCompactions: number;
  readonly error: number;
  /** The window that the sessions seem to have run with, estimated from their compactions. Null if there were none. */
  readonly observedWindow: number | null;
  /** How many the replay has when each conversation uses the window estimated from its own compactions. */
  readonly asRunCompactions: number;
  readonly asRunError: number;
}

export interface SweepRow {
  readonly window: number;
  /** The relative change in cost, compared with today's window. */
  readonly change: number;
  readonly compactions: number;
  readonly avgContext: number;
}

export interface WindowReport {
  /** The window that is set; null if none is. */
  readonly current: number | null;
  /** Where it is set, or `default`. */
  readonly source: string;
  /** The model that made the most calls. */
  readonly model: string;
  /** Today's window. In its row of `sweep`, each conversation is replayed at the window of its own model. */
  readonly baseline: number;
  readonly params: Calibration & { readonly window: number };
  readonly sweep: readonly SweepRow[];
  readonly fit: Fit;
  readonly recommended: number | null;
  /** Why there is no recommendation. */
  readonly withheld: string | null;
  /** Why the recommendation is less certain than usual. */
  readonly caveat: string | null;
}

function fitOf({ traces, format }: ReplayModel, replay: Replay): Fit {
  const baseline = replay();
  // Estimate the size at which each conversation really compacted. A context overshoots that size by its last step, so
  // the smaller recorded sizes are the closest to it.
  const triggers = new Map<Trace, number>();
  let actualCompactions = 0;
  for (const trace of traces) {
    const sizes = trace.conversation.compactions.filter(({ isManual }) => !isManual).map(({ before }) => before);
    const lowest = sizes.reduce((least, size) => Math.min(least, size), Number.POSITIVE_INFINITY);
    const trigger = lowest >= trace.conversation.peakContext ? lowest : (quantile(sizes, 0.25) ?? lowest);
    if (sizes.length > 0) triggers.set(trace, trigger - 1);
    actualCompactions += sizes.length;
  }
  const asRun = replay((trace) => triggers.get(trace) ?? Number.POSITIVE_INFINITY);
  const observed = median([...triggers.values()]);
  const errorOf = ({ autoCompactions }: Outcome): number =>
    ratio(autoCompactions - actualCompactions, Math.max(actualCompactions, 1));
  return {
    actualCompactions,
    replayedCompactions: baseline.autoCompactions,
    error: errorOf(baseline),
    observedWindow: observed === undefined ? null : Math.round((observed + format.reserveTokens) / 1000) * 1000,
    asRunCompactions: asRun.autoCompactions,
    asRunError: errorOf(asRun),
  };
}

/** Whether a replayed count is within 15% of the real one. Small counts may be off by one. */
export function isClose(replayed: number, actual: number): boolean {
  return Math.abs(replayed - actual) <= Math.max(MAX_FIT_ERROR * actual, 1);
}

function whyWithheld(calls: number, fit: Fit): string | null {
  if (calls < MIN_CALLS)
    return `Too little data: ${counted(calls, "call")} to learn from, where it takes ${MIN_CALLS}.`;
  const fits = [fit.replayedCompactions, fit.asRunCompactions].some((count) => isClose(count, fit.actualCompactions));
  return fits ? null : "The replay does not fit what happened closely enough to recommend a window.";
}

function caveatOf({ traces }: ReplayModel): string | null {
  const compactions = sumOf(traces, ({ conversation }) => conversation.compactions.length);
  if (compactions >= MIN_COMPACTIONS) return null;
  const basis =
    compactions === 0
      ? "These sessions never compacted, so what a compaction costs and keeps is assumed"
      : `What a compaction costs and keeps is estimated from only ${counted(compactions, "compaction")}`;
  return `${basis}. Each one also loses detail.`;
}

export const callsOf = (traces: readonly Trace[]): number => sumOf(traces, ({ conversation }) => conversation.calls);

/** The group of conversations that made the most calls. */
function busiest(traces: readonly Trace[], keyOf: (trace: Trace) => string): Trace[] {
  return [...groupBy(traces, keyOf).values()].sort((a, b) => callsOf(b) - callsOf(a))[0] ?? [];
}

/**
 * The conversation whose window is reported as today's. It has the setting that most calls of the main model have. If
 * that is none, conversations may differ in their default windows. We then take the largest window that at least a tenth
 * of the calls ran with, because a model with a smaller one is capped at its own limit in every replay anyway.
 */
export function typicalTrace({ traces }: ReplayModel): Trace | undefined {
  const ofModel = busiest(traces, ({ conversation }) => conversation.model);
  const alike = busiest(ofModel, ({ windowSetting }) => windowSetting.source);
  const isSet = ({ windowSetting }: Trace): boolean => windowSetting.tokens !== undefined;
  const candidates = alike.some(isSet) ? alike : traces.filter((trace) => !isSet(trace));
  let calls = callsOf(candidates) / 10;
  for (const trace of candidates.toSorted((a, b) => b.trigger - a.trigger)) {
    calls -= trace.conversation.calls;
    if (calls <= 0) return trace;
  }
  return undefined;
}

/** Replays the conversations at each window. Null if there are none. `assumed` applies to every replay. */
export function sweepWindows(
  replayModel: ReplayModel,
  windows: readonly number[] = ALL_WINDOWS,
  assumed: Scenario = {},
): WindowReport | null {
  const { format, traces } = replayModel;
  const typical = typicalTrace(replayModel);
  if (!typical) return null;

  const { window: baseline, windowSetting: setting } = typical;
  const replay = replayerOf(replayModel, assumed);
  const today = replay();
  // A conversation whose window is set somewhere else keeps it.
  const replayAt = (window: number): Outcome =>
    replay(({ windowSetting, trigger, maxTrigger }) =>
      windowSetting.source === setting.source ? Math.min(window - format.reserveTokens, maxTrigger) : trigger,
    );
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

  const possible = sweep.filter(({ window }) => window <= format.windowsOf(typical.conversation).largest);
  const cheapest = Math.min(...possible.map(({ change }) => change));
  const fit = fitOf(replayModel, assumed.calibration ? replayerOf(replayModel) : replay);
  const best = possible.findLast(({ change }) => change <= cheapest + TOLERANCE);
  const caveat = caveatOf(replayModel);
  const isDoubtful = caveat && setting.tokens !== undefined && best?.window !== baseline && -cheapest < SURE_SAVING;
  const withheld = whyWithheld(today.calls, fit) ?? (isDoubtful ? TOO_FEW_COMPACTIONS : null);
  const recommended = withheld ? null : (best?.window ?? null);
  return {
    current: setting.tokens ?? null,
    source: setting.source,
    model: busiest(traces, ({ conversation }) => conversation.model)[0]?.conversation.model ?? "",
    baseline,
    params: { window: baseline, ...(assumed.calibration ?? replayModel.calibration) },
    sweep,
    fit,
    recommended,
    withheld,
    caveat: recommended === null ? null : caveat,
  };
}

/** A report with only the usual windows, and today's, the cheapest and the recommended one. */
export function abridged(report: WindowReport): WindowReport {
  const { sweep, baseline, recommended } = report;
  const cheapest = sweep.reduce((best, row) => (row.change < best.change ? row : best));
  const shown = [...USUAL_WINDOWS, baseline, recommended, recommended && cheapest.window];
  return { ...report, sweep: sweep.filter(({ window }) => shown.includes(window)) };
}
