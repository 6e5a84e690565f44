// Works out from the command table what kind of word is being typed.
import { basename } from "node:path";
import type { Machine } from "../../engine/base/machine.ts";
import { type Command, type Completes, type Flag, findCommand, flagsOf, subcommandsOf } from "../command.ts";
import type { Candidate, Offer } from "./candidate.ts";
import type { TypedLine } from "./shell-words.ts";
import { type Given, valuesOf } from "./values.ts";

/** What the usual names stand for, in any command: a positional argument's, a flag's, or a flag's placeholder. */
const BY_NAME = new Map<string, Completes>([
  ["name", "servers"],
  ["names", "servers"],
  ["servers", "servers"],
  ["id", "ids"],
  ["patterns", "patterns"],
  ["file", "files"],
  ["key=value", "arguments"],
  ["command", "commands"],
  ["--server", "servers and plugins"],
  ["--account", "accounts"],
  ["KIND", "kinds"],
  ["DIR", "folders"],
  ["FILE", "files"],
]);

const HELP = { word: "--help", about: "Show the help" };
const VERSION = { word: "--version", about: "Print the version" };
const REDIRECTION = /^\d?(<|>>?)$/;

interface Arguments extends Pick<Given, "words" | "flags"> {
  /** The flag whose value comes next. */
  readonly open: Flag | undefined;
  readonly isAfterDashes: boolean;
}

const bare = (placeholder: string): string => placeholder.replace(/[<>[\]]|\.\.\./g, "");

/** Unlike the real parser, this refuses nothing. */
function readArguments(command: Command, args: readonly string[]): Arguments {
  const [words, flags] = [[] as string[], new Map<string, string>()];
  let open: Flag | undefined;
  for (const [at, arg] of args.entries()) {
    if (arg === "--") return { words: [...words, ...args.slice(at + 1)], flags, open: undefined, isAfterDashes: true };
    const [, name, value] = /^--([^=]*)(?:=(.*))?$/s.exec(arg) ?? [];
    if (name !== undefined) flags.set(name, value ?? "");
    else if (open) flags.set(open.name, arg);
    else words.push(arg);
    open = flagsOf(command).find((flag) => flag.name === name && flag.placeholder && value === undefined);
  }
  return { words, flags, open, isAfterDashes: false };
}

/** The next word of the commands whose names begin with `words`. */
function commandWords(commands: readonly Command[], words: readonly string[]): Candidate[] {
  const next = new Map<string, Candidate>();
  for (const { name, summary } of words.length > 0 ? subcommandsOf(commands, words.join(" ")) : commands) {
    const [word = "", ...more] = name.split(" ").slice(words.length);
    const family = (): string =>
      commandWords(commands, [...words, word])
        .map((it) => it.word)
        .join(", ");
    if (more.length === 0 || !next.has(word)) next.set(word, { word, about: more.length > 0 ? family() : summary });
  }
  return [...next.values()];
}

function unusedFlags(command: Command, { flags }: Arguments): Candidate[] {
  const unused = flagsOf(command).filter(({ name, placeholder }) => !flags.has(name) || placeholder?.endsWith("..."));
  return [...unused.map(({ name, about }) => ({ word: `--${name}`, about })), HELP];
}

/** `lead` is the start of the word that is not part of the value. */
function offerOf(completes: Completes, commands: readonly Command[], given: Given, lead = ""): Offer {
  const values =
    completes === "commands"
      ? commandWords(commands, given.words)
      : valuesOf(completes, { ...given, begun: given.begun.slice(lead.length) });
  return typeof values === "string" ? { paths: values, lead } : values.map((it) => ({ ...it, word: lead + it.word }));
}

function flagValues(command: Command, commands: readonly Command[], flag: Flag, given: Given, lead: string): Offer {
  const [key, placeholder] = [`--${flag.name}`, bare(flag.placeholder ?? "")];
  const completes = command.completes?.[key] ?? BY_NAME.get(key) ?? BY_NAME.get(placeholder) ?? "nothing";
  if (placeholder !== "NAMES") return offerOf(completes, commands, given, lead);
  const earlier = given.begun.slice(0, given.begun.lastIndexOf(",") + 1);
  return offerOf(completes, commands, given, earlier || lead);
}

/** Undefined if the command takes no further word. */
function positionalValues(command: Command, commands: readonly Command[], given: Given): Offer | undefined {
  const slots = command.words?.split(" ") ?? [];
  const slot = slots[given.words.length] ?? slots.find((it) => it.includes("..."));
  if (slot === undefined) return undefined;
  const name = bare(slot);
  const completes = command.completes?.[name] ?? (name.includes("|") ? name.split("|") : BY_NAME.get(name));
  return offerOf(completes ?? "nothing", commands, given);
}

/** A name that a repository or a server chose, such as `--yes`, must not become a flag. */
function withoutFlags(offer: Offer): Offer {
  return "paths" in offer ? offer : offer.filter(({ word }) => !word.startsWith("-"));
}

function offerAfter(commands: readonly Command[], machine: Machine, typed: readonly string[], begun: string): Offer {
  if (REDIRECTION.test(typed.at(-1) ?? "")) return { paths: "files", lead: "" };
  const isFlag = begun.startsWith("-");
  if (typed.length === 0 && isFlag) return [HELP, VERSION];
  const subcommands = isFlag ? [] : commandWords(commands, typed);
  if (subcommands.length > 0) return subcommands;

  const [command, args] = findCommand(commands, typed);
  const read = readArguments(command, args);
  const given = { ...read, machine, begun };
  if (read.isAfterDashes)
    return command.takesRest ? { paths: "files", lead: "" } : (positionalValues(command, commands, given) ?? []);
  if (isFlag) {
    const flag = flagsOf(command).find(({ name, placeholder }) => placeholder && begun.startsWith(`--${name}=`));
    return flag ? flagValues(command, commands, flag, given, `--${flag.name}=`) : unusedFlags(command, read);
  }
  if (read.open) return withoutFlags(flagValues(command, commands, read.open, given, ""));
  const values = positionalValues(command, commands, given);
  return values ? withoutFlags(values) : unusedFlags(command, read);
}

/** What can complete a command line. Throws if its command is unknown, or a file that it needs is broken. */
export function offerFor(commands: readonly Command[], machine: Machine, { before, begun }: TypedLine): Offer {
  // Variables or a word such as `command` may stand before the program, and an alias in its place.
  const program = before.findIndex((word) => basename(word) === "autorouter");
  const offer = offerAfter(commands, machine, before.slice(Math.max(program, 0) + 1), begun);
  if ("paths" in offer) return offer;
  // No argument can hold a NUL, or half of a surrogate pair.
  const fitting = offer.filter(({ word }) => word.startsWith(begun) && !/[\0\p{Cs}]/u.test(word));
  return [...new Map(fitting.map((it) => [it.word, it])).values()];
}
