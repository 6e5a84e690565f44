import { RouterError } from "../../base/errors.ts";
import type { Machine } from "../../base/machine.ts";
import { clip, oneLine } from "../../base/text.ts";
import type { SelectorCall, SelectorCli } from "../../harness/harness.ts";
import { type Exit, inScratchFolder, runProgram, withoutEnvSecrets } from "../../processes/program-run.ts";
import type { Question } from "./question.ts";
import type { Reply } from "./types.ts";

export interface Cli {
  readonly dialect: SelectorCli;
  readonly path: string;
  readonly model: string | undefined;
  readonly machine: Machine;
}

const MAX_OUTPUT_CHARS = 200_000;
const MAX_QUOTE_CHARS = 200;

function run(
  { dialect, path, machine }: Cli,
  args: readonly string[],
  input: string,
  signal: AbortSignal,
): Promise<Exit> {
  // If the CLI starts a router despite its flags, that router must not start another selector.
  const env = { ...dialect.environment?.(machine), AUTOROUTER_SELECTOR_MODE: "off" };
  return inScratchFolder("selector", (cwd) =>
    runProgram(machine, { path, args, env, cwd, input, maxOutputChars: MAX_OUTPUT_CHARS }, signal),
  );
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
  const quote = clip(oneLine(withoutEnvSecrets(said, cli.machine.env)), MAX_QUOTE_CHARS);
  throw new RouterError("provider-failed", `It exited with ${code ?? "a signal"}${quote && ` (${quote})`}.`);
}
