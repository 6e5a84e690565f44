import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { unlessAborted } from "../base/abort.ts";
import { waitAtMost } from "../base/clock.ts";
import { joinedEnv } from "../base/environment.ts";
import { unlessItFails } from "../base/errors.ts";
import { removeTree, WAIT_MS } from "../base/files/in-use.ts";
import type { Env, Machine } from "../base/machine.ts";
import { redact } from "../base/redact.ts";
import { looksSecret } from "../config/secrets.ts";
import { startProgram } from "./program-start.ts";
import { Watchdog } from "./watchdog.ts";

// Runs a program once, outside any project: a harness for the selector or to check its config, or a secret's command.

export interface ProgramRun {
  readonly path: string;
  readonly args: readonly string[];
  /** Variables on top of the machine's. */
  readonly env: Env;
  readonly cwd: string;
  readonly input?: string;
  /** Of longer output only the end is kept. */
  readonly maxOutputChars: number;
  /** Ends the program once its stdout has reached that length. */
  readonly endsAtMaxOutput?: boolean;
}

export interface Exit {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** A grandchild may hold the pipes open after the program has ended. */
const LAST_OUTPUT_MS = 1000;

/** Runs `work` with an empty private folder, and then deletes that. */
export async function inScratchFolder<Result>(name: string, work: (dir: string) => Promise<Result>): Promise<Result> {
  const dir = mkdtempSync(join(tmpdir(), `autorouter-${name}-`));
  try {
    return await work(dir);
  } finally {
    // On Windows it stays for as long as a process that the program started runs in it.
    unlessItFails(() => removeTree(dir, WAIT_MS.short));
  }
}

/** Every process that the program started is ended afterwards, even after an error or an abort. */
export async function runProgram(machine: Machine, run: ProgramRun, signal: AbortSignal): Promise<Exit> {
  signal.throwIfAborted();
  const { path, args, cwd, input, maxOutputChars } = run;
  const env = joinedEnv(machine, machine.env, { CLAUDE_PROJECT_DIR: undefined, PWD: cwd }, run.env);
  // On Windows a watchdog costs a Node and a run of PowerShell, which is too much for a program that ends by itself.
  const watchdog = machine.platform === "win32" ? undefined : new Watchdog();
  const { child, processes } = startProgram({ command: path, args, env, cwd }, machine, watchdog);
  const output = { stdout: "", stderr: "" };
  for (const pipe of ["stdout", "stderr"] as const) {
    child[pipe]?.setEncoding("utf8").on("data", (text: string) => {
      output[pipe] = (output[pipe] + text).slice(-maxOutputChars);
      if (run.endsAtMaxOutput && output.stdout.length === maxOutputChars) child.kill("SIGKILL");
    });
  }
  // A write error is ignored: if the program exits without reading its input, its exit code tells what happened.
  child.stdin?.on("error", () => child.stdin?.destroy()).end(input);
  const closed = new Promise((resolve) => child.on("close", resolve));
  try {
    const [code] = await unlessAborted(once(child, "exit"), signal);
    await waitAtMost(machine.clock, LAST_OUTPUT_MS, closed);
    return { code, ...output };
  } finally {
    await processes.end();
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
    watchdog?.close();
  }
}

/** A program's output with the values of secret-looking variables redacted. */
export function withoutEnvSecrets(text: string, env: Env): string {
  return redact(
    text,
    Object.entries(env).flatMap(([name, value]) => (value && looksSecret(name) ? value : [])),
  );
}
