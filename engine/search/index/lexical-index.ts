import type { DocRange, Ranker, Scored } from "../../../wasm/ranker.ts";
import type { ByteSource } from "../../base/cache/checked-file.ts";
import { type Named, namesIn } from "./exact-names.ts";
import { IndexReader } from "./reader.ts";
import { Scorer } from "./scorer.ts";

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
  /** Any document's score in the last search, without what being named adds. */
  scoreOf(doc: number): number;
  /** Best first. */
  search(query: string, options: SearchOptions): LexicalHit[];
}

const MAX_QUERY_BYTES = 8192;

/** The part of a query that counts. */
export function headOf(query: string): string {
  if (query.length * 3 <= MAX_QUERY_BYTES) return query;
  return Buffer.from(query.slice(0, MAX_QUERY_BYTES)).toString("utf8", 0, MAX_QUERY_BYTES);
}

/** Each name's best document, then each one's second best, and so on: a name on many servers crowds no other out. */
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

/** A named document scores its own score plus the best of all, so it leads the others but not its namesakes. */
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

/** Reads the header only. Each search then reads the few entries that it needs and has not seen before. */
export function openIndex(source: ByteSource): LexicalIndex {
  const index = new IndexReader(source);
  const scorer = new Scorer(index);
  return {
    docCount: index.docCount,
    scoreOf: (doc) => scorer.ranker.scoreOf(doc),
    search(text: string, { limit, within }: SearchOptions): LexicalHit[] {
      const query = headOf(text);
      scorer.score(query);
      const best = scorer.ranker.top(limit, within);
      const named = inTurns(namesIn(query, index), scorer.ranker, within);
      return named.length > 0
        ? namedFirst(named, best, limit)
        : best.map(({ doc, score }) => ({ doc, score, exact: false }));
    },
  };
}
