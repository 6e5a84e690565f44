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

/** "$1,234", "$12.34" or "$0.0012". A dash stands for calls without a price. */
export function usdText(usd: number | null, fineBelow = 0.01): string {
  if (usd === null) return "-";
  if (usd >= 999.995) return `$${countText(usd)}`;
  return `$${usd.toFixed(usd > 0 && usd < fineBelow ? 4 : 2)}`;
}

/** The date in local time, such as 2026-12-01. */
export function localDate(timeMs: number): string {
  return utcDate(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000);
}

/** The local date, with the time of day unless that is midnight. As an `end`, midnight belongs to the day before. */
export function localTime(timeMs: number, edge: "start" | "end" = "start"): string {
  const time = new Date(timeMs).toTimeString().slice(0, "00:00".length);
  return time === "00:00" ? localDate(edge === "end" ? timeMs - 1 : timeMs) : `${localDate(timeMs)} ${time}`;
}

export function utcDate(timeMs: number): string {
  return new Date(timeMs).toISOString().replace(/T.*/, "");
}

export function percentText(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

/** Formats a relative change as a signed percentage, such as "-12.5%". */
export function changeText(change: number): string {
  const size = percentText(Math.abs(change));
  return size === "0.0%" ? size : `${change < 0 ? "-" : "+"}${size}`;
}

/** Copies a report with every fraction rounded to four decimals and dollars to six, for its JSON form. */
export function rounded(report: object): unknown {
  const round = (key: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isInteger(value)
      ? Number(value.toFixed(key.startsWith("usd") ? 6 : 4))
      : value;
  return JSON.parse(JSON.stringify(report, round));
}
