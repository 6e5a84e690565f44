// The recorded usage: in total, by project, by model and by size of context.
import { groupBy } from "../../base/group.ts";
import { EventKind, type Usage } from "../../harness/transcript-events.ts";
import { type Conversation, startingContexts } from "../model/conversations.ts";
import type { Rates } from "../model/listed-prices.ts";
import { sizesAfter } from "../model/replay-model.ts";
import { median, ratio, sumOf } from "../model/statistics.ts";
import type { Analysis } from "./analysis.ts";
import { BAND_TOKENS, BANDS, byPrice, type CallGroup, type Totals, totalsOf, usdOf } from "./call-groups.ts";
import { utcDate } from "./figures.ts";
import { modelsOf } from "./periods.ts";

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

/** What is billed: how much of it a usage has, and its rate. */
const KINDS = {
  cacheRead: [(usage) => usage.cacheRead, "cacheRead"],
  cacheWrite5m: [(usage) => usage.cacheWrite - usage.cacheWrite1h, "cacheWrite"],
  cacheWrite1h: [(usage) => usage.cacheWrite1h, "cacheWrite1h"],
  uncachedInput: [(usage) => usage.input, "input"],
  output: [(usage) => usage.output, "output"],
  webSearches: [(usage) => usage.webSearches ?? 0, "webSearch"],
} satisfies Record<string, [countOf: (usage: Usage) => number, rate: keyof Rates]>;
export type BilledKind = keyof typeof KINDS;

export interface Bill extends Totals {
  readonly sessions: number;
  readonly avgContext: number;
  readonly cacheShare: number;
  readonly compactions: number;
  readonly medianPreCompaction: number;
  readonly medianPostCompaction: number;
  readonly medianSessionStart: number;
  /** The tokens of each kind, and the web searches. Their dollars add up to the bill. */
  readonly kinds: readonly { readonly kind: BilledKind; readonly count: number; readonly usd: number | null }[];
  /** `subagents` and `compactionCalls` are already included in the bill's own totals. */
  readonly subagents: Totals;
  readonly compactionCalls: Totals;
  readonly projects: readonly ({ readonly project: string } & Totals)[];
  readonly models: readonly ({ readonly model: string } & Totals)[];
  readonly histogram: readonly { readonly band: string; readonly calls: number }[];
  readonly timeline: readonly Day[];
}

const MAX_SESSION_POINTS = 600;

function kindsOf(groups: readonly CallGroup[]): Bill["kinds"] {
  return Object.entries(KINDS).flatMap(([kind, [countOf, rate]]) => {
    const using = groups.filter(({ usage }) => countOf(usage) > 0);
    const usd = usdOf(using, ({ usage, rates }) => countOf(usage) * rates[rate]);
    return using.length > 0
      ? { kind: kind as BilledKind, count: sumOf(using, ({ usage }) => countOf(usage)), usd }
      : [];
  });
}

function bandName(band: number): string {
  const [from, to] = [band, band + 1].map((edge) => (edge * BAND_TOKENS) / 1000);
  return band < BANDS - 1 ? `${from}-${to}k` : `${from}k+`;
}

/** The days with calls, in order. */
function timelineOf(groups: readonly CallGroup[]): Day[] {
  return [...groupBy(groups, ({ timeMs }) => utcDate(timeMs))]
    .sort(([a], [b]) => Date.parse(a) - Date.parse(b))
    .map(([date, ofDay]) => {
      const { calls, processed } = totalsOf(ofDay);
      const peakContext = ofDay.reduce((peak, group) => Math.max(peak, group.peakContext), 0);
      return { date, calls, processed, avgContext: Math.round(processed / calls), peakContext };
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
  return { project: context.project, date: utcDate(startMs), calls, contexts };
}

export function billOf(parts: readonly Analysis[]): Bill {
  const groups = parts.flatMap((part) => part.groups);
  const conversations = parts.flatMap((part) => part.conversations);
  const compactions = parts.flatMap(({ history }) => history.compactions);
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
    kinds: kindsOf(groups),
    subagents: totalsOf(groups.filter(({ context, kind }) => context.isSubagent && kind !== EventKind.CompactionCall)),
    compactionCalls: totalsOf(groups.filter(({ kind }) => kind === EventKind.CompactionCall)),
    projects: [...groupBy(groups, ({ context }) => context.project)]
      .map(([project, own]) => ({ project, ...totalsOf(own) }))
      .sort(byPrice),
    models: modelsOf(groups),
    histogram: Array.from({ length: BANDS }, (_, band) => ({
      band: bandName(band),
      calls: sumOf(parts, ({ bands }) => bands[band] ?? 0),
    })),
    timeline: timelineOf(groups),
  };
}
