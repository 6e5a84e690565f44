import { bytesInMemory } from "../../engine/base/cache/checked-file.ts";
import type { Ranking } from "../../engine/config/ranking.ts";
import { buildIndex } from "../../engine/search/index/builder.ts";
import { openIndex } from "../../engine/search/index/lexical-index.ts";
import { median } from "../finding.ts";
import { isInSecondHalf, type LabelledQuery, type RetrievalSet, type Tools } from "./data.ts";
import { meanQuality, type Quality, qualityOf, RANKS_JUDGED } from "./metrics.ts";

/** Takes a query, and returns the ids of its hits, best first. */
export type Search = (query: string) => string[];

export interface QueriesReport extends Quality {
  readonly name: string;
  readonly queries: number;
  /** The median time of a query. Each query is asked once. */
  readonly latencyMs: number;
  /** The quality on the half of the queries that tuning never sees. Undefined if that half is empty. */
  readonly heldOut: Quality | undefined;
}

export interface SetReport extends QueriesReport {
  readonly tools: number;
  readonly kinds: readonly QueriesReport[];
}

export interface QueryResult extends LabelledQuery {
  readonly ms: number;
  readonly quality: Quality;
}

export interface Measured {
  readonly report: SetReport;
  /** The quality of each query's hits, in the order of the queries. */
  readonly outcomes: readonly Quality[];
}

export function lexicalSearch({ capabilities, serverAbout }: Tools, ranking: Ranking): Search {
  const index = openIndex(bytesInMemory(buildIndex(capabilities, ranking, serverAbout)));
  const ids = capabilities.map(({ id }) => id);
  return (query) => index.search(query, { limit: RANKS_JUDGED }).map(({ doc }) => ids[doc] as string);
}

export function queryResultOf(labelled: LabelledQuery, ranked: readonly string[], ms: number): QueryResult {
  return { ...labelled, ms, quality: qualityOf(ranked, labelled.relevant) };
}

function reportOf(name: string, results: readonly QueryResult[]): QueriesReport {
  const heldOut = results.filter(({ query }) => isInSecondHalf(query)).map(({ quality }) => quality);
  return {
    name,
    queries: results.length,
    ...meanQuality(results.map(({ quality }) => quality)),
    latencyMs: median(results.map(({ ms }) => ms)),
    heldOut: heldOut.length > 0 ? meanQuality(heldOut) : undefined,
  };
}

export function reportSet({ name, capabilities }: RetrievalSet, results: readonly QueryResult[]): Measured {
  const kinds = [...new Set(results.flatMap(({ kind }) => kind ?? []))].sort();
  const byKind = kinds.map((kind) =>
    reportOf(
      kind,
      results.filter((result) => result.kind === kind),
    ),
  );
  return {
    report: { ...reportOf(name, results), tools: capabilities.length, kinds: byKind },
    outcomes: results.map(({ quality }) => quality),
  };
}

/**
 * Runs and scores every query of a set. `priorMs` is added to each query's time, for work done earlier such as
 * embedding it.
 */
export function measureSet(set: RetrievalSet, search: (query: LabelledQuery) => string[], priorMs = 0): Measured {
  const results = set.queries.map((labelled) => {
    const start = performance.now();
    return queryResultOf(labelled, search(labelled), priorMs + performance.now() - start);
  });
  return reportSet(set, results);
}
