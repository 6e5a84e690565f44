import { RouterError } from "../engine/base/errors.ts";
import { type JsonObject, objectOf, tryParse } from "../engine/base/formats/json.ts";
import type { Machine } from "../engine/base/machine.ts";
import { findProgram } from "../engine/base/programs.ts";
import { type SecretSource, SOURCE_FORMS, secretSourceSchema } from "../engine/config/secret-source.ts";
import { programName } from "../engine/secrets/command.ts";
import { type EntryPlace, keychainNameFor } from "../engine/setup/entries/entry-place.ts";
import type { Invocation } from "./invocation.ts";
import { lostQuotes } from "./lost-quotes.ts";

// What `--env`, `--header` and `--secret` add to an entry. No error here repeats a word, since it may be a secret.

/** Splits a command line into words. Quotes group a word that has spaces, and are removed. */
export function splitCommandLine(line: string): string[] {
  return [...line.matchAll(/(?:"[^"]*"|'[^']*'|\S)+/g)].map(([word]) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}

function pairIn(flag: string, word: string, form: RegExp, expected: string): [string, string | undefined] {
  const [, name, value] = form.exec(word) ?? [];
  if (name === undefined) throw new RouterError("usage", `--${flag} takes ${expected}.`);
  return [name, value];
}

/** A value that is written as a secret's source is in the config stands for that source. */
function entryValue(text: string): string | SecretSource {
  // It would otherwise be saved as the value itself.
  if (/^'?\{\s*(command|keychain)\s*:/.test(text)) throw lostQuotes("a secret's source", "Or use --secret.");
  const written = objectOf(tryParse(text));
  if (!("command" in written || "keychain" in written)) return text;
  const { data } = secretSourceSchema.safeParse(written);
  if (data) return data;
  throw new RouterError("usage", `A value looks like a secret's source, but is not ${SOURCE_FORMS}.`);
}

/** It is checked before it is saved, since the token itself may have been given in its place. */
function commandSource(line: string, machine: Machine): SecretSource {
  const command = splitCommandLine(line);
  const [program = ""] = command;
  if (findProgram(programName(program, machine), machine.env)) return { command };
  throw new RouterError("usage", "What follows --secret NAME= is no program on PATH, and no full path of one.", {
    fix: "To give the value itself, write only --secret NAME. It is then asked for.",
  });
}

export interface WithValues {
  readonly entry: JsonObject;
  /** The values that must be asked for: by variable or header, the name under which the keychain will hold each. */
  readonly asked: ReadonlyMap<string, string>;
}

export function withValues({ machine, lists }: Invocation, place: EntryPlace, entry: JsonObject): WithValues {
  const { env = [], header = [], secret = [] } = lists;
  if (entry.url ? env.length > 0 : header.length > 0) {
    const [flag, other, kind] = entry.url ? ["env", "header", "an HTTP server"] : ["header", "env", "a local program"];
    throw new RouterError("usage", `--${flag} does nothing for ${kind}.`, { fix: `Use --${other}.` });
  }
  const asked = new Map<string, string>();
  const given = [
    ...env.map((word) => {
      const [name, value] = pairIn("env", word, /^([A-Za-z_]\w*)(?:=(.*))?$/s, "NAME=VALUE, or NAME to pass it on");
      return [name, entryValue(value ?? `\${${name}}`)] as const;
    }),
    ...header.map((word) => {
      const [name, value = ""] = pairIn("header", word, /^\s*([\w.-]+)\s*[:=]\s*(\S.*)$/s, '"NAME: VALUE"');
      return [name, entryValue(value)] as const;
    }),
    ...secret.map((word) => {
      const [name, line] = pairIn("secret", word, /^([A-Za-z_][\w-]*)(?:=\s*(\S.*))?$/s, "NAME, or NAME=COMMAND");
      if (line) return [name, commandSource(line, machine)] as const;
      asked.set(name, keychainNameFor(machine, place, name));
      return [name, { keychain: asked.get(name) }] as const;
    }),
  ];
  if (given.length === 0) return { entry, asked };
  const table = entry.url ? "headers" : "env";
  const folded = (name: string): string => (entry.url ? name.toLowerCase() : name);
  const names = new Set(given.map(([name]) => folded(name)));
  if (names.size < given.length) throw new RouterError("usage", "A variable or header is given twice.");
  const kept = Object.entries(objectOf(entry[table])).filter(([name]) => !names.has(folded(name)));
  // These keys would win over the new header.
  const { bearerToken, bearerTokenEnv, ...rest } = entry;
  return {
    entry: {
      ...(entry.url && names.has("authorization") ? rest : entry),
      [table]: Object.fromEntries([...kept, ...given]),
    },
    asked,
  };
}
