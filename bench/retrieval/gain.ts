import { meanOf, sumOf } from "../../engine/audit/model/statistics.ts";
import { meanQuality, type Quality } from "./metrics.ts";

/** For each set, the quality of each of its queries. */
export type Outcomes = readonly (readonly Quality[])[];

/** Two ways of ranking, on the same queries. */
export interface Comparison {
  readonly before: Quality;
  readonly after: Quality;
  /** In MRR. */
  readonly gain: number;
  /** Twice the gain's standard error: what chance alone could give. */
  readonly margin: number;
  readonly isBetter: boolean;
  readonly isWorse: boolean;
}

/** A smaller difference is not worth a setting, however sure. */
const MIN_GAIN = 0.01;

/** Every set counts the same, however many queries it has. */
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
