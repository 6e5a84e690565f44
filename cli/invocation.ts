import { RouterError } from "../engine/base/errors.ts";
import type { Machine } from "../engine/base/machine.ts";

/** One run of one command. Its words and flags are already checked against the command table. */
export interface Invocation {
  readonly machine: Machine;
  readonly words: readonly string[];
  /** The arguments after `--`, for a command with `takesRest`. */
  readonly rest: readonly string[];
  /** The flags that take a value. */
  readonly values: Readonly<Record<string, string | undefined>>;
  /** The flags without a value that were given. */
  readonly switches: ReadonlySet<string>;
}

export type ExitCode = 0 | 1;

export interface CommandModule {
  run(invocation: Invocation): Promise<ExitCode>;
}

export function positiveInteger({ values }: Invocation, flag: string): number | undefined {
  const text = values[flag];
  if (text === undefined) return undefined;
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new RouterError("usage", `--${flag} takes a whole number above 0, not "${text}".`);
}

export function oneOf<Choice extends string>(
  { values }: Invocation,
  flag: string,
  choices: readonly Choice[],
): Choice | undefined {
  const text = values[flag];
  const choice = choices.find((candidate) => candidate === text);
  if (text === undefined || choice) return choice;
  throw new RouterError("usage", `--${flag} takes one of ${choices.join(", ")}, not "${text}".`);
}
