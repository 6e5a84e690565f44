import { join } from "node:path";
import { randomHex } from "../../base/digest.ts";
import { OWNER_ONLY, rewriteFile } from "../../base/files/edit.ts";
import { MIB, readText } from "../../base/files/read.ts";
import { type Machine, stateDir } from "../../base/machine.ts";
import {
  askKeychain,
  askKeychainNow,
  GRANT_KEYS,
  type KeychainAnswer,
  type KeychainRequest,
  storeItem,
} from "../../secrets/keychain.ts";

// The key that encrypts grants. Each key has a random name in the keychain and is never overwritten, since some locked
// keychains report an item as absent. Each grant names its key, and one file names the key for new grants.

export interface GrantKey {
  readonly name: string;
  readonly bytes: Buffer;
}

export const KEY_NAME = /^[\da-f]{16}$/;
const KEY_BYTES = 32;

/** By name, for as long as the process runs. Undefined for a key that the keychain was found not to have. */
const known = new Map<string, GrantKey | undefined>();

export function keyNamePath(machine: Machine): string {
  return join(stateDir(machine), "grant-key");
}

function nameIn(text: string | undefined): string | undefined {
  return KEY_NAME.exec(text?.trim() ?? "")?.[0];
}

/** The name of the key for new grants, if one was ever made. */
export function currentKeyName(machine: Machine): string | undefined {
  return nameIn(readText(keyNamePath(machine), MIB));
}

function request(name: string): KeychainRequest {
  return { action: "get", service: GRANT_KEYS, name };
}

function remember(name: string, { value = "" }: KeychainAnswer): GrantKey | undefined {
  const bytes = Buffer.from(value, "hex");
  return known.set(name, bytes.length === KEY_BYTES ? { name, bytes } : undefined).get(name);
}

/** Undefined if the keychain no longer has it. Throws if the keychain is locked or absent. */
export async function fetchKey(machine: Machine, name: string, signal?: AbortSignal): Promise<GrantKey | undefined> {
  return known.get(name) ?? remember(name, await askKeychain(machine, request(name), { signal }));
}

/** As `fetchKey`. It blocks the thread unless that has been called. */
export function keyNow(machine: Machine, name: string): GrantKey | undefined {
  return known.has(name) ? known.get(name) : remember(name, askKeychainNow(machine, request(name)));
}

/** The key for new grants. It is made if there is none, or if it is lost. Of two made at once, the first one named wins. */
export async function currentKey(machine: Machine, signal?: AbortSignal): Promise<GrantKey> {
  const seen = currentKeyName(machine);
  const present = seen && (await fetchKey(machine, seen, signal));
  if (present) return present;
  const [name, value] = [randomHex(8), randomHex(KEY_BYTES)];
  await storeItem(machine, { service: GRANT_KEYS, name, value }, { signal });
  try {
    await rewriteFile(keyNamePath(machine), (text) => (nameIn(text) === seen ? `${name}\n` : text), OWNER_ONLY);
    remember(name, { value });
  } finally {
    if (currentKeyName(machine) !== name) await askKeychain(machine, { action: "remove", service: GRANT_KEYS, name });
  }
  return currentKey(machine, signal);
}
