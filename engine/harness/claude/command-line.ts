import { basename, resolve } from "node:path";
import { type Ancestor, hasExactArguments, memoizeOnAncestors, readAncestors } from "../../base/ancestors.ts";
import { RouterError } from "../../base/errors.ts";
import { isObject, type JsonObject, objectOf, stringsOf, tryParse } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import type { HarnessContext } from "../harness.ts";
import type { Layer } from "../layers.ts";

// The rules on the command line of the Claude Code that started this process. They hold for that session only.

/** Rules from a command line, in the shape of a settings file. */
export interface FlagLayer extends Layer {
  /** False if we cannot be sure that this is a flag of the Claude Code which we serve. It then only restricts. */
  readonly canGrant: boolean;
}

export interface CommandLine {
  /** From `--allowedTools`, `--disallowedTools`, `--tools` and `--agents`. */
  readonly rules: readonly FlagLayer[];
  /** From `--settings`. */
  readonly settings: readonly FlagLayer[];
  /** From `--managed-settings`. */
  readonly managed: readonly FlagLayer[];
  /** Which of `user`, `project` and `local` settings it loads. Undefined means all. */
  readonly sources?: readonly string[];
}

interface Flag {
  readonly name: string;
  /** The words up to the next flag. */
  readonly words: string[];
  /** False if it may be part of a prompt. */
  readonly isCertain: boolean;
}

/** `npx` puts itself and a shell between Claude Code and us, and a wrapper script may add to those. */
const MAX_DEPTH = 5;
const SHELL = /^-?(sh|bash|dash|zsh|fish|ksh|cmd|pwsh|powershell)$/;
const ALIASES: Record<string, string> = {
  "--allowed-tools": "--allowedTools",
  "--disallowed-tools": "--disallowedTools",
};
/** Flags whose value is free text, which may itself look like a flag. */
const TEXT_FLAGS = new Set(["--system-prompt", "--append-system-prompt", "--name", "-n"]);
/** Flags that are followed by a list, or by one value. Words after any other flag may be the prompt. */
const LIST_FLAGS = new Set(["--allowedTools", "--disallowedTools", "--tools", "--mcp-config", "--add-dir"]);
const VALUE_FLAG =
  /^--(model|settings|setting-sources|effort|session-id|resume|permission-.*|max-.*|(in|out)put-format)$/;

export const RESOURCE_TOOL = "ReadMcpResourceTool";

const NO_FLAGS: CommandLine = { rules: [], settings: [], managed: [] };

function isClaude({ argv: [program = "", script = ""] }: Ancestor): boolean {
  const path = /^(node|bun)$/.test(basename(program)) ? script.replaceAll("\\", "/") : program;
  return /(^|\/)claude(\.exe)?$|\/claude\/versions\/[^/]+$|\/claude-(code|agent-sdk)\/cli\.js$/.test(path);
}

/** A shell, or a program such as `npx` that has our own command among its arguments. */
function isLauncher({ argv }: Ancestor): boolean {
  return SHELL.test(basename(argv[0] ?? "")) || /autorouter\S* serve\b/.test(argv.join(" "));
}

/** Unless `isExact`, the words come from `ps`, which does not show where a prompt ends. */
function parseFlags(args: readonly string[], isExact: boolean): Flag[] {
  const flags: Flag[] = [];
  let isCertain = true;
  for (const word of args) {
    const last = flags.at(-1);
    const isText = !!last && TEXT_FLAGS.has(last.name) && last.words.length === 0;
    if (word === "--" && isExact && !isText) break;
    if (word.startsWith("-") && !isText) {
      const [, written = "", value] = /^([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
      const name = ALIASES[written] ?? written;
      flags.push({ name, words: value === undefined ? [] : [value], isCertain });
      // A flag with `=` takes no further words.
      if (value !== undefined && isExact) flags.push({ name: "", words: [], isCertain });
      if (word === "--" || (!isExact && TEXT_FLAGS.has(name))) isCertain = false;
      continue;
    }
    const isValue = !!last && (LIST_FLAGS.has(last.name) || (VALUE_FLAG.test(last.name) && last.words.length === 0));
    isCertain &&= isExact || isValue;
    last?.words.push(word);
  }
  return flags;
}

/** The flags of the nearest Claude Code. A command line never changes, so it is read once. */
const nearestClaude = memoizeOnAncestors((machine: Machine): { flags: Flag[]; cwd?: string } | undefined => {
  // Claude Code is nearly always the parent, and on macOS each further ancestor costs a process.
  const parents = readAncestors(machine, 1);
  const ancestors = parents.some(isClaude) ? parents : readAncestors(machine, MAX_DEPTH);
  const at = ancestors.findIndex(isClaude);
  const claude = ancestors[at];
  if (!claude) return undefined;
  // With any other program in between, we serve that program, and Claude Code's grants are not meant for it.
  const startedUs = ancestors.slice(0, at).every(isLauncher);
  const flags = parseFlags(claude.argv.slice(1), hasExactArguments(machine));
  return { flags: flags.map((flag) => ({ ...flag, isCertain: flag.isCertain && startedUs })), cwd: claude.cwd };
});

/** Splits at commas and spaces, except within a rule's parentheses. */
function rulesIn(words: readonly string[]): string[] {
  return words.join(" ").match(/(?:[^\s,(]|\([^)]*\)?)+/g) ?? [];
}

/** The JSON that a flag gives, inline or in a file. If `ps` split the value at spaces, it spans several words. */
function documentOf({ machine, files }: HarnessContext, cwd: string | undefined, flag: Flag): Layer | undefined {
  for (let count = 1; count <= flag.words.length; count++) {
    const value = flag.words.slice(0, count).join(" ");
    const inline = tryParse(value);
    if (isObject(inline)) return { path: `Claude Code's ${flag.name}`, document: inline };
    if (value.trimStart().startsWith("{")) continue;
    const paths = [cwd ?? machine.cwd, machine.env.PWD ?? machine.cwd].map((dir) => resolve(dir, value));
    const path = paths.find((it) => files.watch(it));
    if (path) return { path, document: files.document(path) };
  }
  if (!flag.isCertain) return undefined;
  const [value = ""] = flag.words;
  const what = value.trimStart().startsWith("{") ? "its value" : value;
  throw new RouterError("bad-file", `Claude Code was started with ${flag.name}, and ${what} cannot be read.`);
}

/** We are not told which agent makes a call, so what one agent may not call, none may. */
function deniedToAgents(agents: JsonObject): string[] {
  return Object.values(agents)
    .flatMap((agent) => rulesIn(stringsOf(objectOf(agent).disallowedTools)))
    .filter((rule) => rule.startsWith("mcp__") && rule !== "mcp__*");
}

export function readCommandLine(context: HarnessContext): CommandLine {
  const { machine } = context;
  const claude = machine.env.CLAUDECODE || machine.env.CLAUDE_CODE_ENTRYPOINT ? nearestClaude(machine) : undefined;
  if (!claude) return NO_FLAGS;
  const all = (name: string): Flag[] => claude.flags.filter((flag) => flag.name === name);
  const permissions = ({ name, isCertain }: Flag, effect: string, rules: string[]): FlagLayer => ({
    path: `Claude Code's ${name}`,
    document: { permissions: { [effect]: rules } },
    canGrant: isCertain,
  });
  // Claude Code keeps only the last of a repeated flag, but a later one that may be prompt text must not hide it.
  const documents = (name: string): FlagLayer[] => {
    const flags = all(name);
    const last = flags.findLastIndex(({ isCertain }) => isCertain);
    return flags.slice(Math.max(last, 0)).flatMap((flag) => {
      const layer = documentOf(context, claude.cwd, flag);
      return layer ? { ...layer, canGrant: flag.isCertain } : [];
    });
  };
  const builtIn = rulesIn(all("--tools").flatMap(({ words }) => words));
  const readsResources = builtIn.includes("default") || builtIn.includes(RESOURCE_TOOL);
  const sources = all("--setting-sources").at(-1);
  return {
    rules: [
      ...all("--allowedTools").map((flag) => permissions(flag, "allow", rulesIn(flag.words))),
      ...all("--disallowedTools").map((flag) => permissions(flag, "deny", rulesIn(flag.words))),
      ...(readsResources ? [] : all("--tools").map((flag) => permissions(flag, "deny", [RESOURCE_TOOL]))),
      ...all("--disable-slash-commands").map((flag) => permissions(flag, "deny", ["Skill"])),
      ...documents("--agents").map((layer) => ({
        ...layer,
        document: { permissions: { deny: deniedToAgents(layer.document) } },
      })),
    ],
    settings: documents("--settings"),
    managed: documents("--managed-settings"),
    sources: all("--restricted").length > 0 ? [] : sources && rulesIn(sources.words.slice(0, 1)),
  };
}
