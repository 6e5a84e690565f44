import { Chunks } from "../text/chunks.ts";
import { pairKey } from "../text/term-key.ts";
import { prefixKey, readChunk, stemKey } from "../text/words.ts";
import type { Field } from "./fields.ts";
import { KeyTable } from "./key-table.ts";

const MAX_CACHED_NUMBERS = 8_000_000;
/** Typical of real tools. It only spares the table from growing. */
const NEW_TERMS_PER_DOC = 16;
const MAX_VOCABULARY = 2_000_000;

/** Keeps a tiny weight from rounding to 0, which stands for a term not yet seen. */
const MIN_WEIGHT = 1e-6;

/** Most pairs occur once, so they would outgrow the rest of the index. Only a field's first words make them. */
const MAX_PAIRS_PER_FIELD = 20;

/** Adds up the weights of one document's terms, then the next one's. A term is a key's number in `terms`. */
export class TermCounter {
  readonly terms: KeyTable;
  /** The words seen so far, each with the key of its stem. */
  readonly vocabulary = new Map<string, number>();

  // What is known of each chunk lies end to end in one array, because most of a build is spent looking it up: how many
  // words it has, how many other terms, each word's stem as a term and as a key, and then the other terms.
  private chunks = new KeyTable();
  private recordStarts: number[] = [];
  private records: number[] = [];

  /** By term. */
  private weights = new Float32Array(1024);
  private seen: number[] = [];

  constructor(docCount: number) {
    this.terms = new KeyTable(docCount * NEW_TERMS_PER_DOC);
  }

  /** Counts a field's terms, and returns how many words it has. */
  addField({ text, weight, ordered }: Field): number {
    let wordCount = 0;
    let previousKey = 0;
    for (const chunks = new Chunks(text); chunks.next(); ) {
      const start = this.recordOf(chunks);
      const { records } = this;
      const wordsEnd = start + 2 + 2 * ((records[start] as number) | 0);
      const end = wordsEnd + ((records[start + 1] as number) | 0);
      for (let at = start + 2; at < wordsEnd; at += 2) {
        const key = records[at + 1] as number;
        this.addTerm((records[at] as number) | 0, weight);
        if (ordered && wordCount > 0 && wordCount <= MAX_PAIRS_PER_FIELD)
          this.addKey(pairKey(previousKey, key), weight);
        previousKey = key;
        wordCount++;
      }
      for (let at = wordsEnd; at < end; at++) this.addTerm((records[at] as number) | 0, weight);
    }
    return wordCount;
  }

  addKey(key: number, weight: number): void {
    this.addTerm(this.terms.numberOf(key), weight);
  }

  /** The terms counted since the last call, in the order first seen, and their weights. */
  take(): { terms: Uint32Array; weights: Float32Array } {
    const { seen } = this;
    const buffer = new ArrayBuffer(seen.length * 8);
    const terms = new Uint32Array(buffer, 0, seen.length);
    const weights = new Float32Array(buffer, seen.length * 4);
    for (let at = 0; at < seen.length; at++) {
      const term = seen[at] as number;
      terms[at] = term;
      weights[at] = this.weights[term] as number;
      this.weights[term] = 0;
    }
    this.seen = [];
    return { terms, weights };
  }

  /** `stemKey`, remembered. It also adds the word to the vocabulary. */
  stemKeyOf(word: string): number {
    let key = this.vocabulary.get(word);
    if (key === undefined) {
      key = stemKey(word);
      if (this.vocabulary.size < MAX_VOCABULARY) this.vocabulary.set(word, key);
    }
    return key;
  }

  private addTerm(term: number, weight: number): void {
    if (term >= this.weights.length) {
      const old = this.weights;
      this.weights = new Float32Array(term * 2);
      this.weights.set(old);
    }
    const sum = this.weights[term] as number;
    if (sum === 0) this.seen.push(term);
    this.weights[term] = sum + Math.max(weight, MIN_WEIGHT);
  }

  private recordOf(chunk: Chunks): number {
    if (this.records.length >= MAX_CACHED_NUMBERS) {
      this.chunks = new KeyTable();
      this.recordStarts = [];
      this.records = [];
    }
    const number = this.chunks.numberOf(chunk.key());
    if (number === this.recordStarts.length) this.record(chunk.text());
    return this.recordStarts[number] as number;
  }

  private record(chunk: string): void {
    const { records, terms } = this;
    const { words, extras } = readChunk(chunk);
    const others = [
      ...words.map(prefixKey).filter((key) => key !== undefined),
      ...extras.map((word) => this.stemKeyOf(word)),
    ];
    this.recordStarts.push(records.length);
    records.push(words.length, others.length);
    for (const word of words) {
      const key = this.stemKeyOf(word);
      records.push(terms.numberOf(key), key);
    }
    for (const key of others) records.push(terms.numberOf(key));
  }
}
