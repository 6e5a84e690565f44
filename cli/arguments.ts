import { parseArgs } from "node:util";
import { RouterError } from "../engine/base/errors.ts";
import { nearest } from "../engine/base/text.ts";
import { type Command, findCommand, flagsOf } from "./command.ts";
import { COMMANDS } from "./command-table.ts";
import type { Invocation, Surroundings } from "./invocation.ts";
import { hasLostQuotes, lostQuotes } from "./lost-quotes.ts";

export interface Parsed extends Omit<Invocation, keyof Surroundings> {
  readonly command: Command;
}

const HELP_FLAGS = ["--help", "-h"];
const JSON_PLACEHOLDERS = ["JSON", "SNIPPET"];

function usageError({ name, hint }: Command, message: string, guess?: string): RouterError {
  const advice = [guess && `Did you mean --${guess}?`, hint, `See "autorouter ${name} --help".`];
  return new RouterError("usage", message, { fix: advice.filter(Boolean).join(" ") });
}

/**
 * Rewrites the shorthands as commands: no arguments means `serve`, or `status` at a terminal, `--help` means `help`, and
 * `--version` means `version`.
 */
function withCommand(args: readonly string[], isAtTerminal: () => boolean): readonly string[] {
  const [first, ...more] = args;
  if (first === undefined) return [isAtTerminal() ? "status" : "serve"];
  if (first === "help" || args.some((arg) => HELP_FLAGS.includes(arg))) {
    return ["help", ...(first === "help" ? more : args).filter((arg) => !arg.startsWith("-"))];
  }
  return first === "-v" || first === "--version" ? ["version", ...more] : args;
}

function unknownFlag(command: Command, arg: string): RouterError {
  const written = arg.replace(/=.*/s, "");
  const typed = written.replace(/^-+/, "");
  const names = flagsOf(command).map(({ name }) => name);
  // Any two short words are within two edits of each other, so a short flag gets a suggestion only if it is a prefix.
  const guess =
    names.find((name) => typed && name.startsWith(typed)) ?? (typed.length > 2 ? nearest(typed, names) : undefined);
  return usageError(command, `Unknown flag ${written}.`, guess);
}

/** `parseArgs` does not support optional values, so a `[DIR]` flag without one is first given an empty value. */
function withDefaultFolders(command: Command, args: readonly string[]): string[] {
  const optional = flagsOf(command).flatMap(({ name, placeholder }) => (placeholder === "[DIR]" ? `--${name}` : []));
  return args.map((arg, at) => (optional.includes(arg) && (args[at + 1] ?? "--").startsWith("--") ? `${arg}=` : arg));
}

type Token = NonNullable<ReturnType<typeof parseArgs>["tokens"]>[number];

function tokensOf(command: Command, args: readonly string[]): Token[] {
  const options = Object.fromEntries(
    flagsOf(command).map(({ name, placeholder }) => [name, { type: placeholder ? "string" : "boolean" } as const]),
  );
  return parseArgs({ args: withDefaultFolders(command, args), options, strict: false, tokens: true }).tokens;
}

/**
 * `parseArgs` only splits the arguments. We check them here, because its strict mode allows a repeated flag and cannot
 * suggest a name.
 */
function parseFlags(
  command: Command,
  args: readonly string[],
): Pick<Parsed, "words" | "values" | "lists" | "switches"> {
  const flags = flagsOf(command);
  const words: string[] = [];
  const values: Record<string, string> = {};
  const lists: Record<string, string[]> = {};
  const switches = new Set<string>();
  for (const token of tokensOf(command, args)) {
    // Only in place of a file does a lone dash mean something: stdin.
    if (token.kind === "positional" && (token.value !== "-" || command.words === "<file>")) {
      words.push(token.value);
      continue;
    }
    const flag = token.kind === "option" && flags.find(({ name }) => `--${name}` === token.rawName);
    if (!flag) throw unknownFlag(command, args[token.index] ?? "");
    const { name, placeholder } = flag;
    if (name in values || switches.has(name)) throw usageError(command, `--${name} is given twice.`);
    if (!placeholder) {
      if (token.inlineValue) throw usageError(command, `--${name} takes no value.`);
      switches.add(name);
      continue;
    }
    const value = token.value || (placeholder === "[DIR]" ? "." : "");
    if (!value || (!token.inlineValue && value.startsWith("--"))) {
      throw usageError(command, `--${name} needs a value (${placeholder}).`);
    }
    // This comes before the other words are checked, since the shell may also have split the JSON at its spaces.
    if (JSON_PLACEHOLDERS.includes(placeholder) && hasLostQuotes(value)) {
      throw lostQuotes(
        `--${name}`,
        placeholder === "SNIPPET" ? `Or pipe it in, with "--${name} -".` : "Or write key=value.",
      );
    }
    if (placeholder.endsWith("...")) lists[name] = [...(lists[name] ?? []), value];
    else values[name] = value;
    if (!token.value) switches.add(name);
  }
  return { words, values, lists, switches };
}

function checkWords(command: Command, words: readonly string[]): void {
  const expected = command.words?.split(" ") ?? [];
  const missing = expected[words.length];
  if (missing?.startsWith("<")) throw usageError(command, `"${command.name}" needs ${missing}.`);
  if (words.length > expected.length && !command.words?.includes("...")) {
    const stray = command.takesSecrets ? "" : ` "${words[expected.length]}"`;
    throw usageError(command, `Unexpected argument${stray}.`);
  }
}

/**
 * Where another program's command line starts, if no `--` marks it: PowerShell drops a bare `--` on the way to the script
 * that npm installs. It starts at the first word that is neither the command's own nor a flag's value.
 */
function unmarkedRestAt(argv: readonly string[]): number | undefined {
  const command = COMMANDS.find(({ name, takesRest }) => takesRest && name === argv[0]);
  if (!command || HELP_FLAGS.includes(argv.at(-1) ?? "")) return undefined;
  const tokens = tokensOf(command, argv.slice(1));
  const at = tokens.filter(({ kind }) => kind === "positional")[command.words?.split(" ").length ?? 0]?.index;
  return at === undefined ? undefined : at + 1;
}

/** Refuses an unmarked command line that can be read in two ways. No error repeats a word, which may be a secret. */
function checkUnmarkedRest(command: Command, own: readonly string[], rest: readonly string[]): void {
  const flags = flagsOf(command);
  const optional = flags.find(({ name, placeholder }) => placeholder === "[DIR]" && own.at(-2) === `--${name}`);
  if (optional) throw usageError(command, `The word after --${optional.name} may be a folder, or start the command.`);
  const ours = [...flags.map(({ name }) => `--${name}`), ...HELP_FLAGS];
  const shared = ours.find((flag) => rest.some((word) => word.replace(/=.*/s, "") === flag));
  if (shared) throw usageError(command, `${shared} may be a flag of "${command.name}", or of the command.`);
}

/** `isAtTerminal` is asked only if no command is named, since finding out opens stdin. */
export function parseArguments(argv: readonly string[], isAtTerminal = (): boolean => false): Parsed {
  const isMarked = argv.includes("--");
  const end = isMarked ? argv.indexOf("--") : (unmarkedRestAt(argv) ?? argv.length);
  const [command, args] = findCommand(COMMANDS, withCommand(argv.slice(0, end), isAtTerminal));
  const rest = command.name === "help" ? [] : argv.slice(isMarked ? end + 1 : end);
  const given = parseFlags(command, args);
  const isRestUnmarked = !isMarked && rest.length > 0;
  if (isRestUnmarked) checkUnmarkedRest(command, args, rest);
  const words = command.takesRest ? given.words : [...given.words, ...rest];
  checkWords(command, words);
  return { ...given, command, words, rest: command.takesRest ? rest : [], isRestUnmarked, isBare: end === 0 };
}
