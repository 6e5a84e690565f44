import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { RouterError } from "../engine/base/errors.ts";
import { printable } from "../engine/base/text.ts";
import { MAX_SECRET_CHARS } from "../engine/secrets/keychain.ts";
import type { Terminal } from "./terminal.ts";

async function piped({ streams: { stdin } }: Terminal): Promise<string> {
  let text = "";
  for await (const chunk of stdin.setEncoding("utf8")) {
    text += chunk;
    if (text.length > MAX_SECRET_CHARS + 2) break;
  }
  return text.replace(/^\uFEFF|\r?\n$/g, "");
}

/** Readline turns the terminal's echo off, and echoes to its output instead. Lines that are pasted together all count. */
async function typed(terminal: Terminal, prompt: string): Promise<string> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const reader = createInterface({ input: terminal.streams.stdin, output, terminal: true, historySize: 0 });
  terminal.tell(`${printable(prompt)} `);
  const lines: string[] = [];
  // A long paste comes in several pieces. The rest of a PEM block must not be left for the shell to read.
  const isInBlock = (): boolean => lines.findLast((line) => line.startsWith("-----"))?.includes("BEGIN") ?? false;
  try {
    return await new Promise((resolve, reject) => {
      reader.on("line", (line) => {
        lines.push(line);
        setImmediate(() => isInBlock() || resolve([...lines, ...(reader.line ? [reader.line] : [])].join("\n")));
      });
      reader.on("close", () => resolve(lines.join("\n")));
      reader.on("SIGINT", () => reject(new RouterError("declined", "Cancelled. Nothing is stored.")));
    });
  } finally {
    reader.close();
    terminal.tell("\n");
  }
}

/** Reads a value without echo. From a pipe it reads to the end, and drops one last line break. */
export function askSecret(terminal: Terminal, prompt: string): Promise<string> {
  return terminal.streams.stdin.isTTY ? typed(terminal, prompt) : piped(terminal);
}
