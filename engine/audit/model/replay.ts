// Runs conversations again with their recorded growth, output and cache expiries, but compacting by other rules.
import { freshPriceOf, Opening } from "./conversations.ts";
import { type Price, ratesAt } from "./prices.ts";
import type { Calibration, ReplayModel, Trace } from "./replay-model.ts";

/** How a replay differs from today's settings. */
export interface Scenario {
  readonly calibration?: Calibration;
  /** Simulates the one-hour prompt cache, with its higher price for writes. */
  readonly hourCache?: boolean;
  /** Multiplies the price of a cache read. */
  readonly cacheReadFactor?: number;
}

export interface Outcome {
  calls: number;
  /** In US dollars, with an assumed price for a model that has none. */
  cost: number;
  /** The input tokens of all calls. */
  processed: number;
  compactions: number;
  autoCompactions: number;
}

interface Assumptions {
  readonly calibration: Calibration;
  readonly hourCache: boolean;
  readonly cacheReadFactor: number;
}

/** Replays one conversation, compacting it above `trigger`. */
function replayTrace(trace: Trace, trigger: number, assumed: Assumptions): Outcome {
  const { steps, firstStep, calls, firstCacheRead } = trace.conversation;
  const { calibration, hourCache, cacheReadFactor } = assumed;
  const { startup, summary, keptFraction, compactionOutput, stillCached } = calibration;
  const { size, growth, opening, output } = steps;
  const resent = hourCache ? steps.hourResent : steps.resent;
  const sizeAfterCompaction = startup + summary + trace.offset;
  let context = 0;
  let cost = 0;
  let processed = 0;
  let compactions = 0;
  let autoCompactions = 0;
  for (let step = firstStep; step < firstStep + calls; step++) {
    const grown = growth[step] ?? 0;
    const added = Math.max(grown, 0);
    // A recorded drop may be larger than the replayed context, which never falls below its start-up size.
    context = Math.max(context + grown, Math.min(startup, size[step] ?? 0));
    // The input that is not read from the cache.
    let fresh = added + (context - added) * (resent[step] ?? 0);
    if (step === firstStep) fresh = Math.max(context - firstCacheRead, 0);

    // A long context may have higher rates, so they are looked up for the replayed size.
    const price = steps.price[step] as Price;
    let rates = ratesAt(price, context);
    const isManual = opening[step] === Opening.Manual;
    if (context > trigger || isManual) {
      cost += context * rates.cacheRead * cacheReadFactor + compactionOutput * rates.output;
      context = Math.min(Math.max(sizeAfterCompaction + keptFraction * context, 0), context);
      fresh = Math.max(context - stillCached, 0);
      rates = ratesAt(price, context);
      compactions++;
      if (!isManual) autoCompactions++;
    }
    cost += fresh * freshPriceOf(steps, step, rates, hourCache) + (context - fresh) * rates.cacheRead * cacheReadFactor;
    cost += (output[step] ?? 0) * rates.output;
    processed += context;
  }
  return { calls, cost, processed, compactions, autoCompactions };
}

/** Replays every conversation, each compacting above its trigger. The default is its trigger today. */
export type Replay = (triggerOf?: (trace: Trace) => number) => Outcome;

/** Most conversations are too short for most windows, so each one's last replay is used again where it still holds. */
export function replayerOf(model: ReplayModel, scenario: Scenario = {}): Replay {
  const { calibration = model.calibration, hourCache = false, cacheReadFactor = 1 } = scenario;
  const assumed = { calibration, hourCache, cacheReadFactor };
  const latest: { trigger: number; outcome: Outcome }[] = [];
  return (triggerOf = ({ trigger }) => trigger) => {
    const sum = { calls: 0, cost: 0, processed: 0, compactions: 0, autoCompactions: 0 };
    for (const [at, trace] of model.traces.entries()) {
      const trigger = triggerOf(trace);
      let last = latest[at];
      if (!last || trigger < last.trigger || (trigger > last.trigger && last.outcome.autoCompactions > 0)) {
        last = { trigger, outcome: replayTrace(trace, trigger, assumed) };
        latest[at] = last;
      }
      sum.calls += last.outcome.calls;
      sum.cost += last.outcome.cost;
      sum.processed += last.outcome.processed;
      sum.compactions += last.outcome.compactions;
      sum.autoCompactions += last.outcome.autoCompactions;
    }
    return sum;
  };
}
