import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import spawn from "cross-spawn";
import { unlessAborted } from "../../base/abort.ts";
import { waitAtMost } from "../../base/clock.ts";
import { RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { redact } from "../../base/redact.ts";
import { clip, oneLine } from "../../base/text.ts";
import { looksSecret } from "../../config/secrets.ts";
import { ProcessTree } from "../../downstream/stdio/process-tree.ts";
import { Watchdog } from "../../downstream/stdio/watchdog.ts";
import type { SelectorCall, SelectorCli } from "../../harness/harness.ts";
import type { Question } from "./question.ts";
import type { Reply } from "./types.ts";

export interface Cli {
  readonly dialect: SelectorCli;
  readonly path: string;
  readonly model: string | undefined;
  readonly machine: Machine;
}

interface Exit {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

const MAX_OUTPUT_CHARS = 200_000;
const MAX_QUOTE_CHARS = 200;
/** A grandchild may hold the pipes open after the program has ended. */
const LAST_OUTPUT_MS = 1000;

/**
 * Runs the program in an empty temporary folder. Every process that it started is ended afterwards, even after an error
 * or an abort.
 */
async function run({ path, machine }: Cli, args: readonly string[], input: string, signal: AbortSignal): Promise<Exit> {
  const cwd = mkdtempSync(join(tmpdir(), "autorouter-selector-"));
  // If the CLI starts a router despite its flags, that router must not start another selector.
  const env = { ...machine.env, AUTOROUTER_SELECTOR_MODE: "off", CLAUDE_PROJECT_DIR: undefined, PWD: cwd };
  const child = spawn(path, args, { cwd, env, detached: machine.platform !== "win32", windowsHide: true });
  const watchdog = new Watchdog();
  const processes = new ProcessTree(child, machine.platform, watchdog);
  const output = { stdout: "", stderr: "" };
  for (const pipe of ["stdout", "stderr"] as const) {
    child[pipe]?.setEncoding("utf8").on("data", (text: string) => {
      output[pipe] = (output[pipe] + text).slice(-MAX_OUTPUT_CHARS);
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
    watchdog.close();
    rmSync(cwd, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function runCommand(cli: Cli, call: SelectorCall, signal: AbortSignal): Promise<Exit> {
  const { optionalFlag } = cli.dialect;
  const { args, input } = cli.dialect.command(call);
  const exit = await run(cli, args, input, signal);
  const isFlagRefused = optionalFlag !== undefined && exit.code !== 0 && exit.stderr.includes(optionalFlag);
  return isFlagRefused ? run(cli, args.toSpliced(args.indexOf(optionalFlag), 1), input, signal) : exit;
}

export async function askCli(cli: Cli, { system, prompt }: Question, signal: AbortSignal): Promise<Reply> {
  const model = cli.model || cli.dialect.defaultModel;
  const { code, stdout, stderr } = await runCommand(cli, { system, prompt, model, machine: cli.machine }, signal);
  if (code === 0) return { text: stdout, model };
  // The cause is on the last line: of stdout for Claude Code (as when it is not logged in), and of stderr for Codex.
  const said = (stdout.trim() || stderr.trim()).split("\n").at(-1) ?? "";
  const secrets = Object.entries(cli.machine.env).flatMap(([name, value]) => (value && looksSecret(name) ? value : []));
  const quote = clip(oneLine(redact(said, secrets)), MAX_QUOTE_CHARS);
  throw new RouterError("provider-failed", `It exited with ${code ?? "a signal"}${quote && ` (${quote})`}.`);
}
