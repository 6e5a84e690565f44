import { pack } from "msgpackr/pack";
import { unpack } from "msgpackr/unpack";
import { TERM_KIND, termKey } from "../text/term-key.ts";
import { stemKey, wordsOf } from "../text/words.ts";
import { type Lesson, MAX_QUERY_CHARS } from "./history.ts";

/** What past searches say of one capability, for one query. */
export interface Recall {
  readonly id: string;
  /** From 0 to 1: how much of the query was said in searches that led to it, with rare words counting most. */
  readonly share: number;
  /** One of those searches had exactly the query's words, in any order or inflection. */
  readonly isSameWording: boolean;
}

/** Smooths a word's rarity while only a few capabilities have lessons. */
const UNSEEN_CAPABILITIES = 10;

function termsOf(query: string): { stems: number[]; wording: number } {
  const stems = [...new Set(wordsOf(query.slice(0, MAX_QUERY_CHARS)).map(stemKey))].sort((a, b) => a - b);
  return { stems, wording: termKey(TERM_KIND.name, stems.join()) };
}

/** Postings in three columns, sorted by key: a term, a capability that has it, and in how many of its lessons. */
export function buildLessonIndex(lessons: readonly Lesson[]): Uint8Array {
  const ids = [...new Set(lessons.map(({ id }) => id))];
  const owners = new Map(ids.map((id, owner) => [id, owner]));
  const countsByKey = new Map<number, Map<number, number>>();
  for (const { query, id } of lessons) {
    const { stems, wording } = termsOf(query);
    const owner = owners.get(id) as number;
    for (const key of stems.length > 0 ? [...stems, wording] : []) {
      const counts = countsByKey.get(key) ?? new Map<number, number>();
      countsByKey.set(key, counts.set(owner, (counts.get(owner) ?? 0) + 1));
    }
  }
  const postings = [...countsByKey]
    .sort(([a], [b]) => a - b)
    .flatMap(([key, counts]) => [...counts].map(([owner, count]) => ({ key, owner, count })));
  const columns = [
    Float64Array.from(postings, ({ key }) => key),
    Uint16Array.from(postings, ({ owner }) => owner),
    Uint8Array.from(postings, ({ count }) => count),
  ];
  return pack([ids, ...columns.map(({ buffer }) => Buffer.from(buffer))]);
}

/** An index of the lessons. It is separate from the catalog's index, so a new lesson does not rebuild that. */
export class LessonIndex {
  readonly #ids: readonly string[];
  readonly #keys: Float64Array;
  readonly #owners: Uint16Array;
  readonly #counts: Uint8Array;

  constructor(bytes: Uint8Array) {
    const [ids, keys, owners, counts]: [string[], Uint8Array, Uint8Array, Uint8Array] = unpack(bytes);
    this.#ids = ids;
    // Copied, to align them.
    this.#keys = new Float64Array(new Uint8Array(keys).buffer);
    this.#owners = new Uint16Array(new Uint8Array(owners).buffer);
    this.#counts = counts;
  }

  /** Those of the same wording first, then by share. */
  recall(query: string): Recall[] {
    const { stems, wording } = termsOf(query);
    const sums = new Map<number, number>();
    let total = 0;
    for (const stem of stems) {
      const [start, end] = this.#postingsOf(stem);
      const weight = Math.log(1 + (this.#ids.length + UNSEEN_CAPABILITIES) / (end - start + 1)) ** 2;
      total += weight;
      for (let at = start; at < end; at++) {
        const [owner, count] = [this.#owners[at] as number, this.#counts[at] as number];
        sums.set(owner, (sums.get(owner) ?? 0) + (weight * count) / (count + 1));
      }
    }
    const same = this.#owners.subarray(...this.#postingsOf(wording));
    return [...sums]
      .map(([owner, sum]) => ({
        id: this.#ids[owner] as string,
        share: sum / total,
        isSameWording: same.includes(owner),
      }))
      .sort((a, b) => Number(b.isSameWording) - Number(a.isSameWording) || b.share - a.share);
  }

  #postingsOf(key: number): [start: number, end: number] {
    let start = 0;
    for (let high = this.#keys.length; start < high; ) {
      const middle = (start + high) >>> 1;
      if ((this.#keys[middle] as number) < key) start = middle + 1;
      else high = middle;
    }
    let end = start;
    while (this.#keys[end] === key) end++;
    return [start, end];
  }
}
