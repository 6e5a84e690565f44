// Adds up the recorded usage into groups of calls, from which every table of the bill is made.

import { DAY_MS } from "../../base/clock.ts";
import { contextOf, EventKind, noUsage, type Usage } from "../../harness/transcript-events.ts";
import { type Context, type Events, type History, NO_EVENT } from "../model/history.ts";
import type { Rates } from "../model/listed-prices.ts";
import { type CallPrices, type Price, ratesAt, relativeCostOf, tokensCost } from "../model/prices.ts";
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
  readonly calls: number;
  readonly peakContext: number;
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

function usageWith(countOf: (kind: keyof Usage) => number): Required<Usage> {
  const usage = noUsage();
  for (const kind of Object.keys(usage) as (keyof Usage)[]) usage[kind] = countOf(kind);
  return usage;
}

/** The stretch of time around `timeMs` in which no day begins, locally or in UTC, and which `splitMs` does not cut. */
function stretchAround(timeMs: number, splitMs: number | undefined): [fromMs: number, toMs: number] {
  const utcStart = Math.floor(timeMs / DAY_MS) * DAY_MS;
  const local = [0, 24].map((hour) => new Date(timeMs).setHours(hour, 0, 0, 0));
  const edges = [utcStart, utcStart + DAY_MS, ...local, splitMs ?? utcStart];
  return [Math.max(...edges.filter((edge) => edge <= timeMs)), Math.min(...edges.filter((edge) => edge > timeMs))];
}

/** The first call of each group. */
function groupStarts({ events, eventCount }: History, prices: CallPrices, splitMs: number | undefined): number[] {
  const { counts, context, model, kind, timeMs, size } = events;
  const starts: number[] = [];
  let first = NO_EVENT;
  let groupRates: Rates | undefined;
  let stretch = [0, 0] as [fromMs: number, toMs: number];
  for (let call = NO_EVENT + 1; call < eventCount; call++) {
    if (!counts[call]) continue;
    const time = timeMs[call] ?? 0;
    const rates = ratesAt(prices[call] as Price, size[call] ?? 0);
    const isInStretch = time >= stretch[0] && time < stretch[1];
    const isAlike = context[call] === context[first] && model[call] === model[first] && kind[call] === kind[first];
    if (isInStretch && isAlike && rates === groupRates) continue;
    if (!isInStretch) stretch = stretchAround(time, splitMs);
    starts.push(call);
    first = call;
    groupRates = rates;
  }
  return starts;
}

/** The sum of a column over the counted calls among the events from `first` up to `end`. */
function sumCalls(column: Float64Array, counts: Uint8Array, first: number, end: number): number {
  let sum = 0;
  for (let call = first; call < end; call++) sum += (column[call] ?? 0) * (counts[call] ?? 0);
  return sum;
}

/** Counts those calls in the bands of the histogram. */
function countInBands(
  { counts, size }: Events,
  first: number,
  end: number,
  bands: number[],
): Pick<CallGroup, "calls" | "peakContext"> {
  let calls = 0;
  let peakContext = 0;
  for (let call = first; call < end; call++) {
    if (!counts[call]) continue;
    const band = Math.min(Math.floor((size[call] ?? 0) / BAND_TOKENS), BANDS - 1);
    bands[band] = (bands[band] ?? 0) + 1;
    peakContext = Math.max(peakContext, size[call] ?? 0);
    calls++;
  }
  return { calls, peakContext };
}

/** Groups the calls that the audit covers, and counts them in the bands of the histogram. */
export function groupCalls(
  harness: string,
  history: History,
  prices: CallPrices,
  splitMs: number | undefined,
): { groups: CallGroup[]; bands: number[] } {
  const { events, eventCount, contexts, models } = history;
  const bands = new Array<number>(BANDS).fill(0);
  const groups = groupStarts(history, prices, splitMs).map((first, at, starts): CallGroup => {
    const end = starts[at + 1] ?? eventCount;
    const price = prices[first] as Price;
    return {
      harness,
      context: contexts[events.context[first] ?? 0] as Context,
      model: models[events.model[first] ?? 0]?.name ?? "",
      kind: events.kind[first] ?? EventKind.Nothing,
      rates: ratesAt(price, events.size[first] ?? 0),
      isPriced: price.isKnown,
      timeMs: events.timeMs[first] ?? 0,
      usage: usageWith((kind) => sumCalls(events[kind], events.counts, first, end)),
      ...countInBands(events, first, end, bands),
    };
  });
  return { groups, bands };
}

/** A group's cost at its rates, which are assumed if it is not priced. */
export function costAtRates({ usage, rates }: CallGroup): number {
  return tokensCost(rates, usage) + usage.webSearches * rates.webSearch;
}

/** Sums dollars over the groups that have a price. Null if there are groups and none has. */
export function usdOf(groups: readonly CallGroup[], costOf = costAtRates): number | null {
  const priced = groups.filter(({ isPriced }) => isPriced);
  return priced.length === 0 && groups.length > 0 ? null : sumOf(priced, costOf);
}

export function totalsOf(groups: readonly CallGroup[]): Totals {
  const usage = usageWith((kind) => sumOf(groups, (group) => group.usage[kind]));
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
