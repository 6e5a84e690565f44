// Adds up the recorded usage into groups of calls, from which every table of the bill is made.

import { DAY_MS } from "../../base/clock.ts";
import { contextOf, EventKind, noUsage, type Usage } from "../../harness/transcript-events.ts";
import { type Context, type History, NO_EVENT } from "../model/history.ts";
import type { Rates } from "../model/price-list.ts";
import { type CallPrices, freshInputCost, type Price, ratesAt, relativeCostOf } from "../model/prices.ts";
import { sumOf } from "../model/statistics.ts";

/** Consecutive calls that every table puts in the same row. A conversation has only a few such groups. */
export interface CallGroup {
  readonly harness: string;
  readonly context: Context;
  readonly model: string;
  readonly kind: EventKind;
  readonly rates: Rates;
  readonly isPriced: boolean;
  /** The time of its first call. */
  readonly timeMs: number;
  readonly usage: Required<Usage>;
  calls: number;
  peakContext: number;
}

/** The recorded usage of some calls. */
export interface Totals {
  readonly calls: number;
  /** All input: cache reads, cache writes and the uncached rest. */
  readonly processed: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  /** The part of `cacheWrite` that was kept for an hour. */
  readonly cacheWrite1h: number;
  readonly uncachedInput: number;
  readonly output: number;
  /** The total price, the same for every model, where one token of uncached input costs 1. */
  readonly cost: number;
  /** The list price of the calls that have one. Null if there are calls and none has. */
  readonly usd: number | null;
}

// The histogram counts calls in bands by the size of their context. The last band has no upper end.
export const BAND_TOKENS = 50_000;
export const BANDS = 8;

/** The stretch of time around `timeMs` in which no day begins, locally or in UTC, and which `splitMs` does not cut. */
function stretchAround(timeMs: number, splitMs: number | undefined): [fromMs: number, toMs: number] {
  const utcStart = Math.floor(timeMs / DAY_MS) * DAY_MS;
  const local = [0, 24].map((hour) => new Date(timeMs).setHours(hour, 0, 0, 0));
  const edges = [utcStart, utcStart + DAY_MS, ...local, splitMs ?? utcStart];
  return [Math.max(...edges.filter((edge) => edge <= timeMs)), Math.min(...edges.filter((edge) => edge > timeMs))];
}

/** Groups the calls that the audit covers, and counts them in the bands of the histogram. */
export function groupCalls(
  harness: string,
  { events, eventCount, contexts, models }: History,
  prices: CallPrices,
  splitMs: number | undefined,
): { groups: CallGroup[]; bands: number[] } {
  const groups: CallGroup[] = [];
  const bands = new Array<number>(BANDS).fill(0);
  let group: CallGroup | undefined;
  let [fromMs, toMs] = [0, 0];
  for (let call = NO_EVENT + 1; call < eventCount; call++) {
    if (!events.counts[call]) continue;
    const context = contexts[events.context[call] ?? 0] as Context;
    const model = models[events.model[call] ?? 0]?.name ?? "";
    const kind = events.kind[call] ?? EventKind.Nothing;
    const timeMs = events.timeMs[call] ?? 0;
    const size = events.size[call] ?? 0;
    const price = prices[call] as Price;
    const rates = ratesAt(price, size);
    if (timeMs < fromMs || timeMs >= toMs) {
      [fromMs, toMs] = stretchAround(timeMs, splitMs);
      group = undefined;
    }
    if (group?.context !== context || group.model !== model || group.kind !== kind || group.rates !== rates) {
      const isPriced = price.isKnown;
      group = { harness, context, model, kind, rates, isPriced, timeMs, usage: noUsage(), calls: 0, peakContext: 0 };
      groups.push(group);
    }
    const { usage } = group;
    usage.input += events.input[call] ?? 0;
    usage.cacheWrite += events.cacheWrite[call] ?? 0;
    usage.cacheWrite1h += events.cacheWrite1h[call] ?? 0;
    usage.cacheRead += events.cacheRead[call] ?? 0;
    usage.output += events.output[call] ?? 0;
    usage.webSearches += events.webSearches[call] ?? 0;
    group.calls++;
    group.peakContext = Math.max(group.peakContext, size);
    const band = Math.min(Math.floor(size / BAND_TOKENS), BANDS - 1);
    bands[band] = (bands[band] ?? 0) + 1;
  }
  return { groups, bands };
}

/** A group's cost at its rates, which are assumed if it is not priced. */
export function costAtRates({ usage, rates }: CallGroup): number {
  const { input, cacheWrite, cacheWrite1h, cacheRead, output, webSearches = 0 } = usage;
  const fresh = freshInputCost(rates, input, cacheWrite, cacheWrite1h);
  return fresh + cacheRead * rates.cacheRead + output * rates.output + webSearches * rates.webSearch;
}

/** Sums dollars over the groups that have a price. Null if there are groups and none has. */
export function usdOf(groups: readonly CallGroup[], costOf = costAtRates): number | null {
  const priced = groups.filter(({ isPriced }) => isPriced);
  return priced.length === 0 && groups.length > 0 ? null : sumOf(priced, costOf);
}

export function totalsOf(groups: readonly CallGroup[]): Totals {
  const usage = noUsage();
  for (const kind of Object.keys(usage) as (keyof Usage)[]) usage[kind] = sumOf(groups, (group) => group.usage[kind]);
  const { cacheRead, cacheWrite, cacheWrite1h, input, output } = usage;
  const [calls, processed, cost] = [sumOf(groups, (group) => group.calls), contextOf(usage), relativeCostOf(usage)];
  return {
    calls,
    processed,
    cacheRead,
    cacheWrite,
    cacheWrite1h,
    uncachedInput: input,
    output,
    cost,
    usd: usdOf(groups),
  };
}

/** Sorts the dearest first, and what has no price last. */
export function byPrice(a: Totals, b: Totals): number {
  return (b.usd ?? -1) - (a.usd ?? -1) || b.cost - a.cost;
}
