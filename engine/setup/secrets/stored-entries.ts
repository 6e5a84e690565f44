import { basename } from "node:path";
import { readRouting, routedName } from "../../accounts/routing.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { stringOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { sourcesIn } from "../../config/secret-source.ts";
import { userConfigPath } from "../../config/user-path.ts";
import { type OwnServer, ownServersIn } from "../plan/own-entries.ts";

const MAX_NAME_CHARS = 190;

/** An entry in one of the user's own files. An account's has its routed name. */
export interface StoredEntry extends OwnServer {
  readonly account?: string;
}

/** The entries of the user's config, for every folder, and those of accounts. Throws if a file does not parse. */
export function storedEntries(machine: Machine): StoredEntry[] {
  const config = userConfigPath(machine);
  return [
    ...ownServersIn(machine, config, new SourceFiles().document(config)),
    ...readRouting(machine).servers.map((server) => {
      const { account, name, entry, file } = server;
      return { config: file, path: ["accounts", account, "servers", name], name: routedName(server), account, entry };
    }),
  ];
}

export function labelOf({ name, project }: Pick<StoredEntry, "name" | "project">): string {
  return project === undefined ? name : `${name} (in ${project})`;
}

/** By each name in the keychain that these entries use: the servers that use it. */
export function keychainUses(entries: readonly StoredEntry[]): Map<string, string[]> {
  const uses = new Map<string, string[]>();
  for (const stored of entries) {
    for (const name of new Set(sourcesIn(stored.entry).flatMap(([, source]) => stringOf(source.keychain) ?? []))) {
      uses.set(name, [...(uses.get(name) ?? []), labelOf(stored)]);
    }
  }
  return uses;
}

/** The names that an entry's value may get in the keychain, in order of preference, as in `acme/crm/TOKEN` and `acme/crm/TOKEN-2`. */
export function* keychainNames(
  { name, project }: Pick<StoredEntry, "name" | "project">,
  key: string,
): Generator<string, never> {
  const parts = [...(project === undefined ? [] : [basename(project)]), name, key];
  const base = parts.map((part) => part.replace(/^\W|[^\w.@+-]/g, "_") || "_").join("/");
  for (let count = 1; ; count++) yield base.slice(0, MAX_NAME_CHARS) + (count > 1 ? `-${count}` : "");
}
