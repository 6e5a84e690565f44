// Finds where values are in JSON with comments, from the tokens of `jsonc-parser`'s scanner. Its syntax tree would take
// thirty times the text's memory, and its `visit` overflows the stack on deep nesting, which `JSON.parse` accepts.
// Nothing here validates: on a text that does not parse, these functions return, but their offsets are meaningless.

import { createScanner } from "jsonc-parser";
import { type Item, type Splice, spliced } from "./splice.ts";

/** A member of an object, which starts at its key; an item of a list; or the root, which ends where the text does. */
export interface JsonNode extends Item {
  readonly key: string | number;
  readonly valueStart: number;
}

/** A cursor over the tokens of a text. It skips blanks and comments. */
class Tokens {
  readonly #text: string;
  readonly #scanner: ReturnType<typeof createScanner>;
  /** Where the token before the current one ends. */
  previousEnd = 0;

  constructor(text: string, offset: number) {
    this.#text = text;
    this.#scanner = createScanner(text, true);
    this.#scanner.setPosition(offset);
    this.next();
  }

  get start(): number {
    return this.#scanner.getTokenOffset();
  }

  /** The token's first character, which tells its kind. Undefined at the end of the text. */
  get kind(): string | undefined {
    return this.#text[this.start];
  }

  get isCloser(): boolean {
    return this.kind === "}" || this.kind === "]";
  }

  next(): void {
    this.previousEnd = this.#scanner.getPosition();
    this.#scanner.scan();
  }

  /** Returns the current key, and moves past it and its colon. */
  takeKey(): string {
    const key = this.#scanner.getTokenValue();
    this.next();
    this.next();
    return key;
  }

  skipValue(): void {
    let depth = 0;
    do {
      if (this.kind === "{" || this.kind === "[") depth++;
      else if (this.isCloser) depth--;
      this.next();
    } while (depth > 0 && this.kind);
  }
}

/** Where the first token at or after `offset` starts. */
export function nextTokenAt(text: string, offset: number): number {
  return new Tokens(text, offset).start;
}

/** Undefined for a text that has only blanks and comments. */
export function rootOf(text: string): JsonNode | undefined {
  const start = nextTokenAt(text, 0);
  return start < text.length ? { key: "", start, valueStart: start, end: text.length } : undefined;
}

export function childrenOf(text: string, parent: JsonNode): JsonNode[] {
  const opening = text[parent.valueStart];
  if (opening !== "{" && opening !== "[") return [];
  const children: JsonNode[] = [];
  for (const tokens = new Tokens(text, parent.valueStart + 1); tokens.kind && !tokens.isCloser; ) {
    const { start } = tokens;
    const key = opening === "{" ? tokens.takeKey() : children.length;
    const valueStart = tokens.start;
    tokens.skipValue();
    const comma = tokens.kind === "," ? tokens.start : undefined;
    children.push({ key, start, valueStart, end: tokens.previousEnd, comma });
    if (comma !== undefined) tokens.next();
  }
  return children;
}

/** The text without its comments and trailing commas, for `JSON.parse`. Any other fault stays in it. */
export function plainJson(text: string): string {
  const scanner = createScanner(text);
  const dropped: Splice[] = [];
  let previous = "";
  /** The last token, if it is a comma after a value. */
  let comma: Splice | undefined;
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    const [start, end] = [scanner.getTokenOffset(), scanner.getPosition()];
    const kind = text.charAt(start);
    // A comment becomes a space, so that the tokens around it do not join.
    if (kind === "/" && end - start > 1 && !scanner.getTokenError()) dropped.push({ start, end, insert: " " });
    else if (kind > " ") {
      if (comma && (kind === "}" || kind === "]")) dropped.push(comma);
      comma = kind === "," && !"[{".includes(previous) ? { start, end } : undefined;
      previous = kind;
    }
  }
  return spliced(text, dropped);
}
