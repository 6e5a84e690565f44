// Runs conversations again with their recorded growth, output and cache expiries, but compacting by other rules.
import { Opening } from "./conversations.ts";
import { PRICES } from "./prices.ts";
import type { Calibration, ReplayModel, Trace } from "./replay-model.ts";

/** How a replay differs from today's settings. */
export interface Scenario {
  readonly calibration?: Calibration;
  readonly triggerOf?: (trace: Trace) => number;
  /** Simulates the one-hour prompt cache, with its higher price for writes. */
  readonly hourCache?: boolean;
  readonly cacheReadPrice?: number;
}

export interface Outcome {
  calls: number;
  cost: number;
  /** The input tokens of all calls. */
  processed: number;
  compactions: number;
  autoCompactions: number;
}

interface Assumptions {
  readonly calibration: Calibration;
  readonly hourCache: boolean;
  readonly cacheReadPrice: number;
}

/** Replays one conversation, compacting it above `trigger`, and adds the result to `outcome`. */
function replayTrace(trace: Trace, trigger: number, assumed: Assumptions, outcome: Outcome): void {
  const { steps, firstStep, calls, firstCacheRead } = trace.conversation;
  const { calibration, hourCache, cacheReadPrice } = assumed;
  const { startup, summary, keptFraction, compactionOutput, stillCached } = calibration;
  const { size, growth, opening, output } = steps;
  const resent = hourCache ? steps.hourResent : steps.resent;
  const freshPrice = hourCache ? steps.hourFreshPrice : steps.freshPrice;
  const sizeAfterCompaction = startup + summary + trace.offset;
  const outputPrice = PRICES.output;
  let context = 0;
  let cost = 0;
  let processed = 0;
  for (let step = firstStep; step < firstStep + calls; step++) {
    const grown = growth[step] ?? 0;
    const added = Math.max(grown, 0);
    // A recorded drop may be larger than the replayed context, which never falls below its start-up size.
    context = Math.max(context + grown, Math.min(startup, size[step] ?? 0));
    // The input that is not read from the cache.
    let fresh = added + (context - added) * (resent[step] ?? 0);
    if (step === firstStep) fresh = Math.max(context - firstCacheRead, 0);

    const isManual = opening[step] === Opening.Manual;
    if (context > trigger || isManual) {
      cost += context * cacheReadPrice + compactionOutput * outputPrice;
      context = Math.min(Math.max(sizeAfterCompaction + keptFraction * context, 0), context);
      fresh = Math.max(context - stillCached, 0);
      outcome.compactions++;
      if (!isManual) outcome.autoCompactions++;
    }
    cost += fresh * (freshPrice[step] ?? 0) + (context - fresh) * cacheReadPrice;
    cost += (output[step] ?? 0) * outputPrice;
    processed += context;
  }
  outcome.calls += calls;
  outcome.cost += cost;
  outcome.processed += processed;
}

export function replay(model: ReplayModel, scenario: Scenario = {}): Outcome {
  const { calibration = model.calibration, hourCache = false, cacheReadPrice = PRICES.cacheRead } = scenario;
  const assumed = { calibration, hourCache, cacheReadPrice };
  const outcome = { calls: 0, cost: 0, processed: 0, compactions: 0, autoCompactions: 0 };
  for (const trace of model.traces) replayTrace(trace, scenario.triggerOf?.(trace) ?? trace.trigger, assumed, outcome);
  return outcome;
}
