import type { Readable, Writable } from "node:stream";
import { styleText } from "node:util";
import { hasCode, type Problem } from "../engine/base/errors.ts";
import { stringifyExact } from "../engine/base/formats/exact-json.ts";
import type { Env } from "../engine/base/machine.ts";
import { oneLine, printable } from "../engine/base/text.ts";
import type { WithGaps } from "../engine/catalog/catalog.ts";
import { uncoveredCause, uncoveredRemedy } from "../engine/session/coverage-text.ts";

export type Paint = (style: "bold" | "dim" | "red" | "green" | "yellow" | "cyan", text: string) => string;

/** The shape of `process`. Node opens each of its streams at first use, so they are read only when needed. */
export interface Streams {
  readonly stdin: Readable & { readonly isTTY?: boolean; setRawMode?(isRaw: boolean): unknown };
  readonly stdout: Writable & { readonly isTTY?: boolean; readonly columns?: number; readonly rows?: number };
  readonly stderr: Writable & { readonly isTTY?: boolean };
  exitCode?: number | string | null;
}

const ITEMS_PER_PRINT = 500;
const PIPE_COLUMNS = 80;

/** A command's input and output: reports on stdout, and warnings, progress and questions on stderr. */
export class Terminal {
  readonly streams: Streams;
  readonly #env: Env;
  #stdout: Writable | undefined;
  #stderr: Writable | undefined;
  #isProgressShown = false;
  readonly #warned = new Set<string>();
  #isOutputLost = false;

  constructor(streams: Streams, env: Env) {
    this.streams = streams;
    this.#env = env;
  }

  /** Whether a person is there to answer a question. */
  get isInteractive(): boolean {
    return this.streams.stdin.isTTY === true && this.streams.stderr.isTTY === true;
  }

  get columns(): number {
    return this.streams.stdout.columns || PIPE_COLUMNS;
  }

  /** Whether anything that is printed can still be read. A pipe shows that its reader has gone only at the next write. */
  get isRead(): boolean {
    return !this.#isOutputLost && !this.streams.stdout.destroyed;
  }

  /** Styles text for stdout, or leaves it plain for a pipe and under `NO_COLOR`. */
  readonly paint: Paint = (style, text) => {
    const isColoured = this.streams.stdout.isTTY && !this.#env.NO_COLOR && this.#env.TERM !== "dumb";
    return isColoured ? styleText(style, text, { validateStream: false }) : text;
  };

  /** Writes a line to stdout. The caller must first pass any untrusted text through `printable` or `oneLine`. */
  print(text: string): void {
    this.clearProgress();
    this.#stdout ??= this.streams.stdout.on("error", (error) => this.#onPrintError(error));
    this.#stdout.write(`${text}\n`);
  }

  #onPrintError(error: unknown): void {
    this.#isOutputLost = true;
    if (hasCode(error, "EPIPE", "ERR_STREAM_DESTROYED")) return;
    this.warn({ message: `Cannot write the output: ${String(error)}` });
    this.streams.exitCode = 1;
  }

  /** `printable` escapes the control characters that JSON leaves raw. It uses JSON's own `\uXXXX`, so the value is unchanged. */
  printJson(value: unknown): void {
    this.print(printable(stringifyExact(value, 2)));
  }

  /** As `printJson`, on one line, for a command that goes on printing. */
  printJsonLine(value: unknown): void {
    this.print(printable(stringifyExact(value)));
  }

  /** Prints the items' reports as one JSON array, in batches, since a whole catalog may not fit in one string. */
  async printJsonList<Item>(items: readonly Item[], reportOf: (item: Item) => unknown): Promise<void> {
    if (items.length <= ITEMS_PER_PRINT) return this.printJson(items.map(reportOf));
    this.print("[");
    for (let at = 0; at < items.length; at += ITEMS_PER_PRINT) {
      const members = stringifyExact(items.slice(at, at + ITEMS_PER_PRINT).map(reportOf), 2).slice(2, -2);
      this.print(printable(members) + (at + ITEMS_PER_PRINT < items.length ? "," : ""));
      await new Promise((written) => this.streams.stdout.write("", written));
    }
    this.print("]");
  }

  /** Writes to stderr, in place of any line of progress. */
  tell(text: string): void {
    // The command goes on if the reader has gone, as after `2>&1 | head`.
    this.#stderr ??= this.streams.stderr.on("error", () => {});
    this.#stderr.write(this.#isProgressShown ? `\r\x1b[K${text}` : text);
    this.#isProgressShown = false;
  }

  /** Writes the cause to stderr, and the remedy on a second line. */
  warn({ message, fix }: Problem): void {
    this.tell(`autorouter: ${oneLine(message)}\n${fix ? `  ${oneLine(fix)}\n` : ""}`);
  }

  /** For a problem that several steps of one command may each meet. */
  warnOnce(problem: Problem): void {
    if (!this.#warned.has(problem.message)) this.warn(problem);
    this.#warned.add(problem.message);
  }

  /** Warns of each server or file that a result leaves out, with the remedy. */
  warnOfGaps({ uncovered, problems }: WithGaps<unknown>): void {
    for (const problem of problems) this.warnOnce(problem);
    for (const gap of uncovered) this.warn({ message: `Left out: ${uncoveredCause(gap)}`, fix: uncoveredRemedy(gap) });
  }

  /** Shows one line of progress, if stderr is a terminal. Any other output replaces it. */
  showProgress(text: string): void {
    // A terminal that is behind would only be shown reports that are out of date.
    if (!this.streams.stderr.isTTY || this.streams.stderr.writableNeedDrain) return;
    // With wrapping off, the terminal itself cuts the line to its width.
    this.tell(`\x1b[?7l${oneLine(text)}\x1b[?7h`);
    this.#isProgressShown = true;
  }

  clearProgress(): void {
    if (this.#isProgressShown) this.tell("");
  }

  /** Asks for one line. Returns an empty string if the input has ended. */
  async askLine(prompt: string): Promise<string> {
    const { createInterface } = await import("node:readline");
    this.tell(`${printable(prompt)} `);
    const lines = createInterface({ input: this.streams.stdin, terminal: false });
    const { value = "", done } = await lines[Symbol.asyncIterator]().next();
    lines.close();
    // A terminal echoes no line break for Ctrl-D.
    if (done) this.tell("\n");
    return value.trim();
  }

  /** Any answer other than "y" or "yes" counts as no. */
  async askYesOrNo(question: string): Promise<boolean> {
    return /^y(es)?$/i.test(await this.askLine(`${question} [y/N]`));
  }
}
