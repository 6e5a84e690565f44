import { fstatSync, writeSync } from "node:fs";
import { hasCode, type Problem } from "../engine/base/errors.ts";
import { stringifyExact } from "../engine/base/formats/exact-json.ts";
import type { Env } from "../engine/base/machine.ts";
import { oneLine, printable } from "../engine/base/text.ts";

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Paint = (style: keyof typeof STYLES, text: string) => string;

/** Looks at the descriptor first, because making `process.stdout` for a pipe loads Node's whole network stack. */
function isTerminal(): boolean {
  return fstatSync(1).isCharacterDevice() && process.stdout.isTTY;
}

/** Styles text for stdout, or leaves it plain for a pipe and under `NO_COLOR`. */
export function painter(env: Env): Paint {
  const coloured = isTerminal() && !env.NO_COLOR && env.TERM !== "dumb";
  return (style, text) => (coloured ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text);
}

/** Writes to stderr. If nobody reads it any more, as after `2>&1 | head`, the work goes on. */
export function writeStderr(text: string): void {
  if (process.stderr.listenerCount("error") === 0) process.stderr.on("error", () => {});
  process.stderr.write(text);
}

let progressShown = false;

/** Shows one line of progress on a terminal's stderr, in place of the last. Any other output clears it. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY) return;
  writeStderr(`\r\x1b[K${oneLine(text).slice(0, (process.stderr.columns || 80) - 1)}`);
  progressShown = true;
}

export function clearProgress(): void {
  if (progressShown) writeStderr("\r\x1b[K");
  progressShown = false;
}

let hasPrinted = false;

/** Writes a line to stdout. The caller makes others' text safe first, with `printable` or `oneLine`. */
export function print(text: string): void {
  clearProgress();
  let rest = Buffer.from(`${text}\n`);
  try {
    // Most commands print once, and that needs no stream. What a pipe will not take at once is left to one.
    if (!hasPrinted && !isTerminal()) rest = rest.subarray(writeSync(1, rest));
  } catch (error) {
    if (!hasCode(error, "EAGAIN")) rest = Buffer.alloc(0);
    onWriteError(error);
  }
  hasPrinted = true;
  if (rest.length === 0) return;
  if (process.stdout.listenerCount("error") === 0) process.stdout.on("error", onWriteError);
  process.stdout.write(rest);
}

function onWriteError(error: unknown): void {
  if (hasCode(error, "EPIPE", "EAGAIN", "ERR_STREAM_DESTROYED")) return;
  warn({ message: `Cannot write the output: ${String(error)}` });
  process.exitCode = 1;
}

/** JSON escapes the controls below a space itself, and `printable` spells the others as JSON does. */
export function printJson(value: unknown): void {
  print(printable(stringifyExact(value, 2)));
}

const ITEMS_PER_PRINT = 500;

/** Prints what `printJson` would for the items' reports, some at a time: a whole catalog's may not fit in a string. */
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
