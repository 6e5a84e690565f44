import { SORT, termKey } from "./term-key.ts";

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
    return termKey(SORT.chunk, this.source, this.start, this.end);
  }

  text(): string {
    return this.source.slice(this.start, this.end);
  }
}
