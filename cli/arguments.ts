import sade from "sade";
import { RouterError } from "../engine/base/errors.ts";
import { nearest } from "../engine/base/text.ts";
import { type Command, findCommand, flagsOf } from "./command.ts";
import { COMMANDS } from "./command-table.ts";
import type { Invocation } from "./invocation.ts";

export interface Parsed extends Omit<Invocation, "machine"> {
  readonly command: Command;
}

/** sade takes `--no-x` for the negation of `--x`, so such a flag is parsed under another name. */
function parsedName(name: string): string {
  return name.replace(/^no-/, "no_");
}

function usageError({ name, hint }: Command, message: string, guess?: string): RouterError {
  const advice = [guess && `Did you mean --${guess}?`, hint, `See "autorouter ${name} --help".`];
  return new RouterError("usage", message, { fix: advice.filter(Boolean).join(" ") });
}

/** No arguments, `--help` and `--version` each stand for a command. */
function withCommand(args: readonly string[]): readonly string[] {
  const [first, ...more] = args;
  if (first === undefined) return ["serve"];
  if (first === "help" || args.includes("--help") || args.includes("-h")) {
    return ["help", ...(first === "help" ? more : args).filter((arg) => !arg.startsWith("-"))];
  }
  return first === "-v" || first === "--version" ? ["version", ...more] : args;
}

/**
 * Spells each flag as `--name=value` and refuses what sade would let through: an unknown or repeated flag, a missing
 * value, and a switch that takes the next word for its value (which would also turn `007` into 7).
 */
function strictFlags(command: Command, args: readonly string[]): string[] {
  const flags = flagsOf(command);
  const seen = new Set<string>();
  const pending = [...args];
  const spelt: string[] = [];
  for (let arg = pending.shift(); arg !== undefined; arg = pending.shift()) {
    if (!arg.startsWith("-")) {
      spelt.push(arg);
      continue;
    }
    const [, written = arg, inline] = /^([^=]*)=(.*)$/s.exec(arg) ?? [];
    const flag = flags.find(({ name }) => `--${name}` === written);
    if (!flag) {
      const names = flags.map(({ name }) => name);
      const typed = written.replace(/^-+/, "");
      // Any short word is within two edits of a short name.
      const guess =
        names.find((name) => typed && name.startsWith(typed)) ?? (typed.length > 2 ? nearest(typed, names) : undefined);
      throw usageError(command, `Unknown flag ${written}.`, guess);
    }
    if (seen.has(flag.name)) throw usageError(command, `${written} is given twice.`);
    seen.add(flag.name);
    if (!flag.placeholder && inline !== undefined) throw usageError(command, `${written} takes no value.`);
    const value = flag.placeholder ? (inline ?? (pending[0]?.startsWith("--") ? "" : pending.shift())) : "true";
    const given = value || (flag.placeholder === "[DIR]" && ".");
    if (!given) throw usageError(command, `${written} needs a value (${flag.placeholder}).`);
    spelt.push(`--${parsedName(flag.name)}=${given}`);
  }
  return spelt;
}

function checkWords(command: Command, words: readonly string[]): void {
  const expected = command.words?.split(" ") ?? [];
  const missing = expected[words.length];
  if (missing?.startsWith("<")) throw usageError(command, `"${command.name}" needs ${missing}.`);
  if (words.length > expected.length && !command.words?.includes("...")) {
    throw usageError(command, `Unexpected argument "${words[expected.length]}".`);
  }
}

export function parseArguments(argv: readonly string[]): Parsed {
  const dashes = argv.includes("--") ? argv.indexOf("--") : argv.length;
  const [command, args] = findCommand(COMMANDS, withCommand(argv.slice(0, dashes)));
  const rest = command.name === "help" ? [] : argv.slice(dashes + 1);
  const flags = flagsOf(command);
  const parsed = sade("autorouter")
    .command("run")
    .parse(["node", "autorouter", "run", ...strictFlags(command, args)], {
      lazy: true,
      string: flags.map(({ name }) => parsedName(name)),
    });
  const [given] = parsed.args as unknown as [Record<string, string | undefined> & { _: string[] }];
  const words = command.takesRest ? given._ : [...given._, ...rest];
  checkWords(command, words);
  return {
    command,
    words,
    rest: command.takesRest ? rest : [],
    values: Object.fromEntries(
      flags.filter((flag) => flag.placeholder).map(({ name }) => [name, given[parsedName(name)]]),
    ),
    switches: new Set(
      flags.filter((flag) => !flag.placeholder && given[parsedName(flag.name)]).map(({ name }) => name),
    ),
  };
}
