import { ALL_HARNESSES, AUDITED_HARNESSES } from "../formats.ts";
import { type Attribution, attribute } from "../model/attribution.ts";
import { type StartHook, startHooksOf } from "../model/history.ts";
import { NEWER_PRICES_DATE } from "../model/newer-prices.ts";
import { ownRatesOf } from "../model/price-list.ts";
import { pricedBlocksOf } from "../model/savings.ts";
import { ratio, sumOf } from "../model/statistics.ts";
import { suggest } from "./advice.ts";
import { type Analysis, type AnalysisRequest, analyse, type Coverage } from "./analysis.ts";
import { type Bill, billOf, type LongestSession, longestSessionOf } from "./bill.ts";
import { byPrice, type CallGroup, type Totals, totalsOf } from "./call-groups.ts";
import { type Comparison, comparisonOf, type PeriodKind, type PeriodRow, periodsOf } from "./periods.ts";
import { type Shares, sharesOf } from "./shares.ts";
import { MIN_CALLS, MIN_SAVING, type Suggestion } from "./suggestion.ts";
import { unrecordedUsd } from "./unrecorded.ts";
import { abridged, sweepWindows, type WindowReport } from "./window.ts";

/** `harness` may be `ALL_HARNESSES`. */
export interface AuditRequest extends AnalysisRequest {
  readonly by?: PeriodKind;
}

/** Its `saving` is a fraction of the whole report's cost, and `usd` is that fraction of the bill. */
export interface Advice extends Suggestion {
  readonly harness: string;
  readonly usd: number | null;
}

export interface Prices {
  /** The dates of the library's list, and of our table of newer models. */
  readonly date: string;
  readonly newerModelsDate: string;
  /** The models that have the person's own prices, and those that have none. */
  readonly own: readonly string[];
  readonly unpriced: readonly string[];
}

/** The audit, as `--json` prints it. */
export interface AuditReport extends Coverage, Bill, Shares {
  /** At least this much went on calls that the transcripts leave out. It is not part of `usd`. */
  readonly usdUnrecorded: number;
  readonly prices: Prices;
  /** Those that have calls. */
  readonly harnesses: readonly ({ readonly harness: string; readonly window: WindowReport | null } & Totals)[];
  readonly by: PeriodKind;
  readonly periods: readonly PeriodRow[];
  /** The periods by day, whatever `by` is. */
  readonly days: readonly PeriodRow[];
  readonly comparison: Comparison | null;
  readonly hooks: readonly StartHook[];
  /** Null for all harnesses together. Each then has its own in `harnesses`. */
  readonly window: WindowReport | null;
  readonly advice: readonly Advice[];
  readonly longestSession: LongestSession | null;
}

const MAX_ADVICE = 6;

interface Part extends Analysis {
  readonly totals: Totals;
  readonly attribution: Attribution;
  readonly window: WindowReport | null;
  readonly suggestions: readonly Suggestion[];
}

function partOf(analysis: Analysis): Part {
  const { history, prices, model, groups, cost } = analysis;
  const attribution = attribute(history, prices);
  const window = model ? sweepWindows(model) : null;
  const totals = totalsOf(groups);
  const { calls, processed } = totals;
  const canAdvise = model && window && calls >= MIN_CALLS;
  const suggestions = canAdvise
    ? suggest({ model, window, attribution, blocksOf: pricedBlocksOf(model), processed, cost })
    : [];
  return { ...analysis, totals, attribution, window: window && abridged(window), suggestions };
}

/** The few changes that would save most. */
function adviceOf(parts: readonly Part[]): Advice[] {
  const wholeCost = sumOf(parts, ({ cost }) => cost);
  return parts
    .flatMap(({ coverage: { harness }, suggestions, totals: { usd }, cost }) =>
      suggestions
        .filter(({ saving }) => saving >= MIN_SAVING)
        .map(({ saving, ...suggestion }) => ({
          ...suggestion,
          harness,
          saving: saving * ratio(cost, wholeCost),
          usd: usd === null ? null : saving * usd,
        })),
    )
    .sort((a, b) => b.saving - a.saving)
    .slice(0, MAX_ADVICE);
}

function pricesOf({ pricesDate, router }: Analysis, groups: readonly CallGroup[]): Prices {
  const namesOf = (some: readonly CallGroup[]): string[] => [...new Set(some.map(({ model }) => model))].sort();
  return {
    date: pricesDate,
    newerModelsDate: NEWER_PRICES_DATE,
    own: namesOf(groups).filter((model) => ownRatesOf(router.config.prices, model)),
    unpriced: namesOf(groups.filter(({ isPriced }) => !isPriced)),
  };
}

function coverageOf(harness: string, parts: readonly Part[]): Coverage {
  const total = (key: Exclude<keyof Coverage, "harness" | "warnings">): number =>
    sumOf(parts, ({ coverage }) => coverage[key]);
  return {
    harness,
    files: total("files"),
    bytes: total("bytes"),
    unparsedLines: total("unparsedLines"),
    unreadableFiles: total("unreadableFiles"),
    warnings: [...new Set(parts.flatMap(({ coverage }) => coverage.warnings))],
  };
}

export async function audit(request: AuditRequest): Promise<AuditReport> {
  const { by = "day", compareMs } = request;
  const isAll = request.harness === ALL_HARNESSES;
  const names = isAll ? AUDITED_HARNESSES : [request.harness];
  const parts: Part[] = [];
  for (const harness of names) {
    const onScanned = harness === names.at(-1) ? request.onScanned : undefined;
    parts.push(partOf(await analyse({ ...request, harness, onScanned })));
  }
  const [first] = parts as [Part];
  const groups = parts.flatMap((part) => part.groups);
  const bill = billOf(parts);
  const days = periodsOf(groups, "day");
  return {
    ...coverageOf(request.harness, parts),
    ...bill,
    usdUnrecorded: sumOf(parts, unrecordedUsd),
    prices: pricesOf(first, groups),
    harnesses: parts
      .map(({ coverage: { harness }, totals, window }) => ({ harness, ...totals, window }))
      .filter(({ calls }) => calls > 0)
      .sort(byPrice),
    by,
    periods: by === "day" ? days : periodsOf(groups, by),
    days,
    comparison: compareMs === undefined ? null : comparisonOf(groups, compareMs),
    ...sharesOf(
      parts.map(({ attribution }) => attribution),
      bill,
    ),
    hooks: parts.flatMap(({ history }) => startHooksOf(history)),
    window: isAll ? null : first.window,
    advice: adviceOf(parts),
    longestSession: longestSessionOf(parts.flatMap(({ conversations }) => conversations)),
  };
}
