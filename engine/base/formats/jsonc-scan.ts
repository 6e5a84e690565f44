// Finds places in JSON with comments without building a syntax tree, which would take thirty times the text's memory.
// It checks nothing: on a text that does not parse it ends, with offsets that mean nothing.

import { stringEnd } from "./exact-json.ts";
import { type Item, past } from "./splice.ts";

/** A value, as a member of an object, an item of a list, or the whole text. A member starts with its key. */
export interface JsonNode extends Item {
  readonly key: string | number;
  readonly valueStart: number;
}

const SPACE = /[ \t\r\n]*/y;
const LINE_COMMENT = /[^\r\n]*/y;
const SCALAR = /[^\s,\]}/]*/y;

/** `start` itself, unless a whole comment starts there. */
function commentEnd(text: string, start: number): number {
  if (text.startsWith("//", start)) return past(text, start, LINE_COMMENT);
  const close = text.startsWith("/*", start) ? text.indexOf("*/", start + 2) : -1;
  return close < 0 ? start : close + 2;
}

function nextToken(text: string, offset: number): number {
  for (let at = offset; ; ) {
    const start = past(text, at, SPACE);
    at = commentEnd(text, start);
    if (at === start) return at;
  }
}

function valueEnd(text: string, start: number): number {
  if (text[start] === '"') return stringEnd(text, start);
  if (text[start] !== "{" && text[start] !== "[") return past(text, start, SCALAR);
  let [at, depth] = [start, 0];
  do {
    const character = text[at];
    if (character === '"') at = stringEnd(text, at);
    else if (character === "/") at = Math.max(at + 1, commentEnd(text, at));
    else {
      if (character === "{" || character === "[") depth++;
      else if (character === "}" || character === "]") depth--;
      at++;
    }
  } while (depth > 0 && at < text.length);
  return at;
}

/** A text of only comments has none. */
export function rootOf(text: string): JsonNode | undefined {
  const start = nextToken(text, 0);
  return start < text.length ? { key: "", start, valueStart: start, end: valueEnd(text, start) } : undefined;
}

export function childrenOf(text: string, parent: JsonNode): JsonNode[] {
  const opening = text[parent.valueStart];
  const children: JsonNode[] = [];
  if (opening !== "{" && opening !== "[") return children;
  for (let start = nextToken(text, parent.valueStart + 1); start < parent.end - 1; ) {
    const keyEnd = opening === "{" ? stringEnd(text, start) : start;
    const valueStart = opening === "{" ? nextToken(text, nextToken(text, keyEnd) + 1) : start;
    const end = valueEnd(text, valueStart);
    const next = nextToken(text, end);
    const key = opening === "{" ? JSON.parse(text.slice(start, keyEnd)) : children.length;
    children.push({ key, start, valueStart, end, comma: text[next] === "," ? next : undefined });
    start = nextToken(text, next + 1);
  }
  return children;
}

/** The text as plain JSON: without its comments and trailing commas. Any other fault stays in it. */
export function plainJson(text: string): string {
  const parts: string[] = [];
  let [kept, previous] = [0, ""];
  for (let at = 0; at < text.length; ) {
    const character = text.charAt(at);
    const isTrailing =
      character === "," && !"[{".includes(previous) && "]}".includes(text[nextToken(text, at + 1)] ?? ",");
    const end = isTrailing ? at + 1 : character === "/" ? commentEnd(text, at) : at;
    if (end > at) {
      parts.push(text.slice(kept, at));
      kept = at = end;
    } else {
      if (character > " ") previous = character;
      at = character === '"' ? stringEnd(text, at) : at + 1;
    }
  }
  return [...parts, text.slice(kept)].join(" ");
}
