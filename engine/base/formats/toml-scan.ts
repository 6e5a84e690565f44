// One TOML table can be spelt as a header, as dotted keys or inline, and be spread over the whole file. So an edit starts
// from an outline of the headers and the `key = value` pairs, each with its full path. A syntax tree would take hundreds
// of times the text's memory. Nothing is checked: on a text that does not parse, the offsets mean nothing.

import { type Item, type Path, past } from "./splice.ts";
import { parseToml } from "./toml.ts";

/** A header, which spans the pairs under it, or a pair. */
export interface Statement extends Item {
  readonly path: Path;
  /** The path that a key beside a pair, or under a header, starts from. */
  readonly base: Path;
  /** A header has none. */
  readonly valueStart?: number;
  /** The pairs under a header, or in a value that is an inline table. */
  readonly body: readonly Statement[];
}

const BLANKS = /[ \t]*/y;
const BARE_KEY = /[\w-]*/y;
const SCALAR = /[^\s,\]}#]*(?: \d[^\s,\]}#]*)?/y;

/** The end of the line that `offset` is on, before its line break. */
export function restOfLine(text: string, offset: number): number {
  return past(text, offset, /[^\r\n]*/y);
}

function nextToken(text: string, offset: number): number {
  let at = past(text, offset, /\s*/y);
  while (text[at] === "#") at = past(text, restOfLine(text, at), /\s*/y);
  return at;
}

function stringEnd(text: string, start: number): number {
  const quote = text.charAt(start);
  const fence = text.startsWith(quote.repeat(3), start) ? quote.repeat(3) : quote;
  let at = start + fence.length;
  while (at < text.length && !(text[at] === quote && text.startsWith(fence, at))) {
    at += quote === '"' && text[at] === "\\" ? 2 : 1;
  }
  at += fence.length;
  // A long string may end in quotes of its own.
  while (fence !== quote && text[at] === quote) at++;
  return at;
}

function isQuote(character: string | undefined): boolean {
  return character === '"' || character === "'";
}

function valueEnd(text: string, start: number): number {
  if (isQuote(text[start])) return stringEnd(text, start);
  if (text[start] !== "{" && text[start] !== "[") return past(text, start, SCALAR);
  let [at, depth] = [start, 0];
  do {
    const character = text[at];
    if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]") depth--;
    at = isQuote(character) ? stringEnd(text, at) : character === "#" ? restOfLine(text, at) : at + 1;
  } while (depth > 0 && at < text.length);
  return at;
}

function keyOf(written: string): string {
  if (!isQuote(written[0])) return written;
  return written.includes("\\") ? String(parseToml("a key", `key = ${written}`).key) : written.slice(1, -1);
}

/** A dotted key, and where the `=` or `]` after it stands. */
function keysAt(text: string, offset: number): [keys: string[], next: number] {
  const keys: string[] = [];
  for (let at = offset; ; at++) {
    const start = past(text, at, BLANKS);
    const end = isQuote(text[start]) ? stringEnd(text, start) : past(text, start, BARE_KEY);
    keys.push(keyOf(text.slice(start, end)));
    at = past(text, end, BLANKS);
    if (text[at] !== ".") return [keys, at];
  }
}

/** The pairs from `offset` up to the next header or the closing brace, as far as `isWanted` wants them. */
function pairsAt(text: string, offset: number, base: Path, isWanted: (path: Path) => boolean): [Statement[], number] {
  const pairs: Statement[] = [];
  let start = nextToken(text, offset);
  while (start < text.length && text[start] !== "[" && text[start] !== "}") {
    const [keys, equals] = keysAt(text, start);
    const path = [...base, ...keys];
    const valueStart = past(text, equals + 1, BLANKS);
    const end = valueEnd(text, valueStart);
    const next = nextToken(text, end);
    const comma = text[next] === "," ? next : undefined;
    if (isWanted(path)) {
      const [body] = text[valueStart] === "{" ? pairsAt(text, valueStart + 1, path, isWanted) : [[]];
      pairs.push({ path, base, start, valueStart, end, comma, body });
    }
    start = comma === undefined ? next : nextToken(text, comma + 1);
  }
  return [pairs, start];
}

/** The statements that are not inside another, of those whose path starts with one of `tops`. */
export function outline(text: string, tops: ReadonlySet<string | undefined>): Statement[] {
  const isWanted = ([top]: Path): boolean => tops.has(top);
  let [statements, start] = pairsAt(text, 0, [], isWanted);
  while (start < text.length) {
    const brackets = text[start + 1] === "[" ? 2 : 1;
    const [path, close] = keysAt(text, start + brackets);
    const [body, next] = pairsAt(text, close + brackets, path, isWanted);
    if (isWanted(path)) statements.push({ path, base: path, start, end: body.at(-1)?.end ?? close + brackets, body });
    start = next;
  }
  return statements;
}
