import stringWidth from "string-width";

/** Lines of padded columns. Those numbered in `textColumns` are aligned left; the rest hold figures and are aligned right. */
export function tableLines(rows: readonly (readonly string[])[], textColumns: readonly number[] = [0]): string[] {
  const widths = (rows[0] ?? []).map((_, at) =>
    rows.reduce((most, row) => Math.max(most, stringWidth(row[at] ?? "")), 0),
  );
  const padded = (cell: string, at: number): string => {
    const padding = " ".repeat(Math.max(0, (widths[at] ?? 0) - stringWidth(cell)));
    return textColumns.includes(at) ? cell + padding : padding + cell;
  };
  return rows.map((row) => row.map(padded).join("  ").trimEnd());
}
