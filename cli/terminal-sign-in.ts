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
      // A pipe that is left open would keep this process alive. Only after a refusal is a second answer read from one.
      if (!isInteractive && /\berror=/.test(answer ?? "")) signal.addEventListener("abort", () => stdin.destroy());
      else if (!isInteractive) stdin.destroy();
      if (!answer || !stdin.isTTY) terminal.tell("\n");
      return answer;
    },

    async confirmIdentity(question, signal): Promise<boolean | undefined> {
      if (!terminal.isInteractive) return undefined;
      // A question that nobody answers must not keep this process alive after the login's time limit.
      const giveUp = (): unknown => terminal.streams.stdin.destroy();
      signal.addEventListener("abort", giveUp);
      return terminal.askYesOrNo(question).finally(() => signal.removeEventListener("abort", giveUp));
    },
  };
}
