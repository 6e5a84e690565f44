import { statIfPresent } from "../../base/files/read.ts";
import type { Machine } from "../../base/machine.ts";
import type { Grant } from "./grant.ts";
import { encryptsGrants, grantWriter, keyNameIn, peekGrantFile, readGrantFile } from "./grant-file.ts";
import { fetchKey } from "./grant-key.ts";
import { grantFiles } from "./grant-paths.ts";

// Brings stored grants in line with `grantStore`, in either direction.

function isDue(stored: Grant | undefined, isEncrypting: boolean): boolean {
  // autorouter-mcp adds its tokens to a file of its own that we have encrypted.
  return !!stored && (isEncrypting ? !stored.encrypted || !!stored.tokens : !!stored.encrypted);
}

/** The files that are not stored as `grantStore` says. It never asks the keychain. */
export function grantsToConvert(machine: Machine, paths = grantFiles(machine)): string[] {
  const isEncrypting = encryptsGrants(machine);
  return paths.filter((path) => isDue(peekGrantFile(path).grant, isEncrypting));
}

async function fetchKeysOf(machine: Machine, paths: readonly string[], signal?: AbortSignal): Promise<void> {
  const names = paths.flatMap((path) => keyNameIn(peekGrantFile(path).grant) ?? []);
  for (const name of new Set(names)) await fetchKey(machine, name, signal);
}

/** Encrypts or decrypts every grant that is due, and returns their files. One whose key is lost is left as it is. */
export async function convertGrants(machine: Machine, signal?: AbortSignal): Promise<string[]> {
  const due = grantsToConvert(machine);
  if (due.length === 0) return [];
  await fetchKeysOf(machine, due, signal);
  const [write, { withGrantLock }] = await Promise.all([grantWriter(machine, signal), import("./grant-store.ts")]);
  const converted: string[] = [];
  for (const path of due) {
    await withGrantLock(path, () => {
      const { grant } = readGrantFile(machine, path);
      if (!grant) return;
      write(path, grant);
      converted.push(path);
    });
  }
  return converted;
}

/** Readies the grants at `paths` for a connection, so that reading them does not block while an unlock dialog waits. */
export async function openGrants(machine: Machine, paths: readonly string[], signal: AbortSignal): Promise<void> {
  const present = paths.filter((path) => statIfPresent(path));
  if (present.length === 0) return;
  await fetchKeysOf(machine, present, signal);
  if (grantsToConvert(machine, present).length > 0) await convertGrants(machine, signal);
}
