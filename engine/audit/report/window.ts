import { groupBy } from "../../base/group.ts";
// Replays the history at several compaction windows, and recommends one if the replay fits what really happened.
import { counted } from "../../base/text.ts";
import type { Conversation } from "../model/conversations.ts";
import { type Outcome, replay, type Scenario } from "../model/replay.ts";
import { type Calibration, type ReplayModel, type Trace, windowOf } from "../model/replay-model.ts";
import { median, quantile, ratio, sumOf } from "../model/statistics.ts";

export const USUAL_WINDOWS = [100_000, 120_000, 140_000, 170_000, 200_000, 250_000, 300_000, 350_000];

/**
 * A larger window keeps more of the conversation, so it is preferred unless it costs more than the cheapest by this
 * fraction of today's cost.
 */
export const TOLERANCE = 0.015;
const MIN_CALLS = 100;
const MIN_COMPACTIONS = 3;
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
}

function fitOf(replayModel: ReplayModel, baseline: Outcome): Fit {
  const { traces, format } = replayModel;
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
  const asRun = replay(replayModel, { triggerOf: (trace) => triggers.get(trace) ?? Number.POSITIVE_INFINITY });
  const observed = median([...triggers.values()]);
  const errorOf = ({ autoCompactions }: Outcome): number =>
    ratio(autoCompactions - actualCompactions, Math.max(actualCompactions, 1));
  return {
    actualCompactions,
    replayedCompactions: baseline.autoCompactions,
    error: errorOf(baseline),
    observedWindow:
      observed === undefined ? null : Math.round((observed + format.compaction.reserveTokens) / 1000) * 1000,
    asRunCompactions: asRun.autoCompactions,
    asRunError: errorOf(asRun),
  };
}

/** Whether a replayed count is within 15% of the real one. Small counts may be off by one. */
export function isClose(replayed: number, actual: number): boolean {
  return Math.abs(replayed - actual) <= Math.max(MAX_FIT_ERROR * actual, 1);
}

function whyWithheld({ traces }: ReplayModel, calls: number, fit: Fit): string | null {
  const compactions = sumOf(traces, ({ conversation }) => conversation.compactions.length);
  if (calls < MIN_CALLS || compactions < MIN_COMPACTIONS) {
    const found = `${counted(calls, "call")} and ${counted(compactions, "compaction")}`;
    return `Too little data: ${found} to learn from, where it takes ${MIN_CALLS} and ${MIN_COMPACTIONS}.`;
  }
  const fits = [fit.replayedCompactions, fit.asRunCompactions].some((count) => isClose(count, fit.actualCompactions));
  return fits ? null : "The replay does not fit what happened closely enough to recommend a window.";
}

function mainModel({ traces }: ReplayModel): string {
  const callsByModel = [...groupBy(traces, ({ conversation }) => conversation.model)].map(([model, group]) => ({
    model,
    calls: sumOf(group, ({ conversation }) => conversation.calls),
  }));
  return callsByModel.sort((a, b) => b.calls - a.calls)[0]?.model ?? "";
}

/**
 * The conversation whose window is reported as today's. If the main model has no setting, conversations may differ in
 * their default windows. We then take the largest window that at least a tenth of the calls ran with, because a model
 * with a smaller one is capped at its own limit in every replay anyway.
 */
function typicalConversation({ traces, settings }: ReplayModel, model: string): Conversation | undefined {
  const candidates = traces.filter(({ conversation }) => !settings.forModel(model) || conversation.model === model);
  let calls = sumOf(candidates, ({ conversation }) => conversation.calls) / 10;
  for (const { conversation } of candidates.sort((a, b) => b.trigger - a.trigger)) {
    calls -= conversation.calls;
    if (calls <= 0) return conversation;
  }
  return undefined;
}

/** Replays the conversations at each window. Null if there are none. `assumed` applies to every replay. */
export function sweepWindows(
  replayModel: ReplayModel,
  windows: readonly number[],
  assumed: Scenario = {},
): WindowReport | null {
  const { format, settings } = replayModel;
  const model = mainModel(replayModel);
  const typical = typicalConversation(replayModel, model);
  if (!typical) return null;

  const baseline = windowOf(typical, format, settings);
  const today = replay(replayModel, assumed);
  const replayAt = (window: number): Outcome =>
    replay(replayModel, {
      ...assumed,
      triggerOf: ({ maxTrigger }) => Math.min(window - format.compaction.reserveTokens, maxTrigger),
    });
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

  const possible = sweep.filter(({ window }) => window <= format.compaction.windowsOf(typical).largest);
  const cheapest = Math.min(...possible.map(({ change }) => change));
  const fit = fitOf(replayModel, assumed.calibration ? replay(replayModel) : today);
  const withheld = whyWithheld(replayModel, today.calls, fit);
  const setting = settings.forModel(model);
  return {
    current: setting?.tokens ?? null,
    source: setting ? `${setting.keys.join(".")} in ${setting.file ?? "the environment"}` : "default",
    model,
    baseline,
    params: { window: baseline, ...(assumed.calibration ?? replayModel.calibration) },
    sweep,
    fit,
    recommended: withheld ? null : (possible.findLast(({ change }) => change <= cheapest + TOLERANCE)?.window ?? null),
    withheld,
  };
}
