import * as z from "zod/mini";
import { isObject, type JsonObject, objectOf } from "../base/formats/json.ts";
import { optional } from "./setting.ts";

/** Where a value comes from that no file holds: a program's output, or the system keychain. */
export type SecretSource = (
  | { readonly command: readonly string[]; readonly multiline?: boolean }
  | { readonly keychain: string }
) & { readonly prefix?: string };

/** Names stay within what every system's keychain can store and list. */
export const KEYCHAIN_NAME = /^\w[\w.@+/-]{0,199}$/;
export const KEYCHAIN_NAME_RULE = "up to 200 letters, digits and _ . @ + / -, with a letter, digit or _ first";

const prefix = optional(
  z.string(),
  'Text put before the value. A bare token in Authorization gets "Bearer " by default.',
);

export const SOURCE_FORMS = '{"command": [PROGRAM, ARGS…]} or {"keychain": NAME}';

export const secretSourceSchema = z.union(
  [
    z.strictObject({
      command: z.array(z.string()).check(z.minLength(1)),
      multiline: optional(z.boolean(), "Whether all lines are the value. By default only those of PEM and JSON are."),
      prefix,
    }),
    z.strictObject({ keychain: z.string().check(z.regex(KEYCHAIN_NAME, `expected ${KEYCHAIN_NAME_RULE}`)), prefix }),
  ],
  `expected ${SOURCE_FORMS}`,
);

/** The source with the variables in its command filled in, and its keys in one order, since it is hashed. */
export function expandedSource(source: SecretSource, expand: (text: string) => string): SecretSource {
  const common = source.prefix === undefined ? {} : { prefix: source.prefix };
  if ("keychain" in source) return { keychain: source.keychain, ...common };
  const { command, multiline } = source;
  return { command: command.map((word) => expand(word)), ...(multiline !== undefined && { multiline }), ...common };
}

/** The values of an entry, as written, that may be sources, each with its key path. Only an account's has `bearerToken`. */
export function valuesIn(entry: unknown): [path: string[], value: unknown][] {
  const { env, headers, oauth, bearerToken } = objectOf(entry);
  const members = (table: string, values: unknown): [string[], unknown][] =>
    Object.entries(objectOf(values)).map(([name, value]) => [[table, name], value]);
  return [
    ...members("env", env),
    ...members("headers", headers),
    [["oauth", "clientSecret"], objectOf(oauth).clientSecret],
    [["bearerToken"], bearerToken],
  ];
}

/** Those that are sources. They may be invalid. */
export function sourcesIn(entry: unknown): [path: string[], source: JsonObject][] {
  return valuesIn(entry).filter((it): it is [string[], JsonObject] => isObject(it[1]));
}
