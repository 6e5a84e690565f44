import { styleText } from "node:util";
import { hasCode, type Problem } from "../../engine/base/errors.ts";
import { stringifyExact } from "../../engine/base/formats/exact-json.ts";
import type { Env } from "../../engine/base/machine.ts";
import { oneLine, printable } from "../../engine/base/text.ts";
import type { WithGaps } from "../../engine/catalog/catalog.ts";
import { uncoveredCause, uncoveredRemedy } from "../../engine/session/coverage-text.ts";

export type Paint = (style: "bold" | "dim" | "red" | "green" | "yellow" | "cyan", text: string) => string;

/** Styles text for stdout, or leaves it plain for a pipe and under `NO_COLOR`. */
export function painter(env: Env): Paint {
  const coloured = process.stdout.isTTY && !env.NO_COLOR && env.TERM !== "dumb";
  return (style, text) => (coloured ? styleText(style, text, { validateStream: false }) : text);
}

/**
 * Writes to stderr. Write errors are ignored, so that the command goes on if the reader has gone, as after `2>&1 |
 * head`.
 */
export function writeStderr(text: string): void {
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  process.stderr.write(text);
}

let progressShown = false;

/** Shows one line of progress on a terminal's stderr, in place of the last. Any other output clears it. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY) return;
  // With wrapping off, the terminal itself cuts the line to its width.
  writeStderr(`\r\x1b[K\x1b[?7l${oneLine(text)}\x1b[?7h`);
  progressShown = true;
}

export function clearProgress(): void {
  if (progressShown) writeStderr("\r\x1b[K");
  progressShown = false;
}

/** Writes a line to stdout. The caller must first pass any untrusted text through `printable` or `oneLine`. */
export function print(text: string): void {
  clearProgress();
  if (process.stdout.listenerCount("error") === 0) process.stdout.on("error", onWriteError);
  process.stdout.write(`${text}\n`);
}

function onWriteError(error: unknown): void {
  if (hasCode(error, "EPIPE", "ERR_STREAM_DESTROYED")) return;
  warn({ message: `Cannot write the output: ${String(error)}` });
  process.exitCode = 1;
}

/** `printable` escapes the control characters that JSON leaves raw. It uses JSON's own `\uXXXX`, so the value is unchanged. */
export function printJson(value: unknown): void {
  print(printable(stringifyExact(value, 2)));
}

/** Copies a report with every fraction rounded to four decimals, for its JSON form. */
export function rounded(report: object): unknown {
  const round = (_key: string, value: unknown): unknown =>
    typeof value === "number" && !Number.isInteger(value) ? Number(value.toFixed(4)) : value;
  return JSON.parse(JSON.stringify(report, round));
}

const ITEMS_PER_PRINT = 500;

/** Prints the items' reports as one JSON array, in batches, since a whole catalog may not fit in one string. */
export async function printJsonList<Item>(items: readonly Item[], reportOf: (item: Item) => unknown): Promise<void> {
  if (items.length <= ITEMS_PER_PRINT) return printJson(items.map(reportOf));
  print("[");
  for (let at = 0; at < items.length; at += ITEMS_PER_PRINT) {
    const members = stringifyExact(items.slice(at, at + ITEMS_PER_PRINT).map(reportOf), 2).slice(2, -2);
    print(printable(members) + (at + ITEMS_PER_PRINT < items.length ? "," : ""));
    await new Promise((written) => process.stdout.write("", written));
  }
  print("]");
}

/** Writes the cause to stderr, and the remedy on a second line. */
export function warn({ message, fix }: Problem): void {
  clearProgress();
  writeStderr(`autorouter: ${oneLine(message)}\n${fix ? `  ${oneLine(fix)}\n` : ""}`);
}

/** Warns on stderr of each server or file that a result leaves out, with the remedy. */
export function warnOfGaps({ uncovered, problems }: WithGaps<unknown>): void {
  for (const problem of problems) warn(problem);
  for (const gap of uncovered) warn({ message: `Left out: ${uncoveredCause(gap)}`, fix: uncoveredRemedy(gap) });
}
