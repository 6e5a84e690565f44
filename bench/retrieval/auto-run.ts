import { meanOf } from "../../engine/audit/model/statistics.ts";
import { bytesInMemory } from "../../engine/base/cache/checked-file.ts";
import type { JsonObject } from "../../engine/base/formats/json.ts";
import type { Capability } from "../../engine/capability/types.ts";
import type { Hit } from "../../engine/catalog/snapshot.ts";
import type { Ranking } from "../../engine/config/ranking.ts";
import { buildIndex } from "../../engine/search/index/builder.ts";
import { openIndex } from "../../engine/search/index/lexical-index.ts";
import { judgeHits } from "../../engine/session/auto-run.ts";
import type { RetrievalSet } from "./data.ts";

/**
 * How well one-step calls (`auto`) choose a tool from the ranking alone, before arguments are checked. Each rate is
 * from 0 to 1.
 */
export interface AutoRates {
  /** The share of queries for which it runs a tool. */
  readonly coverage: number;
  /** The share of those runs whose tool is a right answer. Null if it never runs. */
  readonly precision: number | null;
  /** The share of queries for which it runs a wrong tool when the right ones are removed from the hits. */
  readonly withoutAnswer: number;
}

/**
 * Labelled sets do not say which tools are read-only, so each set is measured twice: with no tool read-only, and with
 * all of them.
 */
export interface AutoPair {
  readonly unmarked: AutoRates;
  readonly readOnly: AutoRates;
}

export interface AutoReport {
  readonly sets: readonly (AutoPair & { readonly name: string })[];
  readonly mean: AutoPair;
}

function measureSet(set: RetrievalSet, ranking: Ranking): AutoPair {
  const index = openIndex(bytesInMemory(buildIndex(set.capabilities, ranking, set.serverAbout)));
  const rates = (annotations: JsonObject): AutoRates => {
    let [runs, right, withoutAnswer] = [0, 0, 0];
    for (const { query, relevant } of set.queries) {
      const hits = index.search(query, { limit: relevant.size + 2 }).map(
        ({ doc, score, exact }): Hit => ({
          capability: { ...(set.capabilities[doc] as Capability), annotations },
          score,
          exact,
        }),
      );
      const decision = judgeHits(query, hits);
      if (decision.action === "run") runs++;
      if (decision.action === "run" && relevant.has(decision.id)) right++;
      const wrongHits = hits.filter(({ capability }) => !relevant.has(capability.id));
      if (judgeHits(query, wrongHits).action === "run") withoutAnswer++;
    }
    const { length } = set.queries;
    return {
      coverage: runs / length,
      precision: runs > 0 ? right / runs : null,
      withoutAnswer: withoutAnswer / length,
    };
  };
  return { unmarked: rates({}), readOnly: rates({ readOnlyHint: true }) };
}

function meanRates(all: readonly AutoRates[]): AutoRates {
  const precisions = all.flatMap(({ precision }) => precision ?? []);
  return {
    coverage: meanOf(all, ({ coverage }) => coverage),
    precision: precisions.length > 0 ? meanOf(precisions, Number) : null,
    withoutAnswer: meanOf(all, ({ withoutAnswer }) => withoutAnswer),
  };
}

/** Measures one-step calls on each set. Every set must have at least one query. */
export function measureAuto(sets: readonly RetrievalSet[], ranking: Ranking): AutoReport {
  const measured = sets.map((set) => ({ name: set.name, ...measureSet(set, ranking) }));
  const mean = (key: keyof AutoPair): AutoRates => meanRates(measured.map((pair) => pair[key]));
  return { sets: measured, mean: { unmarked: mean("unmarked"), readOnly: mean("readOnly") } };
}
