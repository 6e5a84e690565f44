import { type DocRange, Ranker, type Scored } from "../../../wasm/ranker.ts";
import type { ByteSource } from "../../base/cache/checked-file.ts";
import { type Named, namesIn } from "./exact-names.ts";
import { IndexReader } from "./reader.ts";
import { scoreQuery } from "./scorer.ts";

export { INDEX_VERSION } from "./layout.ts";

export interface SearchOptions {
  readonly limit: number;
  /** Half-open, sorted ranges of document numbers. Only these can be hits. */
  readonly within?: readonly DocRange[];
}

export interface LexicalHit {
  readonly doc: number;
  /** Above 0, and comparable within one query. */
  readonly score: number;
  /** The query gave its name or id. */
  readonly exact: boolean;
}

export interface LexicalIndex {
  readonly docCount: number;
  /** Any document's score in the last search, without the boost for an exact name. */
  scoreOf(doc: number): number;
  /** Best first. */
  search(query: string, options: SearchOptions): LexicalHit[];
}

const MAX_QUERY_BYTES = 8192;

/** The part of a query that counts. */
export function headOf(query: string): string {
  // A UTF-16 character takes at most three bytes.
  if (query.length * 3 <= MAX_QUERY_BYTES) return query;
  return Buffer.from(query.slice(0, MAX_QUERY_BYTES)).toString("utf8", 0, MAX_QUERY_BYTES);
}

/** Each name's best document, then each one's second best, and so on, so that a name on many servers does not crowd out the others. */
function inTurns(names: readonly Named[], ranker: Ranker, within: readonly DocRange[] | undefined): Scored[] {
  const placed = names.flatMap((named) =>
    named
      .filter(({ doc }) => within?.some(([start, end]) => start <= doc && doc < end) ?? true)
      .map(({ doc, asSpelt }) => ({ doc, asSpelt, score: ranker.scoreOf(doc) }))
      .sort((a, b) => Number(b.asSpelt) - Number(a.asSpelt) || b.score - a.score)
      .map(({ doc, score }, turn) => ({ doc, score, turn })),
  );
  return placed.sort((a, b) => a.turn - b.turn || b.score - a.score || a.doc - b.doc);
}

/**
 * Puts the documents that the query names first. Each gets the best score of all added to its own, so it has a clear
 * lead over other hits, but not over documents of the same name.
 */
export function namedFirst(named: readonly Scored[], best: readonly Scored[], limit: number): LexicalHit[] {
  const hits = new Map<number, LexicalHit>();
  let ceiling = Number.POSITIVE_INFINITY;
  for (const { doc, score } of named) {
    if (hits.size >= limit || hits.has(doc)) continue;
    ceiling = Math.min(ceiling, score + (best[0]?.score ?? 1));
    hits.set(doc, { doc, score: ceiling, exact: true });
  }
  for (const { doc, score } of best)
    if (hits.size < limit && !hits.has(doc)) hits.set(doc, { doc, score, exact: false });
  return [...hits.values()];
}

/** Reads the header only. Each search then reads the few entries that it needs. */
export function openIndex(source: ByteSource): LexicalIndex {
  const index = new IndexReader(source);
  const ranker = new Ranker(index.docCount);
  return {
    docCount: index.docCount,
    scoreOf: (doc) => ranker.scoreOf(doc),
    search(text: string, { limit, within }: SearchOptions): LexicalHit[] {
      const query = headOf(text);
      scoreQuery(query, index, ranker);
      const best = ranker.top(limit, within);
      const named = inTurns(namesIn(query, index), ranker, within);
      return named.length > 0
        ? namedFirst(named, best, limit)
        : best.map(({ doc, score }) => ({ doc, score, exact: false }));
    },
  };
}
