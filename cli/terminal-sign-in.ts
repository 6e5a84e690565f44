import { createInterface } from "node:readline";
import type { SignInUi } from "../engine/auth/sign-in-ui.ts";
import { printable } from "../engine/base/text.ts";
import type { Terminal } from "./terminal.ts";

const PROMPT = "Address or code: ";

/**
 * The sign-in dialogue at a terminal. It writes to stderr, which leaves stdout to the report. The redirect URL may be
 * typed or piped in.
 */
export function terminalSignIn(terminal: Terminal): SignInUi {
  return {
    show: async ({ text }) => terminal.tell(`${printable(text)}\n`),

    async askRedirect({ text }, signal): Promise<string | undefined> {
      const { stdin, stderr } = terminal.streams;
      if (stdin.destroyed) return undefined;
      terminal.tell(`${printable(text)}\n`);
      // The terminal's own line editing stops at 1,024 characters on macOS, and a redirect can be longer.
      const { isInteractive } = terminal;
      const lines = createInterface({ input: stdin, output: stderr, terminal: isInteractive, prompt: PROMPT, signal });
      let answer: string | undefined;
      lines.prompt();
      for await (const line of lines) {
        answer = line.trim() || undefined;
        if (answer) break;
        lines.prompt();
      }
      lines.close();
      // Only one answer is read from a pipe. Left open, it would keep this process alive.
      if (!isInteractive) stdin.destroy();
      if (!answer || !stdin.isTTY) terminal.tell("\n");
      return answer;
    },
  };
}
