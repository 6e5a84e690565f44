import sade from "sade";
import { RouterError } from "../engine/base/errors.ts";
import { nearest } from "../engine/base/text.ts";
import type { CommandModule } from "./invocation.ts";

/** What a person may want to do. The help lists the commands under these, in this order. */
export const GROUPS = {
  start: "Get started",
  watch: "See what is running",
  use: "Find and call",
  servers: "Manage servers",
  accounts: "Accounts and secrets",
  tune: "Save tokens and tune",
  leave: "Upgrade or leave",
  about: "About autorouter",
} as const;

/** The values that Tab offers for an argument: the name of a source in `completion/values.ts`, or the values themselves. */
export type Completes =
  | "nothing"
  | "commands"
  | "route"
  | "folders"
  | "files"
  | "kinds"
  | "skill modes"
  | "servers"
  | "servers and plugins"
  | "disabled servers"
  | "servers with a login"
  | "approvals"
  | "plugins"
  | "skills"
  | "ids"
  | "patterns"
  | "arguments"
  | "accounts"
  | "secrets"
  | readonly string[];

export interface Command {
  /** One word, or two for a subcommand. */
  readonly name: string;
  /** Its positional arguments: `<required>`, `[optional]`, and `...` for any number. */
  readonly words?: string;
  readonly group: keyof typeof GROUPS;
  /** It must fit beside the name in 80 columns. */
  readonly summary: string;
  /** What its own help adds to the summary. */
  readonly details?: string;
  /** Advice on a common mistake. It is shown in the help and with each usage error. */
  readonly hint?: string;
  readonly alias?: string;
  /**
   * Each flag's help, by its name. A flag that takes a value has a placeholder after its name, as in `limit N`. The
   * placeholder `[DIR]` marks an optional value, which defaults to the working folder. One that ends in `...` marks a
   * flag that may be repeated.
   */
  readonly flags?: Readonly<Record<string, string>>;
  /**
   * What Tab offers, by the name of a positional argument or by `--flag`. It is needed only where the names do not tell:
   * see `completion/candidates.ts`.
   */
  readonly completes?: Readonly<Record<string, Completes>>;
  /**
   * Whether the arguments after `--` are another program's command line. Otherwise they are more positional arguments.
   * Without `--`, that command line starts at the first word beyond `words`.
   */
  readonly takesRest?: true;
  /** A stray argument may be a secret, so no error repeats one. */
  readonly takesSecrets?: true;
  readonly load: () => Promise<CommandModule>;
}

export interface Flag {
  readonly name: string;
  readonly placeholder: string | undefined;
  readonly about: string;
}

export function flagsOf(command: Command): Flag[] {
  return Object.entries(command.flags ?? {}).map(([key, about]) => {
    const [name = key, placeholder] = key.split(" ");
    return { name, placeholder, about };
  });
}

export function subcommandsOf(commands: readonly Command[], word: string): Command[] {
  return commands.filter(({ name }) => name.startsWith(`${word} `));
}

function unknownCommand(commands: readonly Command[], word: string): RouterError {
  const family = subcommandsOf(commands, word).map(({ name }) => name);
  if (family.length > 0) return new RouterError("usage", `Choose one of: ${family.join(", ")}.`);
  const help = 'See "autorouter --help".';
  if (word.startsWith("-")) return new RouterError("usage", `Expected a command before "${word}".`, { fix: help });
  const names = commands.map(({ name }) => name);
  const guess = nearest(word, names);
  return new RouterError("usage", `Unknown command "${word}".`, {
    fix: guess ? `Did you mean "autorouter ${guess}"?` : help,
  });
}

/** Returns the command that `args` start with, and the arguments after its name. */
export function findCommand(commands: readonly Command[], args: readonly string[]): [Command, string[]] {
  // Without a default, sade ends the process at an unknown command, with an error that suggests nothing.
  const program = sade("autorouter").command("none", "", { default: true });
  for (const { name, alias } of commands) program.command(name, "", { alias });
  // sade is given only the words that appear in command names. Otherwise it would act on `-v`, and take `constructor`
  // for a command.
  const vocabulary = commands.flatMap(({ name, alias }) => [...name.split(" "), ...(alias ? [alias] : [])]);
  const end = args.findIndex((arg) => !vocabulary.includes(arg));
  const { name } = program.parse(["node", "autorouter", ...args.slice(0, end < 0 ? undefined : end)], { lazy: true });
  const command = commands.find((candidate) => candidate.name === name);
  if (!command) throw unknownCommand(commands, args[0] ?? "");
  return [command, args.slice(name.split(" ").length)];
}
