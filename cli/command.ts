import { RouterError } from "../engine/base/errors.ts";
import { nearest } from "../engine/base/text.ts";
import type { CommandModule } from "./invocation.ts";

export interface Command {
  /** One word, or two for a subcommand. */
  readonly name: string;
  /** Its words: `<required>`, `[optional]`, and `...` for any number. */
  readonly words?: string;
  readonly summary: string;
  /** What people get wrong. It follows the summary in the help, and each usage error. */
  readonly hint?: string;
  readonly alias?: string;
  /** By name. A flag that takes a value has a placeholder after its name, as in `limit N`. `[DIR]` may be left out for this folder. */
  readonly flags?: Readonly<Record<string, string>>;
  /** What follows `--` is a command line of its own, not more words. */
  readonly takesRest?: true;
  readonly load: () => Promise<CommandModule>;
}

interface Flag {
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

/** The command that `args` open with, and the arguments after its name. */
export function findCommand(commands: readonly Command[], args: readonly string[]): [Command, string[]] {
  for (const length of [2, 1]) {
    const name = args.slice(0, length).join(" ");
    const command = commands.find((candidate) => candidate.name === name || candidate.alias === name);
    if (command) return [command, args.slice(length)];
  }
  throw unknownCommand(commands, args[0] ?? "");
}
