import type { IndexReader } from "../index/reader.ts";
import { TERM_KIND, termKey } from "./term-key.ts";
import { stemKey } from "./words.ts";

// One typo (a letter added, dropped, changed, or swapped with the next) leaves a word's start or its end as it was. So
// the catalog's words are filed by length under both, and a misspelt word is compared with only a few short lists.
// A list is its words end to end, in UTF-16.

const MIN_CHARS = 4;
const MAX_CHARS = 24;
const MIN_PIECE_CHARS = 3;
const MAX_GUESSES = 3;

function isSpellable(word: string): boolean {
  return word.length >= MIN_CHARS && word.length <= MAX_CHARS && !/\d/.test(word);
}

/** The lists that hold words of `length` which start or end as `word` does. */
function listKeys(word: string, length: number): number[] {
  // Keep a letter between the two ends. Otherwise one swap at their border would change both.
  const edge = Math.min((length - 1) >> 1, 3);
  return [`${length}<${word.slice(0, edge)}`, `${length}>${word.slice(-edge)}`].map((label) =>
    termKey(TERM_KIND.spellings, label),
  );
}

export function spellingNotes(vocabulary: Iterable<string>): [key: number, note: Uint8Array][] {
  const lists = new Map<number, string>();
  for (const word of vocabulary) {
    if (isSpellable(word)) for (const key of listKeys(word, word.length)) lists.set(key, (lists.get(key) ?? "") + word);
  }
  return [...lists].map(([key, words]) => [key, Buffer.from(words, "utf16le")]);
}

/** Whether `typed` is one typo from the word of `length` that starts at `start` in `list`. */
function isOneTypoFrom(typed: string, list: Uint16Array, start: number, length: number): boolean {
  const shorter = Math.min(typed.length, length);
  let head = 0;
  while (head < shorter && typed.charCodeAt(head) === list[start + head]) head++;
  let tail = 0;
  while (head + tail < shorter && typed.charCodeAt(typed.length - 1 - tail) === list[start + length - 1 - tail]) tail++;
  const differing = Math.max(typed.length, length) - head - tail;
  if (differing !== 2 || typed.length !== length) return differing === 1;
  return typed.charCodeAt(head) === list[start + head + 1] && typed.charCodeAt(head + 1) === list[start + head];
}

/** The catalog's words that are one typo from `typed`. */
function nearSpellings(typed: string, reader: IndexReader): string[] {
  const near = new Set<string>();
  for (const length of [typed.length, typed.length + 1, typed.length - 1]) {
    if (length < MIN_CHARS) continue;
    for (const key of listKeys(typed, length)) {
      const note = reader.note(key);
      if (!note) continue;
      const list = new Uint16Array(note.buffer, note.byteOffset, note.length / 2);
      for (let start = 0; start < list.length; start += length) {
        if (isOneTypoFrom(typed, list, start, length))
          near.add(String.fromCharCode(...list.subarray(start, start + length)));
      }
    }
  }
  return [...near];
}

function countOf(key: number, reader: IndexReader): number {
  return reader.find(key)?.count ?? 0;
}

/** The two known words that make up `typed`. Of several ways to cut it, the one whose rarer word is commonest. */
function pieces(typed: string, reader: IndexReader): number[] | undefined {
  let best: number[] | undefined;
  let bestCount = 0;
  for (let cut = MIN_PIECE_CHARS; cut <= typed.length - MIN_PIECE_CHARS; cut++) {
    const left = stemKey(typed.slice(0, cut));
    const leftCount = countOf(left, reader);
    if (leftCount <= bestCount) continue;
    const right = stemKey(typed.slice(cut));
    const count = Math.min(leftCount, countOf(right, reader));
    if (count > bestCount) [best, bestCount] = [[left, right], count];
  }
  return best;
}

/** What an unknown word may stand for, likeliest first: one word misspelt, or two run together. Gives stem keys. */
export function guessesFor(typed: string, reader: IndexReader): number[][] {
  if (!isSpellable(typed)) return [];
  let near = nearSpellings(typed, reader);
  if (near.length === 0 && typed.endsWith("s")) near = nearSpellings(typed.slice(0, -1), reader);
  const keys = [...new Set(near.map(stemKey))].sort((a, b) => countOf(b, reader) - countOf(a, reader));
  const split = keys.length > 0 ? undefined : pieces(typed, reader);
  return split ? [split] : keys.slice(0, MAX_GUESSES).map((key) => [key]);
}
