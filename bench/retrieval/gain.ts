import { meanOf, sumOf } from "../../engine/audit/model/statistics.ts";
import { meanQuality, type Quality } from "./metrics.ts";

/** For each set, the quality of each of its queries. */
export type Outcomes = readonly (readonly Quality[])[];

/** A comparison of two rankings on the same queries. */
export interface Comparison {
  readonly before: Quality;
  readonly after: Quality;
  /** The mean reciprocal rank (MRR) of `after`, minus that of `before`. */
  readonly gain: number;
  /** Twice the standard error of `gain`. A smaller gain could be chance. */
  readonly margin: number;
  readonly isBetter: boolean;
  readonly isWorse: boolean;
}

/** A smaller change in MRR is not worth changing a setting for, even if it is statistically significant. */
const MIN_GAIN = 0.01;

/** Averages within each set and then across the sets, so that a large set does not outweigh a small one. */
export function meanOfSets(outcomes: Outcomes): Quality {
  return meanQuality(outcomes.filter(({ length }) => length > 0).map(meanQuality));
}

function varianceOfMean(values: readonly number[]): number {
  const mean = meanOf(values, Number);
  return meanOf(values, (value) => (value - mean) ** 2) / Math.max(values.length - 1, 1);
}

export function compare(earlier: Outcomes, later: Outcomes): Comparison {
  const [before, after] = [meanOfSets(earlier), meanOfSets(later)];
  const differences = later
    .map((set, at) => set.map(({ mrr }, query) => mrr - (earlier[at]?.[query]?.mrr ?? 0)))
    .filter(({ length }) => length > 0);
  const margin = (2 * Math.sqrt(sumOf(differences, varianceOfMean))) / differences.length;
  const gain = after.mrr - before.mrr;
  const bar = Math.max(margin, MIN_GAIN);
  return { before, after, gain, margin, isBetter: gain > bar && after.hitAt5 >= before.hitAt5, isWorse: -gain > bar };
}
