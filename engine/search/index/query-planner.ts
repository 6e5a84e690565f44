import type { Ask, Ranker, Sum } from "../../../wasm/ranker.ts";
import { guessesFor } from "../text/spelling.ts";
import { coverKey, pairKey, SORT, synonymsKey, termKey } from "../text/term-key.ts";
import { joinedForm, prefixKey, readChunk, stemKey } from "../text/words.ts";
import { isDense, rarity } from "./layout.ts";
import type { IndexReader, Term } from "./reader.ts";

/** What one chunk of a query asks for. */
export interface ChunkPlan {
  readonly asks: readonly Ask[];
  /** The stem keys of its words, which pair with its neighbours'. */
  readonly keys: readonly number[];
}

// What each kind of evidence is worth, where the word itself is worth 1.
const PREFIX = 0.3;
const PAIR = 0.3;
const JOINED = 0.5;
const GUESS = 0.5;
/** A number or a single character. */
const MINOR = 0.5;

function worthOf(word: string): number {
  return word.length === 1 || /^\d+$/.test(word) ? MINOR : 1;
}

/** Decides which terms a query's words ask for and what each is worth, and puts those terms' lists in the ranker. */
export class QueryPlanner {
  private readonly index: IndexReader;
  private readonly ranker: Ranker;
  /** Where the ranker holds a term's list, by the term's offset. */
  private readonly listPtrs = new Map<number, number>();

  constructor(index: IndexReader, ranker: Ranker) {
    this.index = index;
    this.ranker = ranker;
  }

  planChunk(text: string): ChunkPlan {
    const { words, extras } = readChunk(text);
    const asks: Ask[] = [];
    const keys: number[] = [];
    for (const word of words) {
      const key = stemKey(word);
      const before = asks.length;
      this.addMeanings(asks, key, worthOf(word));
      const guesses = asks.length > before ? [] : guessesFor(word, this.index);
      for (const guess of guesses) for (const one of guess) this.addMeanings(asks, one, GUESS);
      const prefix = prefixKey(word);
      if (prefix) this.addScored(asks, prefix, PREFIX, 0);
      keys.push(...(guesses[0] ?? [key]));
    }
    for (let at = 1; at < keys.length; at++) this.addPair(asks, keys[at - 1] as number, keys[at] as number);
    for (const word of extras) this.addMeanings(asks, stemKey(word), worthOf(word));
    return { asks, keys };
  }

  /** Two words side by side, by their stem keys. */
  addPair(asks: Ask[], first: number, second: number): void {
    const key = pairKey(first, second);
    this.addScored(asks, key, PAIR, 0);
    this.addSynonyms(asks, key, 1);
  }

  /** Words that may be one word elsewhere: "hacker news", "log in". */
  addJoined(asks: Ask[], words: string): void {
    const joined = joinedForm(words);
    if (joined) this.addMeanings(asks, stemKey(joined), JOINED);
  }

  /** A whole query may be a name typed with spaces. It is not stemmed, which tells get_story from get_stories. */
  addSpacedName(asks: Ask[], query: string): void {
    const joined = joinedForm(query);
    if (joined) this.addScored(asks, termKey(SORT.joinedName, joined), 1, 0);
  }

  private addMeanings(asks: Ask[], key: number, worth: number): void {
    this.addStem(asks, key, worth, 0);
    this.addSynonyms(asks, key, worth);
  }

  private addSynonyms(asks: Ask[], key: number, worth: number): void {
    const { index } = this;
    const note = index.synonymWeight > 0 ? index.note(synonymsKey(key)) : undefined;
    if (!note) return;
    // A rare synonym of a common word says no more than the word did.
    const leastCount = index.find(key)?.count ?? 0;
    for (const other of new Float64Array(new Uint8Array(note).buffer)) {
      this.addStem(asks, other, worth * index.synonymWeight, leastCount);
    }
  }

  private addStem(asks: Ask[], key: number, worth: number, leastCount: number): void {
    this.addScored(asks, key, worth, leastCount);
    const term = this.index.find(coverKey(key));
    if (term) asks.push({ listPtr: this.listPtrOf("cover", term), weight: worth });
  }

  private addScored(asks: Ask[], key: number, worth: number, leastCount: number): void {
    const term = this.index.find(key);
    if (!term) return;
    const weight = worth * rarity(Math.max(term.count, leastCount), this.index.docCount);
    asks.push({ listPtr: this.listPtrOf("score", term), weight });
  }

  private listPtrOf(sum: Sum, term: Term): number {
    const { index, ranker } = this;
    let ptr = this.listPtrs.get(term.offset);
    if (ptr === undefined) {
      const list = index.listOf(term);
      ptr = isDense(term.count, index.docCount) ? ranker.storeColumn(sum, list) : ranker.storePostings(sum, list);
      this.listPtrs.set(term.offset, ptr);
    }
    return ptr;
  }
}
