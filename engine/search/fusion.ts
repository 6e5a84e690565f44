import type { DocRange, Scored } from "../../wasm/score-heap.ts";
import type { VectorScan } from "../../wasm/vectors.ts";
import { rarity } from "./index/layout.ts";
import { type LexicalHit, type LexicalIndex, namedFirst } from "./index/lexical-index.ts";
import type { LessonIndex } from "./learning/lesson-index.ts";

export interface Searchable {
  readonly index: LexicalIndex;
  docOf(id: string): number | undefined;
}

/** A query's embedding, and the scan that compares it with the documents' embeddings. */
export interface Semantics {
  readonly scan: VectorScan;
  readonly vector: Float32Array;
  /** The nearest of all documents, if a graph has found them already. */
  readonly neighbours?: readonly number[];
}

export interface RankOptions {
  readonly limit: number;
  readonly within?: readonly DocRange[];
  readonly lessons?: LessonIndex;
  readonly semantics?: Semantics;
  readonly lexicalWeight: number;
}

/** A score's parts. */
export interface Evidence {
  /** From the words alone. */
  readonly lexical: number;
  /** What past searches add to that. */
  readonly learned: number;
  /** The cosine, or 0 without embeddings. */
  readonly semantic: number;
}

export interface RankedDoc extends LexicalHit, Evidence {}

/** How many of the best by words, and of the best by meaning, are scored both ways. */
export const SHORTLIST = 50;

// Lexical scores grow with the catalog, so the next three are measured in "rare words". One rare word is the BM25 weight of
// a word that only one capability has.
/** The score of the best semantic match when no word matches. */
const MEANING_WORDS = 2;
/** When the best lexical score is this high, the semantic score is halved: embeddings add little to many matching words. */
const STRONG_MATCH_WORDS = 5;
/** The boost for a capability whose past searches, and no other's, contain every word of the query. */
const LESSON_WORDS = 3;

/**
 * Only this many capabilities, those whose past searches best match the query, get a boost. It is sized by their lead over
 * the next one, so words that all past searches share boost nothing.
 */
const BOOSTED_BY_LESSONS = 3;
const MAX_RECALLS = 16;
/** Below this cosine, a document that shares no word with the query has nothing to do with it. */
const MIN_COSINE = 0.15;
const BASELINE_SAMPLES = 64;
/** In a catalog smaller than this, the good hits dominate the mean cosine, so the baseline is scaled towards 0. */
const SMALL_CATALOG = 20;

function isWithin(doc: number, within: readonly DocRange[] | undefined): boolean {
  return within?.some(([start, end]) => start <= doc && doc < end) ?? true;
}

function learnedScores(
  catalog: Searchable,
  query: string,
  options: RankOptions,
  fullMatch: number,
): Map<number, number> {
  const recalled: { doc: number; share: number; isSameWording: boolean }[] = [];
  for (const recall of options.lessons?.recall(query).slice(0, MAX_RECALLS) ?? []) {
    const doc = catalog.docOf(recall.id);
    if (doc === undefined || !isWithin(doc, options.within)) continue;
    if (recalled.push({ ...recall, doc }) > BOOSTED_BY_LESSONS && !recall.isSameWording) break;
  }
  const rival = recalled[BOOSTED_BY_LESSONS]?.share ?? 0;
  const rareWord = rarity(1, catalog.index.docCount);
  const scores = recalled.map(({ doc, share, isSameWording }): [number, number] => [
    doc,
    LESSON_WORDS * rareWord * Math.max(share - rival, 0) + (isSameWording ? 2 * fullMatch : 0),
  ]);
  return new Map(scores.filter(([, score]) => score > 0));
}

/** The cosine of an unrelated document, which is about 0 for some models and 0.7 for others. */
function baselineOf(scan: VectorScan): number {
  const samples = Math.min(BASELINE_SAMPLES, scan.docCount);
  let sum = 0;
  for (let at = 0; at < samples; at++) sum += scan.cosineOf(Math.floor((at * scan.docCount) / samples));
  return (sum / samples) * (scan.docCount ** 2 / (scan.docCount ** 2 + SMALL_CATALOG ** 2));
}

function nearestDocs({ scan, vector, neighbours }: Semantics, { limit, within }: RankOptions): number[] {
  scan.begin(vector);
  const isGraphEnough = neighbours && !within && limit <= SHORTLIST;
  const docs = isGraphEnough ? neighbours : scan.top(Math.max(limit, SHORTLIST), within).map(({ doc }) => doc);
  return docs.filter((doc) => scan.cosineOf(doc) >= MIN_COSINE);
}

/** Mixes both kinds of evidence, so that a document that is best in both scores 1. */
function mixer(
  all: Iterable<Evidence>,
  scan: VectorScan,
  bestLexical: number,
  weight: number,
): (one: Evidence) => number {
  const baseline = baselineOf(scan);
  let best = Math.max(MIN_COSINE, baseline + Number.EPSILON);
  for (const { semantic } of all) best = Math.max(best, semantic);
  const rareWord = rarity(1, scan.docCount);
  const meaning = ((1 - weight) * MEANING_WORDS * rareWord) / (1 + (bestLexical / rareWord / STRONG_MATCH_WORDS) ** 2);
  const total = weight * bestLexical + meaning || 1;
  return ({ lexical, learned, semantic }) =>
    (weight * (lexical + learned) + (meaning * Math.max(semantic - baseline, 0)) / (best - baseline)) / total;
}

/** Ranks by words, by what was learnt and by meaning, as far as each is given. Named documents stay first. */
export function rank(catalog: Searchable, query: string, options: RankOptions): RankedDoc[] {
  const { index } = catalog;
  const { limit, within, lessons, semantics, lexicalWeight } = options;
  const byWords = index.search(query, { limit: lessons || semantics ? Math.max(limit, SHORTLIST) : limit, within });
  const bestLexical = byWords.reduce((most, { doc }) => Math.max(most, index.scoreOf(doc)), 0);
  const fullMatch = bestLexical + MEANING_WORDS * rarity(1, index.docCount);
  const learned = learnedScores(catalog, query, options, fullMatch);
  const evidenceOf = (doc: number): Evidence => ({
    lexical: index.scoreOf(doc),
    learned: learned.get(doc) ?? 0,
    semantic: semantics?.scan.cosineOf(doc) ?? 0,
  });
  if (!semantics && learned.size === 0)
    return byWords.slice(0, limit).map((hit) => ({ ...hit, ...evidenceOf(hit.doc) }));

  const docs = [
    ...byWords.map(({ doc }) => doc),
    ...learned.keys(),
    ...(semantics ? nearestDocs(semantics, options) : []),
  ];
  const evidence = new Map(docs.map((doc) => [doc, evidenceOf(doc)]));
  const scoreOf = semantics
    ? mixer(evidence.values(), semantics.scan, bestLexical, lexicalWeight)
    : (one: Evidence): number => one.lexical + one.learned;
  const scored = (doc: number): Scored => ({ doc, score: scoreOf(evidence.get(doc) as Evidence) });
  const best = [...evidence.keys()]
    .map(scored)
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score || a.doc - b.doc);
  const named = byWords.filter(({ exact }) => exact).map(({ doc }) => scored(doc));
  return namedFirst(named, best, limit).map((hit) => ({ ...hit, ...(evidence.get(hit.doc) as Evidence) }));
}
