import stringWidth from "string-width";
import { clip, oneLine } from "../../../engine/base/text.ts";
import type { Paint } from "../../terminal.ts";
import type { Row, Table } from "./table.ts";

const INDENT = "  ";
const GAP = "  ";
const MIN_COLUMNS = 40;
const MAX_COLUMNS = 88;
const MAX_NAME_COLUMNS = 34;
const MIN_BAR_COLUMNS = 4;
const MAX_BAR_COLUMNS = 20;
const EIGHTHS = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/** Shortens a name to fit `columns`. A path is cut at its start, and any other name at its end. */
function fit(name: string, columns: number): string {
  if (stringWidth(name) <= columns) return name;
  const isPath = /^([~/]|[A-Z]:\\)/.test(name);
  for (let chars = columns; ; chars--) {
    const cut = isPath ? `…${name.slice(1 - chars).replace(/^[\udc00-\udfff]/, "")}` : clip(name, chars);
    if (stringWidth(cut) <= columns || chars <= 2) return cut;
  }
}

function barOf(length: number, columns: number): string {
  const eighths = Math.round(length * columns * 8);
  return "█".repeat(eighths >> 3) + EIGHTHS[eighths & 7];
}

/** Collects the lines of a report for a terminal. It makes all the text that it is given safe to print. */
export class TerminalLayout {
  readonly #lines: string[] = [];
  readonly #paint: Paint;
  readonly #columns: number;
  readonly #rewrite: (text: string) => string;

  constructor(paint: Paint, columns: number, rewrite: (text: string) => string) {
    this.#paint = paint;
    this.#columns = Math.min(Math.max(columns, MIN_COLUMNS), MAX_COLUMNS);
    this.#rewrite = rewrite;
  }

  toString(): string {
    return this.#lines.join("\n");
  }

  #safe(text: string): string {
    return oneLine(this.#rewrite(text));
  }

  blank(): void {
    if (this.#lines.length > 0 && this.#lines.at(-1) !== "") this.#lines.push("");
  }

  heading(text: string): void {
    this.blank();
    this.paragraph(text, "bold", "");
  }

  /** Adds a word-wrapped paragraph. `lead` starts the first line, and the other lines are indented to match. */
  paragraph(text: string, style?: Parameters<Paint>[0], lead = INDENT): void {
    const lines: string[] = [];
    for (const word of this.#safe(text).split(" ")) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length > 0 && lead.length + stringWidth(longer) < this.#columns) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    for (const [at, line] of lines.entries()) {
      this.#lines.push((at === 0 ? lead : " ".repeat(lead.length)) + (style ? this.#paint(style, line) : line));
    }
  }

  /** Adds a command or a setting without wrapping it, so that it can be copied. */
  code(text: string, lead: string): void {
    this.#lines.push(lead + this.#paint("cyan", this.#safe(text)));
  }

  /** Tables given together share their column widths. */
  tables(...tables: readonly Table[]): void {
    const rowsOf = ({ heading, rows }: Table): Row[] =>
      [{ cells: heading }, ...rows].map((row) => ({ ...row, cells: row.cells.map((cell) => this.#safe(cell)) }));
    const groups = tables.map(rowsOf);
    const all = groups.flat();
    const widest = (measure: (row: Row) => string | undefined): number =>
      all.reduce((most, row) => Math.max(most, stringWidth(measure(row) ?? "")), 0);
    const count = all.reduce((most, { cells }) => Math.max(most, cells.length), 0);
    const widths = Array.from({ length: count }, (_, column) => widest(({ cells }) => cells[column]));
    const figures = widths.slice(1).reduce((sum, width) => sum + GAP.length + width, 0);
    const notes = widest(({ note }) => note && GAP + note);
    const free = this.#columns - 1 - INDENT.length - figures - notes;
    const nameColumns = Math.min(widths[0] ?? 0, MAX_NAME_COLUMNS, Math.max(free, 8));
    const room = Math.min(free - nameColumns - GAP.length, MAX_BAR_COLUMNS);
    const barColumns = room < MIN_BAR_COLUMNS ? 0 : room;

    for (const rows of groups) {
      this.blank();
      for (const [at, { cells, bar, note, isChosen }] of rows.entries()) {
        const [name = "", ...rest] = cells;
        const fitted = fit(name, nameColumns);
        const padded = fitted + " ".repeat(Math.max(nameColumns - stringWidth(fitted), 0));
        const text = [padded, ...rest.map((cell, column) => cell.padStart(widths[column + 1] ?? 0))].join(GAP);
        const drawn = bar === undefined ? "" : barOf(bar, barColumns).padEnd(note ? barColumns : 0);
        const parts = [
          at === 0 ? this.#paint("dim", text) : isChosen ? this.#paint("green", text) : text,
          drawn && this.#paint(isChosen ? "green" : "cyan", drawn),
          note && this.#paint(isChosen ? "green" : "bold", note),
        ];
        this.#lines.push(INDENT + parts.filter(Boolean).join(GAP));
      }
    }
  }
}
