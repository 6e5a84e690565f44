import { digest } from "../../base/digest.ts";
import { hasCode } from "../../base/errors.ts";
import { type JsonObject, stringOf, valueAt } from "../../base/formats/json.ts";
import type { Path } from "../../base/formats/splice.ts";
import type { Machine } from "../../base/machine.ts";
import { readKeychainRecord } from "../../config/keychain-record.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import { withPrefix } from "../../secrets/fetch.ts";
import { askKeychainNow, SECRETS } from "../../secrets/keychain.ts";
import { Draft } from "../plan/draft.ts";

// A harness's file can hold only text, so an entry that goes back to one needs its values from the keychain.

/** Replaces each source for which `textOf` has a text. A command is never run for this. */
function withTexts(entry: JsonObject, textOf: (path: Path, source: JsonObject) => string | undefined): JsonObject {
  const sources = sourcesIn(entry);
  if (sources.length === 0) return entry;
  const draft = new Draft("an entry", JSON.stringify(entry));
  for (const [path, source] of sources) draft.set(path, textOf(path, source) ?? source);
  return draft.get([]) as JsonObject;
}

/** Undefined if it cannot be had. Its entry then stays in our config. */
function keychainText(machine: Machine, path: Path, { keychain, prefix }: JsonObject): string | undefined {
  if (typeof keychain !== "string") return undefined;
  try {
    const { value } = askKeychainNow(machine, { action: "get", service: SECRETS, name: keychain });
    return value && withPrefix(value, stringOf(prefix), path[0] === "headers" ? path[1] : undefined);
  } catch (error) {
    if (hasCode(error, "secret-unavailable")) return undefined;
    throw error;
  }
}

function migratedDigest(machine: Machine, { keychain, prefix }: JsonObject): string | undefined {
  return prefix ? undefined : readKeychainRecord(machine).secrets[String(keychain)]?.digest;
}

/** The text that a harness's entry had at `path`, unless that was a variable. */
function literalAt(original: JsonObject, path: Path): string | undefined {
  const text = stringOf(valueAt(original, path));
  return text?.includes("${") && original.expand !== false ? undefined : text;
}

/** Our entry as it was adopted. `original` is the harness's entry, in our format. */
export function asAdopted(entry: JsonObject, original: JsonObject): JsonObject {
  return withTexts(entry, (path) => literalAt(original, path));
}

/** Our entry, with today's value wherever the harness had a plain one. Only a value that has changed needs the keychain. */
export function asRestored(entry: JsonObject, original: JsonObject, machine: Machine): JsonObject {
  return withTexts(entry, (path, source) => {
    const old = literalAt(original, path);
    if (old === undefined) return undefined;
    const isUnchanged = [old, old.trim()].map(digest).includes(migratedDigest(machine, source) ?? "");
    return isUnchanged ? old : keychainText(machine, path, source);
  });
}

/** An entry with its values from the keychain: all of them, or only those that were plain text before a migration. */
export function withKeychainValues(entry: JsonObject, machine: Machine, which: "all" | "migrated"): JsonObject {
  return withTexts(entry, (path, source) =>
    which === "all" || migratedDigest(machine, source) ? keychainText(machine, path, source) : undefined,
  );
}
