import { stem } from "porter2";
import { TERM_KIND, termKey } from "./term-key.ts";

// Words that say nothing of what a capability does. Verbs of action, such as "get", are not among them.
const STOP_WORDS = new Set(
  `a about also am an and any are as at be because been being both but by can could d did do does doing don for from had
  has have having he hello her here hers hey hi him his how i if in into is it its just kindly let like ll m me might
  mine must my myself need of on or our ours please re s shall she should so some such t than thank thanks that the their
  them then there these they this those to too us ve very want was we were what when where whether which while who whom
  whose why will with would you your yours`.split(/\s+/),
);

export function isStopWord(word: string): boolean {
  return STOP_WORDS.has(word);
}

/** The words of one chunk of text. */
export interface ChunkWords {
  /** Its words in order, in lower case, without stop words. */
  readonly words: readonly string[];
  /** Further words that form no pairs with their neighbours: a name's joined form, and single CJK characters. */
  readonly extras: readonly string[];
}

/** Longer runs are hashes or encoded data. */
const MAX_WORD_CHARS = 48;

const NOT_ASCII = /[^\0-\x7f]/;

/** Drops accents, and the differences of width and ligature. The marks that other scripts spell with stay. */
function withoutAccents(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]|[\u0591-\u05c7]|[\u064b-\u065f]|[\ufe00-\ufe0f]|\u00ad|\u200c|\u200d/g, "")
    .normalize("NFC")
    .replace(/[ßøØłŁđĐıæÆœŒ]/g, (letter) => PLAIN_LETTERS[letter.toLowerCase()] ?? letter);
}

const PLAIN_LETTERS: Readonly<Record<string, string>> = { ß: "ss", ø: "o", ł: "l", đ: "d", ı: "i", æ: "ae", œ: "oe" };

// An acronym with a plural, an acronym before a word, a word, a number.
const ASCII_PARTS = /[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+/g;

interface UnicodePatterns {
  readonly runs: RegExp;
  readonly parts: RegExp;
}

let unicodePatterns: UnicodePatterns | undefined;

/** Unicode classes take milliseconds to compile, which an ASCII query does not pay. */
function unicode(): UnicodePatterns {
  // Thai to Lao, Myanmar, Khmer, kana, Han, Hangul: scripts that put no space between a word and what follows it.
  const unspaced = String.raw`\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\u{20000}-\u{3ffff}`;
  unicodePatterns ??= {
    runs: new RegExp(String.raw`([${unspaced}]+)|(?:(?![${unspaced}])[\p{L}\p{M}\p{N}_-]){1,256}`, "gu"),
    parts: /\p{Lu}+(?!\p{Ll})|\p{Lu}?[^\p{Lu}\d_-]+|\d+/gu,
  };
  return unicodePatterns;
}

function readName(name: string, words: string[], extras: string[]): void {
  const pattern = NOT_ASCII.test(name) ? unicode().parts : ASCII_PARTS;
  const parts = (name.match(pattern) ?? []).map((part) => part.toLowerCase());
  for (const part of parts) if (part.length <= MAX_WORD_CHARS && !isStopWord(part)) words.push(part);
  const joined = parts.join("");
  if (parts.length > 1 && joined.length <= MAX_WORD_CHARS) extras.push(joined);
}

function readUnspaced(run: string, words: string[], extras: string[]): void {
  const characters = [...run];
  if (characters.length === 1) words.push(run);
  for (let at = 1; at < characters.length; at++) words.push(`${characters[at - 1]}${characters[at]}`);
  // One Han character is often a whole word.
  if (characters.length > 1) for (const one of characters) if (/[\u3400-\u9fff]/.test(one)) extras.push(one);
}

export function readChunk(chunk: string): ChunkWords {
  const words: string[] = [];
  const extras: string[] = [];
  if (!NOT_ASCII.test(chunk)) readName(chunk, words, extras);
  else {
    for (const [run, unspaced] of withoutAccents(chunk).matchAll(unicode().runs)) {
      (unspaced ? readUnspaced : readName)(run, words, extras);
    }
  }
  return { words, extras };
}

/** The words of a text, in order. */
export function wordsOf(text: string): string[] {
  const words: string[] = [];
  for (const chunks = new Chunks(text); chunks.next(); )
    for (const word of readChunk(chunks.text()).words) words.push(word);
  return words;
}

/** The key that a word shares with its inflections. */
export function stemKey(word: string): number {
  return termKey(TERM_KIND.stem, NOT_ASCII.test(word) ? word : stem(word));
}

const PREFIX_CHARS = 4;

/** The key that a word shares with related words that stemming misses (finance, financial), and with inflections in other languages. */
export function prefixKey(word: string): number | undefined {
  return word.length < PREFIX_CHARS || /^\d/.test(word)
    ? undefined
    : termKey(TERM_KIND.prefix, word.slice(0, PREFIX_CHARS));
}

/** All of a text as one word, as `readChunk` joins a name. Undefined if that would be too long. */
export function joinedForm(text: string): string | undefined {
  if (text.length > MAX_WORD_CHARS * 1.5) return undefined;
  if (text.length <= MAX_WORD_CHARS && /^[a-z]*$/.test(text)) return text;
  const joined = (NOT_ASCII.test(text) ? withoutAccents(text) : text)
    .toLowerCase()
    .replace(/[^a-z\d\x80-\uffff]+/g, "");
  return joined.length <= MAX_WORD_CHARS ? joined : undefined;
}

/** From this length on, a name's word may be several run together. */
const MIN_COMPOUND_CHARS = 9;

/** Keys for words that a name holds but does not split into: "youtube" in searchYouTube, "weather" in openweathermap. */
export function hiddenKeys(name: string): number[] {
  const words = NOT_ASCII.test(name)
    ? wordsOf(name)
    : (name.match(ASCII_PARTS) ?? []).map((part) => part.toLowerCase());
  const keys = words.length > 2 ? words.slice(1).map((word, at) => stemKey(`${words[at]}${word}`)) : [];
  for (const word of words.filter(({ length }) => length >= MIN_COMPOUND_CHARS)) {
    for (let at = 3; at + PREFIX_CHARS <= word.length; at++)
      keys.push(termKey(TERM_KIND.prefix, word.slice(at, at + PREFIX_CHARS)));
  }
  return keys;
}

const HYPHEN = 0x2d;

const IS_WORDLIKE = Uint8Array.from({ length: 0x80 }, (_, code) => Number(/\w/.test(String.fromCharCode(code))));

function isWordlike(code: number): boolean {
  return code >= 0x80 || IS_WORDLIKE[code] === 1;
}

/**
 * Walks a text's chunks: its runs between ASCII spaces and punctuation, with `_` and an inner `-` kept, so that a name
 * is one chunk. Chunks repeat, so callers remember them by `key` and seldom need their `text`.
 */
export class Chunks {
  private readonly source: string;
  private start = 0;
  private end = 0;

  constructor(source: string) {
    this.source = source;
  }

  /** Moves to the next chunk, if there is one. */
  next(): boolean {
    const { source } = this;
    const { length } = source;
    let at = this.end;
    while (at < length && !isWordlike(source.charCodeAt(at))) at++;
    this.start = at;
    for (; at < length; at++) {
      const code = source.charCodeAt(at);
      if (!isWordlike(code) && !(code === HYPHEN && at + 1 < length && isWordlike(source.charCodeAt(at + 1)))) break;
    }
    this.end = at;
    return this.start < length;
  }

  key(): number {
    return termKey(TERM_KIND.chunk, this.source, this.start, this.end);
  }

  text(): string {
    return this.source.slice(this.start, this.end);
  }
}
