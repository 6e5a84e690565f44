import { ratio, sumOf } from "../../../engine/audit/model/statistics.ts";
import { countText, percentText } from "../../../engine/audit/report/figures.ts";

export interface Row {
  /** The first cell is a name, and the others are figures. */
  readonly cells: readonly string[];
  /** The length of its bar, from 0 to 1. */
  readonly bar?: number;
  readonly note?: string;
  readonly isChosen?: boolean;
}

export interface Table {
  readonly heading: readonly string[];
  readonly rows: readonly Row[];
}

/**
 * A table of at most `maxRows` rows, largest first, with bars relative to the largest item. Items that do not fit are
 * summed in the last row.
 */
export function shareTable<Item>(
  heading: readonly string[],
  items: readonly Item[],
  maxRows: number,
  shareOf: (item: Item) => number,
  cellsOf: (item: Item) => string[],
): Table {
  const sorted = items.toSorted((a, b) => shareOf(b) - shareOf(a));
  const largest = sorted[0] === undefined ? 0 : shareOf(sorted[0]);
  const rowOf = (cells: string[], share: number): Row => ({
    cells: [...cells, percentText(share)],
    bar: Math.min(ratio(share, largest), 1),
  });
  const shown = items.length > maxRows ? maxRows - 1 : maxRows;
  const rows = sorted.slice(0, shown).map((item) => rowOf(cellsOf(item), shareOf(item)));
  const rest = sorted.slice(shown);
  const blanks = heading.slice(2).map(() => "");
  if (rest.length > 0) rows.push(rowOf([`${countText(rest.length)} more`, ...blanks], sumOf(rest, shareOf)));
  return { heading, rows };
}
