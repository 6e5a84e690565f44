import type { Ranker, Sum } from "../../../wasm/ranker.ts";
import { guessesFor } from "../text/spelling.ts";
import { coverKey, pairKey, synonymsKey, TERM_KIND, termKey } from "../text/term-key.ts";
import { Chunks, joinedForm, prefixKey, readChunk, stemKey } from "../text/words.ts";
import { isDense, rarity } from "./layout.ts";
import type { IndexReader, Term } from "./reader.ts";

// The weight of each kind of match, where a match of the word itself has weight 1.
const PREFIX = 0.3;
const PAIR = 0.3;
const JOINED = 0.5;
const GUESS = 0.5;
/** A number or a single character. */
const MINOR = 0.5;

/** However often a query repeats a word, its weight stays below one plus this. */
const REPEAT_GAIN = 1;

/** Only the first neighbours of a query are tried as one word. A long query has enough other evidence. */
const MAX_JOINS = 4;

function weightOf(word: string): number {
  return word.length === 1 || /^\d+$/.test(word) ? MINOR : 1;
}

/** Scores every document for `query`, and leaves the scores in `ranker`. */
export function scoreQuery(query: string, index: IndexReader, ranker: Ranker): void {
  ranker.dropStored();
  const terms = new QueryTerms(index, ranker);
  const words: { text: string; keys: number[] }[] = [];
  for (const chunks = new Chunks(query); chunks.next(); ) {
    const text = chunks.text();
    words.push({ text, keys: terms.addChunk(text) });
  }

  // Then what neighbouring chunks mean together.
  let joins = 0;
  let previousKey: number | undefined;
  let joinable = "";
  for (const { text, keys } of words) {
    const [first] = keys;
    if (previousKey && first) terms.addPair(previousKey, first);
    previousKey = keys.at(-1) ?? previousKey;
    // "in" and "on" are stop words, but they end words such as "login" and "logon".
    if (joins < MAX_JOINS && joinable && (first || /^[io]n$/i.test(text))) {
      terms.addJoined(joinable + text);
      joins++;
    }
    joinable = first ? text : "";
  }
  if (words.length > 1) terms.addSpacedName(query);
  ranker.score(REPEAT_GAIN, index.nameCoverBonus);
}

/** Turns the words of one query into weighted terms, and gives those terms' lists to the ranker. */
class QueryTerms {
  readonly #index: IndexReader;
  readonly #ranker: Ranker;
  /** Where the ranker holds a term's list, by the term's offset. The ranker recognises a repeated term by this address. */
  readonly #listPtrs = new Map<number, number>();
  /** How many terms were found in the index so far. */
  #found = 0;

  constructor(index: IndexReader, ranker: Ranker) {
    this.#index = index;
    this.#ranker = ranker;
  }

  /** Returns the stem keys of the chunk's words, after spelling correction. */
  addChunk(text: string): number[] {
    const { words, extras } = readChunk(text);
    const keys: number[] = [];
    for (const word of words) {
      const key = stemKey(word);
      const before = this.#found;
      this.#addWord(key, weightOf(word));
      const guesses = this.#found > before ? [] : guessesFor(word, this.#index);
      for (const guess of guesses.flat()) this.#addWord(guess, GUESS);
      const prefix = prefixKey(word);
      if (prefix) this.#addScored(prefix, PREFIX);
      keys.push(...(guesses[0] ?? [key]));
    }
    for (let at = 1; at < keys.length; at++) this.addPair(keys[at - 1] as number, keys[at] as number);
    for (const word of extras) this.#addWord(stemKey(word), weightOf(word));
    return keys;
  }

  /** Two words side by side, by their stem keys. */
  addPair(first: number, second: number): void {
    const key = pairKey(first, second);
    this.#addScored(key, PAIR);
    this.#addSynonyms(key, 1);
  }

  /** Words that may be one word elsewhere: "hacker news", "log in". */
  addJoined(words: string): void {
    const joined = joinedForm(words);
    if (joined) this.#addWord(stemKey(joined), JOINED);
  }

  /** A whole query may be a name typed with spaces. It is not stemmed, so get_story differs from get_stories. */
  addSpacedName(query: string): void {
    const joined = joinedForm(query);
    if (joined) this.#addScored(termKey(TERM_KIND.joinedName, joined), 1);
  }

  #addWord(key: number, weight: number): void {
    this.#addStem(key, weight, 0);
    this.#addSynonyms(key, weight);
  }

  #addSynonyms(key: number, weight: number): void {
    const index = this.#index;
    const synonyms = index.synonymWeight > 0 ? index.note(synonymsKey(key)) : undefined;
    if (!synonyms) return;
    // A synonym counts as no rarer than the word that was typed, so that it cannot outweigh it.
    const leastCount = index.find(key)?.count ?? 0;
    for (const other of new Float64Array(new Uint8Array(synonyms).buffer)) {
      this.#addStem(other, weight * index.synonymWeight, leastCount);
    }
  }

  #addStem(key: number, weight: number, leastCount: number): void {
    this.#addScored(key, weight, leastCount);
    const inNames = this.#index.find(coverKey(key));
    if (inNames) this.#ask("cover", inNames, weight);
  }

  #addScored(key: number, weight: number, leastCount = 0): void {
    const term = this.#index.find(key);
    if (term) this.#ask("score", term, weight * rarity(Math.max(term.count, leastCount), this.#index.docCount));
  }

  #ask(sum: Sum, term: Term, weight: number): void {
    const ranker = this.#ranker;
    let listPtr = this.#listPtrs.get(term.offset);
    if (listPtr === undefined) {
      const list = this.#index.listOf(term);
      const isColumn = isDense(term.count, this.#index.docCount);
      listPtr = isColumn ? ranker.storeColumn(sum, list) : ranker.storePostings(sum, list);
      this.#listPtrs.set(term.offset, listPtr);
    }
    ranker.ask({ listPtr, weight });
    this.#found++;
  }
}
