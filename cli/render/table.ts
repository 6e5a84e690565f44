import stringWidth from "string-width";

/**
 * Lays out rows as aligned columns. The columns whose indexes are in `textColumns` are aligned left, and the rest
 * right.
 */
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
