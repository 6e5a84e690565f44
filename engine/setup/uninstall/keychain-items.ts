import { keyNameIn, peekGrantFile } from "../../auth/store/grant-file.ts";
import { currentKeyName, keyNamePath } from "../../auth/store/grant-key.ts";
import { grantFiles } from "../../auth/store/grant-paths.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import type { Machine } from "../../base/machine.ts";
import { keychainRecordPath, readKeychainRecord } from "../../config/keychain-record.ts";
import { askKeychain, GRANT_KEYS, type KeychainRequest, SECRETS } from "../../secrets/keychain.ts";

// What `--purge` removes from the keychain. Several home folders can share one, so it goes by this one's records.

export type KeychainItem = Required<Pick<KeychainRequest, "service" | "name">>;

/** The items that this home folder stored. `kept` are the secrets that a file in `spared` still names. */
export function keychainItems(machine: Machine, spared: readonly string[]): { items: KeychainItem[]; kept: string[] } {
  const files = new SourceFiles();
  const texts = spared.map((path) => files.attempt(() => files.text(path), undefined) ?? "");
  const names = Object.keys(readKeychainRecord(machine).secrets);
  const kept = names.filter((name) => texts.some((text) => text.includes(JSON.stringify(name))));
  const keys = [
    files.attempt(() => currentKeyName(machine), undefined),
    ...grantFiles(machine).map((path) => keyNameIn(peekGrantFile(path).grant)),
  ];
  const items = [
    ...names.flatMap((name): KeychainItem[] => (kept.includes(name) ? [] : [{ service: SECRETS, name }])),
    ...[...new Set(keys)].flatMap((name): KeychainItem[] => (name ? [{ service: GRANT_KEYS, name }] : [])),
  ];
  return { items, kept };
}

export async function removeItems(machine: Machine, items: readonly KeychainItem[]): Promise<void> {
  for (const item of items) await askKeychain(machine, { action: "remove", ...item });
}

/** The files by which a later run finds the items. */
export function keychainRecords(machine: Machine): string[] {
  return [keychainRecordPath(machine), keyNamePath(machine)];
}
