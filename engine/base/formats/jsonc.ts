import { printParseErrorCode, visit } from "jsonc-parser";
import { RouterError } from "../errors.ts";
import { memoize } from "../memoize.ts";
import { isObject, type JsonObject, tryParse } from "./json.ts";
import { childrenOf, type JsonNode, plainJson, rootOf } from "./jsonc-scan.ts";

export type KeyPath = readonly (string | number)[];

const CAUSES: Readonly<Record<string, string>> = {
  InvalidSymbol: "text that is not JSON; keys and strings need straight double quotes",
  InvalidNumberFormat: "a malformed number",
  PropertyNameExpected: "expected a key in double quotes",
  ValueExpected: "expected a value",
  ColonExpected: "expected a colon",
  CommaExpected: "expected a comma before this",
  CloseBraceExpected: "expected a closing brace",
  CloseBracketExpected: "expected a closing bracket",
  EndOfFileExpected: "text after the end of the JSON",
  UnexpectedEndOfComment: "a comment that is never closed",
  UnexpectedEndOfString: "a string that is not closed on its line",
  UnexpectedEndOfNumber: "a malformed number",
  InvalidUnicode: "a malformed \\u escape; a backslash in a path is written \\\\",
  InvalidEscapeCharacter: "an unknown escape; a backslash in a path is written \\\\",
  InvalidCharacter: "a control character, such as a tab, inside a string",
};

/** `FILE:LINE:COLUMN` of an offset. */
export function placeOf(file: string, text: string, offset: number): string {
  const lineEnd = /\r\n?|\n/g;
  let [line, lineStart] = [1, 0];
  while (lineEnd.test(text) && lineEnd.lastIndex <= offset) {
    line++;
    lineStart = lineEnd.lastIndex;
  }
  return `${file}:${line}:${offset - lineStart + 1}`;
}

/** Returns a function that gives `FILE:LINE:COLUMN` of the value at a path, or of the nearest value that holds it. */
export function placesIn(file: string, text: string): (path: KeyPath) => string {
  const children = memoize((node: JsonNode) => childrenOf(text, node));
  let root: JsonNode | undefined;
  return (path) => {
    root ??= rootOf(text);
    let node = root;
    for (const key of path) {
      const child = node && children(node).findLast((it) => it.key === key);
      if (!child) break;
      node = child;
    }
    return placeOf(file, text, node?.valueStart ?? 0);
  };
}

export function placeOfKey(file: string, text: string, path: KeyPath): string {
  return placesIn(file, text)(path);
}

/**
 * Throws at the first fault of a text that does not parse. The message of `JSON.parse` is not used, because it quotes
 * the text, which may hold secrets.
 */
function refuse(file: string, text: string): never {
  const onError = (error: number, offset: number): never => {
    const code = printParseErrorCode(error);
    const isOddSpace = code === "InvalidSymbol" && /\s/.test(text.charAt(offset));
    const cause = isOddSpace ? "a no-break or other special space; use a plain one" : (CAUSES[code] ?? code);
    throw new RouterError("bad-file", `${placeOf(file, text, offset)}: ${cause}.`);
  };
  try {
    visit(text, { onError }, { allowTrailingComma: true });
  } catch (error) {
    if (error instanceof RouterError) throw error;
  }
  throw new RouterError("bad-file", `${file}: is nested too deeply.`);
}

function parseValue(file: string, text: string): unknown {
  const value = tryParse(text);
  if (value !== undefined) return value;
  const plain = plainJson(text);
  const tolerated = /^[ \t\r\n]*$/.test(plain) ? {} : tryParse(plain);
  return tolerated === undefined ? refuse(file, text) : tolerated;
}

/** The object that a JSONC text holds. An empty text is an empty object. */
export function parseJsonc(file: string, text: string): JsonObject {
  const value = parseValue(file, text);
  if (isObject(value)) return value;
  throw new RouterError("bad-file", `${placeOfKey(file, text, [])}: expected an object in braces.`);
}
