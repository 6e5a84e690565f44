// The command lines of the processes that started this one, on Windows. Reading them takes a second of PowerShell, which
// a session spends in the background: its handshake goes ahead, and only its searches and calls wait.

import type { Env } from "./machine.ts";
import { powerShellOutput, powerShellOutputNow } from "./powershell.ts";

const LIMIT_MS = 30_000;
export const MAX_ANCESTORS = 8;
/**
 * A process that started after its supposed child has only been given the parent's id. Each character is printed as its
 * number, since PowerShell writes in an old code page.
 */
const QUERY = [
  `$all = Get-CimInstance Win32_Process; $it = $all | ? ProcessId -eq ${process.pid};`,
  `foreach ($depth in 1..${MAX_ANCESTORS}) { $child = $it;`,
  "$it = $all | ? { $_.ProcessId -eq $child.ParentProcessId -and $_.CreationDate -le $child.CreationDate };",
  "if (!$it.CommandLine) { break }; '>' + ([int[]][char[]]$it.CommandLine -join ',') }",
].join(" ");

let known: string[][] | undefined;
let reading: Promise<void> | undefined;
let role: "command" | "starting" | "session" = "command";

/** Splits a command line as the C runtime does. Backslashes escape only before a quote, and `""` in quotes is a quote. */
export function windowsArguments(line: string): string[] {
  const words: string[] = [];
  let [isQuoted, isInWord] = [false, false];
  for (const [token, slashes = "", quotes = ""] of line.matchAll(/(\\*)("+)|[ \t]|\\+|[^\\" \t]+/g)) {
    if (!isQuoted && (token === " " || token === "\t")) {
      isInWord = false;
      continue;
    }
    let text = quotes ? "\\".repeat(slashes.length >> 1) + '"'.repeat(slashes.length % 2) : token;
    for (let at = slashes.length % 2; at < quotes.length; at++) {
      if (isQuoted && at + 1 < quotes.length) text += quotes[at++];
      else isQuoted = !isQuoted;
    }
    words.push((isInWord ? words.pop() : "") + text);
    isInWord = true;
  }
  return words;
}

/** The program is spelt as on other systems, with forward slashes and without `.exe`, so that one pattern finds it. */
function linesIn(output: string): string[][] {
  const [, ...lines] = output.replace(/\s/g, "").split(">");
  return lines.map((codes) => {
    const text = codes.replace(/(\d+),?/g, (_, code: string) => String.fromCharCode(Number(code)));
    const [program = "", ...args] = windowsArguments(text);
    return [program.replaceAll("\\", "/").replace(/\.exe$/i, ""), ...args];
  });
}

/** Nearest first. There are none while they are being read in the background, or if PowerShell fails. */
export function windowsCommandLines(env: Env): string[][] {
  if (role === "starting") {
    reading ??= powerShellOutput(QUERY, env, LIMIT_MS)
      .then(linesIn, () => [])
      .then((lines) => {
        known = lines;
      });
  }
  if (!reading) known ??= linesIn(powerShellOutputNow(QUERY, env, LIMIT_MS));
  return known ?? [];
}

export function areAncestorsPending(): boolean {
  return !!reading && !known;
}

/** Whether a harness may have started this process as its server. */
export function isSessionProcess(): boolean {
  return role !== "command";
}

/**
 * Runs the start of a session. If that asks for the command lines, it gets none yet, and `ancestorsRead` resolves when
 * it has to ask again.
 */
export function withoutAncestorsYet<Result>(start: () => Result): { result: Result; ancestorsRead?: Promise<void> } {
  role = "starting";
  try {
    return { result: start(), ancestorsRead: reading };
  } finally {
    role = "session";
  }
}
