// Edits splice a text by offsets, so that comments, order, spacing and line ends elsewhere stay as they are. They come
// in batches, since a text may be many megabytes and a change may touch thousands of entries.

export type Path = readonly string[];

/** Sets the value at a path. Undefined removes it. Within one batch, no path may lie inside another. */
export type MemberEdit = readonly [path: Path, value: unknown];

export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Splice extends Span {
  readonly insert?: string;
}

/** A value's original source text, with its comments and digits. An edit that sets it writes that text unchanged. */
export class Excerpt {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export function insertion(at: number, insert: string): Splice {
  return { start: at, end: at, insert };
}

/** Applies splices, which must not overlap. Those at the same offset keep their order. */
export function spliced(text: string, splices: readonly Splice[]): string {
  let at = 0;
  const parts = splices
    .toSorted((a, b) => a.start - b.start)
    .map(({ start, end, insert = "" }) => {
      const part = text.slice(at, start) + insert;
      at = end;
      return part;
    });
  return parts.join("") + text.slice(at);
}

export function lineEndOf(text: string): string {
  if (text.includes("\r\n")) return "\r\n";
  return text.includes("\n") || !text.includes("\r") ? "\n" : "\r";
}

function isLineBreak(character: string | undefined): boolean {
  return character === "\n" || character === "\r";
}

/** The text with its last line ended, so that more can follow. */
export function withEndedLine(text: string, eol = lineEndOf(text)): string {
  return text === "" || isLineBreak(text.at(-1)) ? text : text + eol;
}

/** Where the run of `characters` that ends at `offset` starts. */
export function backOver(text: string, offset: number, characters: string): number {
  let at = offset;
  while (at > 0 && characters.includes(text.charAt(at - 1))) at--;
  return at;
}

/** Where the match of a sticky pattern at `offset` ends. Without one, that is `offset`. */
export function past(text: string, offset: number, pattern: RegExp): number {
  pattern.lastIndex = offset;
  return pattern.test(text) ? pattern.lastIndex : offset;
}

/** Joins the spans that have only what the sticky pattern `gap` matches between them. */
export function joined(text: string, spans: readonly Span[], gap: RegExp): Span[] {
  const runs: Span[] = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = runs.at(-1);
    if (last && past(text, last.end, gap) >= start) runs[runs.length - 1] = { start: last.start, end };
    else runs.push({ start, end });
  }
  return runs;
}

/** The cuts that take out `spans`, each with its line if nothing else stands on it. */
export function cuts(text: string, spans: readonly Span[]): Span[] {
  return joined(text, spans, /[ \t]*/y).map((span) => {
    const [start, end] = [backOver(text, span.start, " \t"), past(text, span.end, /[ \t]*/y)];
    const isAlone = (start === 0 || isLineBreak(text[start - 1])) && (end === text.length || isLineBreak(text[end]));
    return isAlone ? { start, end: past(text, end, /\r\n?|\n/y) } : span;
  });
}

/** An item of a comma-separated list. */
export interface Item extends Span {
  /** The offset of the comma after it. */
  readonly comma?: number;
}

/** The spans to cut in order to remove some items and their commas. A list without a trailing comma does not gain one. */
export function itemSpans<Each extends Item>(items: readonly Each[], isRemoved: (item: Each) => boolean): Span[] {
  const commaOf = ({ comma }: Item): Span[] => (comma === undefined ? [] : [{ start: comma, end: comma + 1 }]);
  const lastKept = items.at(-1)?.comma === undefined ? items.findLast((item) => !isRemoved(item)) : undefined;
  return [
    ...items.filter(isRemoved).flatMap((item) => [item, ...commaOf(item)]),
    ...(lastKept ? commaOf(lastKept) : []),
  ];
}
