// A harness may make calls that its transcript leaves out, such as those for a title. Its own running total has them.
import { groupBy } from "../../base/group.ts";
import { EventKind } from "../../harness/transcript-events.ts";
import { type Context, type History, NO_EVENT } from "../model/history.ts";
import { ownRatesOf } from "../model/price-list.ts";
import { sumOf } from "../model/statistics.ts";
import type { Analysis } from "./analysis.ts";
import { costAtRates } from "./call-groups.ts";

function endsInPeriod({ events }: History, context: Context): boolean {
  let event = context.lastEvent;
  while (event !== NO_EVENT && (events.kind[event] ?? 0) < EventKind.Tally) event = events.previous[event] ?? NO_EVENT;
  return events.counts[event] === 1;
}

/**
 * The dollars by which the harness's own totals exceed the recorded calls. It leaves out a session whose total cannot be
 * compared: a fork, which inherits its parent's, one that the period cuts, and one with a model that has no list price.
 */
export function unrecordedUsd({ history, conversations, groups, router }: Analysis): number {
  const bySession = groupBy(groups, ({ context }) => context.sessionId);
  return sumOf(conversations, ({ context, isFresh }) => {
    if (context.ownTotalUsd === 0 || !isFresh || !endsInPeriod(history, context)) return 0;
    const recorded = bySession.get(context.sessionId) ?? [];
    if (recorded.some(({ isPriced, model }) => !isPriced || ownRatesOf(router.config.prices, model))) return 0;
    return Math.max(context.ownTotalUsd - sumOf(recorded, costAtRates), 0);
  });
}
