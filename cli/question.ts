import { printable } from "../engine/base/text.ts";
import { clearProgress } from "./render/output.ts";

export function hasTerminal(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** Asks for one line at the terminal. Returns an empty string if the input has ended. */
export async function askLine(prompt: string): Promise<string> {
  const { createInterface } = await import("node:readline");
  clearProgress();
  process.stderr.write(`${printable(prompt)} `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value = "", done } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  // A terminal echoes no line break for Ctrl-D.
  if (done) process.stderr.write("\n");
  return value.trim();
}

/** Any answer other than "y" or "yes" counts as no. */
export async function askYesOrNo(question: string): Promise<boolean> {
  return /^y(es)?$/i.test(await askLine(`${question} [y/N]`));
}
