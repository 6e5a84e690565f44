import { hasCode, messageOf, problemOf } from "../base/errors.ts";
import { tryParse } from "../base/formats/json.ts";
import { HEADER_VALUE } from "../base/http/headers.ts";
import type { Machine } from "../base/machine.ts";
import { rememberSecrets } from "../base/redact.ts";
import { commandFor, oneLine } from "../base/text.ts";
import type { SecretSource } from "../config/secret-source.ts";
import { formsOfSecret } from "../config/secrets.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { outputOf } from "./command.ts";
import { type Patience, readSecret } from "./keychain.ts";
import { secretUnavailable } from "./unavailable.ts";

/**
 * The value in a command's output. A password manager prints notes under the password, so it is the first line, unless
 * the output is a document that is the secret as a whole.
 */
function valueIn(output: string, multiline: boolean | undefined): string {
  const text = output.replace(/^\uFEFF/, "");
  const isDocument = text.trimStart().startsWith("-----BEGIN ") || typeof tryParse(text) === "object";
  return (multiline ?? isDocument) ? text.replace(/\r?\n$/, "") : (text.split(/\r?\n|\r/, 1)[0] ?? "");
}

function remembered(value: string): string {
  rememberSecrets(formsOfSecret(value));
  return value;
}

async function bareValue(source: SecretSource, machine: Machine, patience: Patience): Promise<string> {
  if ("keychain" in source) {
    const { keychain: name } = source;
    const value = await readSecret(machine, name, patience);
    if (value) return remembered(value);
    throw secretUnavailable(`The keychain has no secret named ${name}.`, commandFor("secret set", name));
  }
  const value = valueIn(await outputOf(source.command, machine, patience), source.multiline);
  const fault = value.includes("\0") ? "a NUL character" : !value.trim() && "no value";
  if (fault) throw secretUnavailable(`The command ${oneLine(source.command[0] ?? "")} printed ${fault}.`);
  return remembered(value);
}

/**
 * Fetches a source's value anew, and has it redacted from then on. Throws `secret-unavailable`, or the reason of
 * `signal`. Nothing is cached, so the caller keeps the value for as long as its connection lasts.
 */
export async function fetchSecret(source: SecretSource, machine: Machine, signal?: AbortSignal): Promise<string> {
  return withPrefix(await bareValue(source, machine, { signal }), source.prefix);
}

/** A value as it is sent, given the name of its header if it is for one. */
export function withPrefix(value: string, prefix: string | undefined, header?: string): string {
  const text = header === undefined ? value : value.trim();
  const isBareToken = header?.toLowerCase() === "authorization" && !/\s/.test(text);
  return (prefix ?? (isBareToken ? "Bearer " : "")) + text;
}

function sendable(header: string): string {
  if (HEADER_VALUE.test(header)) return header;
  throw secretUnavailable("Its value has a line break, or a character that HTTP does not allow.");
}

/** The variables or headers of a server's `spec.fetched`. One at a time, so that the first failure ends it. */
export async function fetchValues(
  { name: server, spec }: LaunchableServer,
  machine: Machine,
  signal: AbortSignal,
): Promise<Record<string, string>> {
  const values: [string, string][] = [];
  for (const [name, source] of Object.entries(spec.fetched ?? {})) {
    try {
      const value = await bareValue(source, machine, { signal, limitSec: spec.startupTimeoutSec });
      values.push([
        name,
        spec.transport === "stdio"
          ? withPrefix(value, source.prefix)
          : sendable(withPrefix(value, source.prefix, name)),
      ]);
    } catch (error) {
      if (!hasCode(error, "secret-unavailable")) throw error;
      throw secretUnavailable(`${server} cannot get its ${oneLine(name)}. ${messageOf(error)}`, problemOf(error).fix);
    }
  }
  return Object.fromEntries(values);
}
