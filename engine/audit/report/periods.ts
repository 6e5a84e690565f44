// The bill by day, week, month or session, and on each side of a date. All of it is in local time.
import { groupBy } from "../../base/group.ts";
import { ratio } from "../model/statistics.ts";
import { byPrice, type CallGroup, type Totals, totalsOf } from "./call-groups.ts";
import { localDate, localTime } from "./figures.ts";

export const PERIOD_KINDS = ["day", "week", "month", "session"] as const;
export type PeriodKind = (typeof PERIOD_KINDS)[number];

export interface PeriodRow extends Totals {
  /** A day's date, the date of a week's Monday, a month such as 2026-12, or a session's id. */
  readonly period: string;
  /** These three are for a session. `date` is the day of its first call. */
  readonly harness?: string;
  readonly project?: string;
  readonly date?: string;
  readonly models: readonly ({ readonly model: string } & Totals)[];
}

/** The calls on one side of a date. */
export interface Side extends Totals {
  /** The days that have calls. */
  readonly days: number;
  readonly sessions: number;
  readonly avgContext: number;
  readonly cacheShare: number;
  /** Null without calls that have a price. */
  readonly usdPerDay: number | null;
  readonly usdPerCall: number | null;
}

export interface Comparison {
  readonly date: string;
  readonly before: Side;
  readonly after: Side;
}

function mondayOf(timeMs: number): string {
  const day = new Date(timeMs);
  return localDate(day.setDate(day.getDate() - ((day.getDay() + 6) % 7)));
}

const PERIOD_OF: Record<PeriodKind, (group: CallGroup) => string> = {
  day: ({ timeMs }) => localDate(timeMs),
  week: ({ timeMs }) => mondayOf(timeMs),
  month: ({ timeMs }) => localDate(timeMs).slice(0, -3),
  session: ({ context }) => context.sessionId,
};

export function modelsOf(groups: readonly CallGroup[]): PeriodRow["models"] {
  return [...groupBy(groups, ({ model }) => model)].map(([model, own]) => ({ model, ...totalsOf(own) })).sort(byPrice);
}

/** The periods that have calls, oldest first. */
export function periodsOf(groups: readonly CallGroup[], kind: PeriodKind): PeriodRow[] {
  const inOrder = groups.toSorted((a, b) => a.timeMs - b.timeMs);
  return [...groupBy(inOrder, PERIOD_OF[kind])].map(([period, own]) => {
    const { harness, context, timeMs } = own[0] as CallGroup;
    const session = kind === "session" && { harness, project: context.project, date: localDate(timeMs) };
    return { period, ...session, ...totalsOf(own), models: modelsOf(own) };
  });
}

function sideOf(groups: readonly CallGroup[]): Side {
  const totals = totalsOf(groups);
  const days = new Set(groups.map(PERIOD_OF.day)).size;
  const pricedCalls = totalsOf(groups.filter(({ isPriced }) => isPriced)).calls;
  const usdPer = (count: number): number | null => (pricedCalls > 0 ? (totals.usd ?? 0) / count : null);
  return {
    ...totals,
    days,
    sessions: new Set(groups.map(PERIOD_OF.session)).size,
    avgContext: Math.round(ratio(totals.processed, totals.calls)),
    cacheShare: ratio(totals.cacheRead, totals.processed),
    usdPerDay: usdPer(days),
    usdPerCall: usdPer(pricedCalls),
  };
}

/** No group may have calls on both sides of `splitMs`. */
export function comparisonOf(groups: readonly CallGroup[], splitMs: number): Comparison {
  return {
    date: localTime(splitMs),
    before: sideOf(groups.filter(({ timeMs }) => timeMs < splitMs)),
    after: sideOf(groups.filter(({ timeMs }) => timeMs >= splitMs)),
  };
}
