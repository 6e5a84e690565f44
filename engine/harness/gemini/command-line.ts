import { type Ancestor, hasExactArguments, memoizeOnAncestors, readAncestors } from "../../base/ancestors.ts";
import type { Machine } from "../../base/machine.ts";
import type { Mode } from "./policy-engine.ts";

/** What the command line of the Gemini CLI that started this process says about permissions. */
export interface CommandLine {
  /** The values of a flag, such as `allowed-tools`. Undefined if it was not given. */
  list(flag: string): string[] | undefined;
  /** Whether the flag may only be words of a prompt, which must grant nothing. */
  isDoubtful(flag: string): boolean;
  /** Undefined if that depends on whether it has a terminal, and this cannot be seen. */
  readonly isInteractive?: boolean;
  /** The mode of a headless run, if a flag gives it. Nobody is there to change it. */
  readonly mode?: Mode;
  readonly cwd?: string;
}

/** Gemini CLI is the parent, or is behind a launcher such as `npx` and its shell. */
const MAX_ANCESTORS = 4;
const PROGRAM = /(^|[/\\])gemini(\.[cm]?js)?$|[/\\]gemini-cli[/\\](bundle|dist)[/\\]/;
const PROMPT_FLAGS = ["p", "prompt", "i", "prompt-interactive"];
const SWITCHES = [
  "y",
  "yolo",
  "d",
  "debug",
  "s",
  "sandbox",
  "skip-trust",
  "acp",
  "experimental-acp",
  "screen-reader",
  "ignore-env",
];
const APPROVAL_MODES = new Map<string, Mode>([
  ["default", "default"],
  ["auto_edit", "autoEdit"],
  ["yolo", "yolo"],
]);
const NONE: CommandLine = { list: () => undefined, isDoubtful: () => false };

interface Flag {
  readonly name: string;
  readonly value: string;
  readonly followsPrompt: boolean;
}

function flagsOf(args: readonly string[]): Flag[] {
  const flags: Flag[] = [];
  let followsPrompt = false;
  for (let at = 0; at < args.length && args[at] !== "--"; at++) {
    const [, written, joined] = /^--?([\w-]+)(?:=(.*))?$/s.exec(args[at] ?? "") ?? [];
    const name = written?.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    if (name !== undefined) {
      const takesNext = joined === undefined && !SWITCHES.includes(name) && !args[at + 1]?.startsWith("-");
      flags.push({ name, value: joined ?? (takesNext ? (args[++at] ?? "") : ""), followsPrompt });
    }
    followsPrompt ||= name === undefined || PROMPT_FLAGS.includes(name);
  }
  return flags;
}

/** The arguments of a process, if it is Gemini CLI. Node's own options may come before the script. */
function geminiArguments({ argv }: Ancestor): string[] | undefined {
  const script = argv.findIndex((word, at) => at > 0 && !word.startsWith("-"));
  const at = [0, script].find((index) => PROGRAM.test(argv[index] ?? ""));
  return at === undefined ? undefined : argv.slice(at + 1);
}

export const commandLineOf = memoizeOnAncestors((machine: Machine): CommandLine => {
  // Gemini CLI sets this for whatever it starts, so no other session pays for reading the process table.
  if (machine.env.GEMINI_CLI !== "1") return NONE;
  const gemini = readAncestors(machine, MAX_ANCESTORS, (argv) => !geminiArguments({ argv })).find(geminiArguments);
  if (!gemini) return NONE;
  const flags = flagsOf(geminiArguments(gemini) ?? []);
  const named = (...names: string[]): Flag[] => flags.filter(({ name }) => names.includes(name));
  // On macOS the arguments come from `ps`, which does not show where a prompt ends.
  const isDoubtful = (flag: Flag): boolean => !hasExactArguments(machine) && flag.followsPrompt;
  const has = (...names: string[]): boolean => named(...names).some((flag) => !isDoubtful(flag));
  const isHeadless = has("p", "prompt") || machine.env.CI === "true";
  const isInteractive =
    has("acp", "experimental-acp", "i", "prompt-interactive") || (!isHeadless && gemini.hasTerminal);
  const [approval] = named("approval-mode", "y", "yolo").filter((flag) => !isDoubtful(flag));
  const mode = approval && APPROVAL_MODES.get(approval.value || "yolo");
  return {
    list(flag) {
      const values = named(flag).flatMap(({ value }) => value.split(","));
      return values.length > 0 ? values.map((value) => value.trim()) : undefined;
    },
    isDoubtful: (flag) => named(flag).some(isDoubtful),
    isInteractive,
    mode: isInteractive === false ? mode : undefined,
    cwd: gemini.cwd,
  };
});
