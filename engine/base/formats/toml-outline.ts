// One TOML table can be written as a header, as dotted keys or inline, and be spread over the whole file. So an edit starts
// from an outline: the headers and `key = value` pairs, each with its full path and its offsets.
// Only an edit needs `toml-eslint-parser`, so nothing that runs at start-up may import this file.

import { type AST, ParseError, parseTOML } from "toml-eslint-parser";
import { hasCode, RouterError } from "../errors.ts";
import { MIB } from "../files/read.ts";
import { placeOf } from "./jsonc.ts";
import type { Item, Path, Span } from "./splice.ts";
import { parseToml } from "./toml.ts";

/** A header, which spans the pairs under it, or a pair. */
export interface Statement extends Item {
  readonly path: Path;
  /** For a header, its own path. For a pair, the path of the table that it is written in. */
  readonly base: Path;
  /** A header has none. */
  readonly valueStart?: number;
  /** The pairs under a header, or in a value that is an inline table. */
  readonly body: readonly Statement[];
}

/** A part of the text that is a TOML document by itself. Usually it is one table. */
interface Section extends Span {
  readonly topKeys: readonly string[];
}

/** The syntax tree takes a hundred times the text's memory or more, so a larger section could exhaust the heap. */
const MAX_SECTION_CHARS = 4 * MIB;
/** A line inside a multi-line string or list can match too. */
const HEADER_LIKE_LINE = /(?<=\n)[ \t]*\[/g;

/** Undefined if the text does not parse. */
function topKeysOf(text: string): string[] | undefined {
  try {
    return Object.keys(parseToml("", text));
  } catch (error) {
    if (hasCode(error, "bad-file")) return undefined;
    throw error;
  }
}

/**
 * Cuts a valid text before its headers, so that a syntax tree is built only for the tables being edited, one at a time.
 * A cut inside a string or a list leaves a section that does not parse, which is then extended to a later cut.
 */
function sectionsOf(text: string): Section[] {
  const cuts = [0, ...Array.from(text.matchAll(HEADER_LIKE_LINE), ({ index }) => index)];
  const sections: Section[] = [];
  for (let first = 0, count = 1; first < cuts.length; ) {
    const [start = 0, end = text.length] = [cuts[first], cuts[first + count]];
    const topKeys = topKeysOf(text.slice(start, end));
    if (topKeys) {
      sections.push({ start, end, topKeys });
      [first, count] = [first + count, 1];
    } else if (end < text.length) count *= 2;
    // Doubling can join tables that are valid only after those before them, such as `[a.b]` and then `[[a]]`.
    else return [{ start: 0, end, topKeys: topKeysOf(text) ?? [] }];
  }
  return sections;
}

function syntaxTree(file: string, text: string, { start, end }: Section): AST.TOMLProgram {
  const refusal = (offset: number, cause: string): RouterError =>
    new RouterError("bad-file", `${placeOf(file, text, start + offset)}: cannot be edited: ${cause}.`);
  if (end - start > MAX_SECTION_CHARS) throw refusal(0, `this table is over ${MAX_SECTION_CHARS / MIB} MiB`);
  try {
    // Without the line break, the parser gives no range to a lone digit that ends the text.
    return parseTOML(`${text.slice(start, end)}\n`, { tomlVersion: "1.1" });
  } catch (error) {
    if (error instanceof ParseError)
      throw refusal(
        error.index,
        error.message.replace(/^\w/, (it) => it.toLowerCase()),
      );
    // The parser passes all of a string's characters to one call, which overflows the stack at about 100,000.
    throw error instanceof RangeError ? refusal(0, "a value in this table is too long") : error;
  }
}

function statementsOf({ body: [top], tokens }: AST.TOMLProgram, offset: number): Statement[] {
  /** The offset of each comma, by the end of the token before it. */
  const commas = new Map<number | undefined, number>();
  for (const [at, { value, range }] of tokens.entries()) {
    if (value === ",") commas.set(tokens[at - 1]?.range[1], offset + range[0]);
  }
  const statementOf = (node: AST.TOMLTable | AST.TOMLKeyValue, base: Path): Statement => {
    const path = [...base, ...node.key.keys.map((key) => (key.type === "TOMLBare" ? key.name : key.value))];
    const span = { path, start: offset + node.range[0], end: offset + node.range[1] };
    if (node.type === "TOMLTable") return { ...span, base: path, body: node.body.map((it) => statementOf(it, path)) };
    const body = node.value.type === "TOMLInlineTable" ? node.value.body.map((it) => statementOf(it, path)) : [];
    return { ...span, base, valueStart: offset + node.value.range[0], comma: commas.get(node.range[1]), body };
  };
  return top.body.map((node) => statementOf(node, []));
}

/** The outermost statements of a valid text whose path starts with one of `topKeys`. */
export function outline(file: string, text: string, topKeys: ReadonlySet<string | undefined>): Statement[] {
  return sectionsOf(text)
    .filter((section) => section.topKeys.some((key) => topKeys.has(key)))
    .flatMap((section) => statementsOf(syntaxTree(file, text, section), section.start))
    .filter(({ path }) => topKeys.has(path[0]));
}
