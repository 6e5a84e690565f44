import { clipMiddle, oneLine } from "../../engine/base/text.ts";
import { type Measure, measureFor, shortened, wrapped } from "../render/fitting.ts";
import type { Paint } from "../terminal.ts";

export type Style = Parameters<Paint>[0];

export interface Column {
  readonly heading: string;
  readonly isNumber?: boolean;
  /** Its cells may be shortened to this many columns. */
  readonly least?: number;
  /** A cell of it that is shortened is given whole under its row, since commands take it. */
  readonly isKey?: boolean;
  /** If the table is too wide, the column with the lowest rank goes first. One without a rank stays. */
  readonly rank?: number;
}

export interface Cell {
  readonly text: string;
  readonly style?: Style;
}

export interface Row {
  /** One character in the margin. */
  readonly mark?: Cell;
  readonly cells: readonly Cell[];
  /** Shown under the row. */
  readonly notes?: readonly string[];
}

interface PageOptions {
  readonly columns: number;
  readonly paint: Paint;
  readonly width: Measure;
  /** Whether each line must fit a row, as when the page is drawn over the whole terminal. */
  readonly isScreen: boolean;
}

const GAP = 2;
const MARGIN = 2;
const MIN_COLUMNS = 24;
/** Longer lines of prose are hard to read. */
const MAX_TEXT_COLUMNS = 100;
const MAX_CELL_COLUMNS = 48;
const MAX_CELL_CHARS = 400;

/**
 * Collects the lines of a report. Only a command may be wider than the terminal. It makes all the text that it is given
 * safe to print.
 */
export class Page {
  readonly lines: string[] = [];
  readonly #columns: number;
  readonly #paint: Paint;
  readonly #width: Measure;
  readonly #isScreen: boolean;

  constructor({ columns, paint, width, isScreen }: PageOptions) {
    this.#columns = Math.max(columns, MIN_COLUMNS);
    this.#paint = paint;
    this.#width = width;
    this.#isScreen = isScreen;
  }

  blank(): void {
    if (this.lines.at(-1)) this.lines.push("");
  }

  /** `bar` is ours, and starts each line of a quotation. */
  text(text: string, indent = 0, style?: Style, bar = ""): void {
    const room = Math.min(this.#columns, MAX_TEXT_COLUMNS) - indent - bar.length;
    const lead = " ".repeat(indent) + (bar && this.#paint("dim", bar));
    for (const line of wrapped(oneLine(text), room, this.#width))
      this.lines.push(lead + this.#styled({ text: line, style }));
  }

  /** A command after the words that lead to it. A line break would end the command, so it is left to the terminal to wrap. */
  command(lead: string, command: string, indent: number, style: Style): void {
    const room = Math.min(this.#columns, MAX_TEXT_COLUMNS) - indent;
    if (this.#isScreen || this.#width(oneLine(lead + command)) <= room) {
      this.text(lead + command, indent, style);
      return;
    }
    this.text(lead, indent, style);
    this.lines.push(" ".repeat(indent) + this.#paint(style, oneLine(command)));
  }

  /** A column in which every cell is empty is left out. */
  table(columns: readonly Column[], rows: readonly Row[]): void {
    const texts = rows.map(({ cells }) => cells.map(({ text }) => clipMiddle(oneLine(text), MAX_CELL_CHARS)));
    const widths = this.#fitted(columns, texts);
    const line = (cells: readonly Cell[]): string =>
      cells
        .flatMap(({ text, style }, at) => {
          const columnWidth = widths[at];
          if (!columnWidth) return [];
          const shown = shortened(text, columnWidth, this.#width);
          const padding = " ".repeat(Math.max(0, columnWidth - this.#width(shown)));
          const styled = this.#styled({ text: shown, style });
          return columns[at]?.isNumber ? padding + styled : styled + padding;
        })
        .join(" ".repeat(GAP))
        .trimEnd();
    this.lines.push(`  ${line(columns.map(({ heading }) => ({ text: heading, style: "dim" })))}`);
    for (const [at, { mark = { text: " " }, cells, notes = [] }] of rows.entries()) {
      this.lines.push(
        `${this.#styled(mark)} ${line(cells.map((cell, its) => ({ ...cell, text: texts[at]?.[its] ?? "" })))}`,
      );
      const cut = texts[at]?.filter((text, its) => columns[its]?.isKey && this.#width(text) > (widths[its] ?? 0)) ?? [];
      for (const note of [...cut, ...notes]) this.text(note, 2 * MARGIN, "dim");
    }
  }

  #styled({ text, style }: Cell): string {
    return style && text ? this.#paint(style, text) : text;
  }

  /** The width of each column, which is zero if it is left out. */
  #fitted(columns: readonly Column[], texts: readonly (readonly string[])[]): number[] {
    const widths = columns.map(({ heading }, at) => {
      const widest = texts.reduce((most, row) => Math.max(most, this.#width(row[at] ?? "")), 0);
      return widest && Math.min(Math.max(widest, heading.length), MAX_CELL_COLUMNS);
    });
    const isTooWide = (some: readonly number[]): boolean =>
      some.reduce((sum, width) => sum + (width && width + GAP), MARGIN - GAP) > this.#columns;
    const least = (): number[] => widths.map((width, at) => Math.min(width, columns[at]?.least ?? width));
    const ranked = columns.flatMap(({ rank }, at) => (rank === undefined ? [] : { rank, at }));
    for (const { at } of ranked.sort((a, b) => a.rank - b.rank)) if (isTooWide(least())) widths[at] = 0;
    const floors = isTooWide(least()) ? widths.map(() => 0) : least();
    while (isTooWide(widths)) {
      const spare = widths.map((width, at) => width - (floors[at] ?? 0));
      const at = spare.lastIndexOf(Math.max(...spare));
      widths[at] = (widths[at] ?? 0) - 1;
    }
    return widths;
  }
}

/** Returns a function that lays a report out for any width. `data` holds all the text that `fill` will add. */
export async function layoutOf(
  paint: Paint,
  data: unknown,
  fill: (page: Page) => void,
): Promise<(columns: number, isScreen?: boolean) => string[]> {
  const width = await measureFor(JSON.stringify(data));
  return (columns, isScreen = false) => {
    const page = new Page({ columns, paint, width, isScreen });
    fill(page);
    return page.lines;
  };
}
