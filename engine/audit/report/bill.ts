import { groupBy } from "../../base/group.ts";
// Adds up the recorded usage: in total, by project, by model and by day.
import { contextOf, EventKind, noUsage, type Usage } from "../../harness/transcript-events.ts";
import { type Conversation, startingContexts } from "../model/conversations.ts";
import { type History, NO_EVENT, usageAt } from "../model/history.ts";
import { costOf } from "../model/prices.ts";
import { sizesAfter } from "../model/replay-model.ts";
import { median, ratio, sumOf } from "../model/statistics.ts";
import { DAY_MS } from "./figures.ts";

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
  /** The total price, where one token of uncached input costs 1. */
  readonly cost: number;
}

export interface Day {
  /** The UTC date, such as 2026-12-01. */
  readonly date: string;
  readonly calls: number;
  readonly processed: number;
  readonly avgContext: number;
  readonly peakContext: number;
}

export interface LongestSession {
  readonly project: string;
  readonly date: string;
  readonly calls: number;
  /** The context size at each call. In a long session, each value is the largest of a few consecutive calls. */
  readonly contexts: readonly number[];
}

export interface Bill extends Totals {
  readonly sessions: number;
  readonly avgContext: number;
  readonly cacheShare: number;
  readonly compactions: number;
  readonly medianPreCompaction: number;
  readonly medianPostCompaction: number;
  readonly medianSessionStart: number;
  /** `subagents` and `compactionCalls` are already included in the bill's own totals. */
  readonly subagents: Totals;
  readonly compactionCalls: Totals;
  readonly projects: readonly ({ readonly project: string } & Totals)[];
  readonly models: readonly ({ readonly model: string } & Totals)[];
  readonly histogram: readonly { readonly band: string; readonly calls: number }[];
  readonly timeline: readonly Day[];
}

/** Consecutive calls that every table of the bill puts in the same row. A conversation has only a few such groups. */
interface CallGroup {
  /** Indexes into the history's contexts and models. */
  readonly context: number;
  readonly model: number;
  readonly kind: EventKind;
  /** The number of days since 1 January 1970, in UTC. */
  readonly day: number;
  readonly usage: Usage;
  calls: number;
  peakContext: number;
}

// The histogram counts calls in bands by the size of their context. The last band has no upper end.
const BAND_TOKENS = 50_000;
const BANDS = 8;
const MAX_SESSION_POINTS = 600;

function addUsage(sum: Usage, usage: Usage): void {
  sum.input += usage.input;
  sum.cacheWrite += usage.cacheWrite;
  sum.cacheWrite1h += usage.cacheWrite1h;
  sum.cacheRead += usage.cacheRead;
  sum.output += usage.output;
}

/** Adds up the calls that the audit covers, into groups and into the bands of the histogram. */
function sumCalls({ events, eventCount }: History): { groups: CallGroup[]; bands: number[] } {
  const groups: CallGroup[] = [];
  const bands = new Array<number>(BANDS).fill(0);
  let group: CallGroup | undefined;
  for (let call = NO_EVENT + 1; call < eventCount; call++) {
    if (!events.counts[call]) continue;
    const context = events.context[call] ?? 0;
    const model = events.model[call] ?? 0;
    const kind = events.kind[call] ?? EventKind.Nothing;
    const day = Math.floor((events.timeMs[call] ?? 0) / DAY_MS);
    if (group?.context !== context || group.model !== model || group.kind !== kind || group.day !== day) {
      group = { context, model, kind, day, usage: noUsage(), calls: 0, peakContext: 0 };
      groups.push(group);
    }
    const size = events.size[call] ?? 0;
    addUsage(group.usage, usageAt(events, call));
    group.calls++;
    group.peakContext = Math.max(group.peakContext, size);
    const band = Math.min(Math.floor(size / BAND_TOKENS), BANDS - 1);
    bands[band] = (bands[band] ?? 0) + 1;
  }
  return { groups, bands };
}

function totalsOf(groups: readonly CallGroup[]): Totals {
  const usage = noUsage();
  for (const group of groups) addUsage(usage, group.usage);
  const { cacheRead, cacheWrite, cacheWrite1h, input, output } = usage;
  const [calls, processed, cost] = [sumOf(groups, (group) => group.calls), contextOf(usage), costOf(usage)];
  return { calls, processed, cacheRead, cacheWrite, cacheWrite1h, uncachedInput: input, output, cost };
}

function totalsBy(groups: readonly CallGroup[], keyOf: (group: CallGroup) => string): [string, Totals][] {
  return [...groupBy(groups, keyOf)]
    .map(([key, ofKey]): [string, Totals] => [key, totalsOf(ofKey)])
    .sort((a, b) => b[1].cost - a[1].cost);
}

function bandName(band: number): string {
  const [from, to] = [band, band + 1].map((edge) => (edge * BAND_TOKENS) / 1000);
  return band < BANDS - 1 ? `${from}-${to}k` : `${from}k+`;
}

const dateOf = (timeMs: number): string => new Date(timeMs).toISOString().replace(/T.*/, "");

/** The days with calls, in order. */
function timelineOf(groups: readonly CallGroup[]): Day[] {
  return [...groupBy(groups, ({ day }) => day)]
    .sort((a, b) => a[0] - b[0])
    .map(([day, ofDay]) => {
      const { calls, processed } = totalsOf(ofDay);
      const peakContext = ofDay.reduce((peak, group) => Math.max(peak, group.peakContext), 0);
      return { date: dateOf(day * DAY_MS), calls, processed, avgContext: Math.round(processed / calls), peakContext };
    });
}

export function longestSessionOf(conversations: readonly Conversation[]): LongestSession | null {
  const [longest] = conversations.toSorted((a, b) => b.calls - a.calls);
  if (!longest) return null;
  const { context, steps, firstStep, calls, startMs } = longest;
  const stride = Math.ceil(calls / MAX_SESSION_POINTS);
  const contexts: number[] = [];
  for (let call = 0; call < calls; call++) {
    const point = Math.floor(call / stride);
    contexts[point] = Math.max(contexts[point] ?? 0, steps.size[firstStep + call] ?? 0);
  }
  return { project: context.project, date: dateOf(startMs), calls, contexts };
}

export function billOf(history: History, conversations: readonly Conversation[]): Bill {
  const { compactions, contexts, models } = history;
  const { groups, bands } = sumCalls(history);
  const totals = totalsOf(groups);
  const middle = (values: readonly number[]): number => Math.round(median(values) ?? 0);
  return {
    sessions: conversations.filter(({ context }) => !context.isSubagent).length,
    ...totals,
    avgContext: Math.round(ratio(totals.processed, totals.calls)),
    cacheShare: ratio(totals.cacheRead, totals.processed),
    compactions: compactions.length,
    medianPreCompaction: middle(compactions.map(({ preTokens }) => preTokens)),
    medianPostCompaction: middle(sizesAfter(compactions)),
    medianSessionStart: middle(startingContexts(conversations)),
    subagents: totalsOf(groups.filter((group) => contexts[group.context]?.isSubagent && group.kind >= EventKind.Tally)),
    compactionCalls: totalsOf(groups.filter(({ kind }) => kind === EventKind.CompactionCall)),
    projects: totalsBy(groups, ({ context }) => contexts[context]?.project ?? "").map(([project, part]) => ({
      project,
      ...part,
    })),
    models: totalsBy(groups, ({ model }) => models[model]?.name ?? "").map(([model, part]) => ({ model, ...part })),
    histogram: bands.map((count, band) => ({ band: bandName(band), calls: count })),
    timeline: timelineOf(groups),
  };
}
