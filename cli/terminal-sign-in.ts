import { createInterface } from "node:readline";
import type { SignInUi } from "../engine/auth/sign-in-ui.ts";
import { printable } from "../engine/base/text.ts";
import { hasTerminal } from "./question.ts";
import { clearProgress } from "./render/output.ts";

const PROMPT = "Address or code: ";

function tell(text: string): void {
  clearProgress();
  process.stderr.write(printable(text));
}

/**
 * The sign-in dialogue at a terminal. It writes to stderr, which leaves stdout to the report. The redirect URL may be
 * typed or piped in.
 */
export const TERMINAL_SIGN_IN: SignInUi = {
  show: async ({ text }) => tell(`${text}\n`),

  async askRedirect({ text }, signal): Promise<string | undefined> {
    if (process.stdin.destroyed) return undefined;
    tell(`${text}\n`);
    // The terminal's own line editing stops at 1,024 characters on macOS, and a redirect can be longer.
    const terminal = hasTerminal();
    const lines = createInterface({ input: process.stdin, output: process.stderr, terminal, prompt: PROMPT, signal });
    let answer: string | undefined;
    lines.prompt();
    for await (const line of lines) {
      answer = line.trim() || undefined;
      if (answer) break;
      lines.prompt();
    }
    lines.close();
    // Only one answer is read from a pipe. Left open, it would keep this process alive.
    if (!terminal) process.stdin.destroy();
    if (!answer || !process.stdin.isTTY) tell("\n");
    return answer;
  },
};
