import { percentText } from "../../engine/audit/report/figures.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import type { Settings } from "../../engine/config/load.ts";
import { INSTALL } from "../../engine/search/embedding/model.ts";
import { type Comparison, compare } from "./gain.ts";
import { type Stage, stageName } from "./stages.ts";
import type { Tuning } from "./tuning.ts";

/** A setting to change or a command to run, with the figures that justify it in `why`. */
export type Recommendation = { readonly why: string } & (
  | { readonly settings: JsonObject }
  | { readonly command: string }
);

/** Embeddings are recommended if lexical search has a lower Hit@5 than this. */
const GOOD_HIT_AT_5 = 0.9;

export function changeText({ before, after }: Comparison): string {
  const measures = { "Hit@1": "hitAt1", "Hit@5": "hitAt5", MRR: "mrr" } as const;
  return Object.entries(measures)
    .map(([name, key]) => `${name} ${percentText(before[key])} to ${percentText(after[key])}`)
    .join(", ");
}

/**
 * Turns the measurements into recommendations. A difference between two rankings counts only if it is statistically
 * significant.
 */
export function advise(
  stages: readonly Stage[],
  tuning: Tuning | undefined,
  { embeddings }: Settings,
): Recommendation[] {
  const stage = (...which: Parameters<typeof stageName>): Stage | undefined =>
    stages.find(({ name }) => name === stageName(...which));
  const harm = (without: Stage | undefined, added: Stage | undefined): string | undefined => {
    const isSameSets = without && added && without.sets.length === added.sets.length;
    const comparison = isSameSets ? compare(without.outcomes, added.outcomes) : undefined;
    return comparison?.isWorse ? changeText(comparison) : undefined;
  };
  const [lexical, hybrid] = [stage(false, "none"), stage(true, "none")];
  const advice: Recommendation[] = [];
  if (tuning?.isBetter) {
    const why = `On ${tuning.judgedOn} queries that they were not tuned on, these weights take ${changeText(tuning)}.`;
    advice.push({ why, settings: tuning.settings });
  }
  if (embeddings.provider === "none" && lexical && lexical.mean.hitAt5 < GOOD_HIT_AT_5) {
    const missed = `By words alone, ${percentText(1 - lexical.mean.hitAt5)} of the queries have no right answer in the top five.`;
    advice.push({ why: `${missed} Embeddings find other wording; measure again to see how much.`, command: INSTALL });
  }
  const byEmbeddings = tuning?.isBetter ? undefined : harm(lexical, hybrid);
  if (byEmbeddings)
    advice.push({ why: `Embeddings take ${byEmbeddings}.`, settings: { embeddings: { provider: "none" } } });
  const byLearning = harm(hybrid ?? lexical, stage(!!hybrid, "learning"));
  if (byLearning) advice.push({ why: `Learning takes ${byLearning}.`, settings: { learn: false } });
  return advice;
}
