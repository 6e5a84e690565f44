import { meanOf, sumOf } from "../../engine/audit/model/statistics.ts";

/** The usual ranking metrics, for one query or as a mean of several. Each is from 0 to 1. */
export interface Quality {
  readonly hitAt1: number;
  readonly hitAt5: number;
  readonly ndcgAt10: number;
  readonly mrr: number;
}

/** Only this many hits are judged. A right answer below them adds nothing to the MRR. */
export const RANKS_JUDGED = 30;

function gainAt(rank: number): number {
  return rank < 10 ? 1 / Math.log2(rank + 2) : 0;
}

/** Scores the hits of one query. `ranked` holds their ids, best first. */
export function qualityOf(ranked: readonly string[], relevant: ReadonlySet<string>): Quality {
  const ranks = ranked.slice(0, RANKS_JUDGED).flatMap((id, rank) => (relevant.has(id) ? rank : []));
  const first = ranks[0] ?? Number.POSITIVE_INFINITY;
  const ideal = sumOf([...relevant].keys(), gainAt);
  return {
    hitAt1: Number(first < 1),
    hitAt5: Number(first < 5),
    ndcgAt10: sumOf(ranks, gainAt) / ideal,
    mrr: 1 / (first + 1),
  };
}

export function meanQuality(all: readonly Quality[]): Quality {
  const mean = (measure: keyof Quality): number => meanOf(all, (one) => one[measure]);
  return { hitAt1: mean("hitAt1"), hitAt5: mean("hitAt5"), ndcgAt10: mean("ndcgAt10"), mrr: mean("mrr") };
}
