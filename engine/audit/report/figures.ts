export const DAY_MS = 86_400_000;

const UNITS = ["", "k", "M", "B", "T"];

/** Formats a count to three significant digits: 950, 12.3k, 400k, 3.46B. */
export function tokensText(tokens: number): string {
  const rounded = Number(Math.round(tokens).toPrecision(3));
  const unit = Math.min(Math.floor((String(Math.abs(rounded)).length - 1) / 3), UNITS.length - 1);
  return `${Number((rounded / 1000 ** unit).toPrecision(3))}${UNITS[unit]}`;
}

export function countText(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** "1 call", "27,600 calls". */
export function countOf(count: number, noun: string): string {
  return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function bytesText(bytes: number): string {
  return tokensText(bytes).replace(/[a-z]?$/i, (unit) => ` ${unit === "B" ? "G" : unit}B`);
}

export function percentText(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

/** Formats a relative change as a signed percentage, such as "-12.5%". */
export function changeText(change: number): string {
  const size = percentText(Math.abs(change));
  return size === "0.0%" ? size : `${change < 0 ? "-" : "+"}${size}`;
}

/** Copies a report with every fraction rounded to four decimals, for its JSON form. */
export function rounded(report: object): unknown {
  const round = (_key: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isInteger(value) ? Number(value.toFixed(4)) : value;
  return JSON.parse(JSON.stringify(report, round));
}
