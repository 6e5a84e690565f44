import { editFile, OWNER_ONLY } from "../base/files/edit.ts";
import type { Project } from "../base/files/project.ts";
import { statIfPresent } from "../base/files/read.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { isObject, type JsonObject, objectOf, stringsOf, valueAt } from "../base/formats/json.ts";
import { parseJsonc } from "../base/formats/jsonc.ts";
import { appendItem, editMembers, removeItem, removeMember, setMember } from "../base/formats/jsonc-edit.ts";
import { lineEndOf, type MemberEdit } from "../base/formats/splice.ts";
import type { Machine } from "../base/machine.ts";
import { fold } from "../capability/pattern.ts";
import { parseConfigFile } from "./config-file.ts";
import { projectKeys } from "./own-servers.ts";
import { configSchema } from "./schema.ts";
import { isTurnedOff } from "./server-entry.ts";
import { userConfigPath } from "./user-path.ts";

/** The key path of a table of servers: the global one, or that of a key in `projects`. */
export function serversPath(projectKey: string | undefined): string[] {
  return projectKey === undefined ? ["servers"] : ["projects", projectKey, "servers"];
}

/** Saves servers in the user's config, replacing any of the same names. */
export async function saveServers(
  machine: Machine,
  entries: ReadonlyMap<string, JsonObject>,
  projectKey?: string,
): Promise<void> {
  const path = userConfigPath(machine);
  await editFile(path, {
    change(text) {
      const saved = parseJsonc(path, text);
      const edits = [...entries].map(([name, entry]): MemberEdit => {
        const keys = [...serversPath(projectKey), name];
        // A new launch changes neither the rules that an adopt brought, nor which folders the entry reaches.
        const { adoptedFrom, subfolders } = objectOf(valueAt(saved, keys) ?? { subfolders: !!projectKey || undefined });
        return [keys, { adoptedFrom, ...entry, subfolders: entry.subfolders ?? subfolders }];
      });
      return editMembers(path, text, edits, lineEndOf(text));
    },
    verify: (text) => parseConfigFile(path, text, configSchema),
    mode: OWNER_ONLY,
  });
}

function withSettings(path: string, text: string, keys: readonly string[], value: unknown): string {
  if (!isObject(value)) return setMember(path, text, keys, value);
  return Object.entries(value).reduce((next, [key, inner]) => withSettings(path, next, [...keys, key], inner), text);
}

/** Saves settings in the user's config. Objects are merged key by key. */
export async function saveSettings(machine: Machine, settings: JsonObject): Promise<void> {
  const path = userConfigPath(machine);
  await editFile(path, {
    change: (text) => withSettings(path, text, [], settings),
    verify: (text) => parseConfigFile(path, text, configSchema),
    mode: OWNER_ONLY,
  });
}

/**
 * Removes a server from the user's config, and returns whether it was there. It works even if the config is invalid,
 * provided that it parses.
 */
export async function removeServer(machine: Machine, name: string, projectKey?: string): Promise<boolean> {
  const path = userConfigPath(machine);
  if (!statIfPresent(path)) return false;
  return editFile(path, {
    change: (text) => removeMember(path, text, [...serversPath(projectKey), name]),
    verify: (text) => parseJsonc(path, text),
    mode: OWNER_ONLY,
  });
}

/** Removes what turns an entry of the user's config off. One that holds no server goes whole. Returns whether it changed. */
export function turnOnEntry(machine: Machine, name: string, projectKey?: string): Promise<boolean> {
  const [path, keys] = [userConfigPath(machine), [...serversPath(projectKey), name]];
  return editFile(path, {
    change(text) {
      const entry = objectOf(valueAt(parseJsonc(path, text), keys));
      if (!isTurnedOff(entry)) return text;
      if (!entry.command && !entry.url) return removeMember(path, text, keys);
      const flags = ["disabled", "enabled"].filter((key) => isTurnedOff({ [key]: entry[key] }));
      return flags.reduce((next, key) => removeMember(path, next, [...keys, key]), text);
    },
    verify: (text) => parseConfigFile(path, text, configSchema),
    mode: OWNER_ONLY,
  });
}

/** An `allow` list in the user's config. `project` is its key in `projects`, unless the list is for every project. */
export interface AllowList {
  readonly project?: string;
  readonly patterns: readonly string[];
}

const allowPath = (project: string | undefined): string[] => (project ? ["projects", project, "allow"] : ["allow"]);

/** The lists of the user's config that apply to a project, starting with the one for every project. */
export function allowLists(machine: Machine, project: Project): AllowList[] {
  const files = new SourceFiles();
  const config = files.document(userConfigPath(machine));
  return [undefined, ...projectKeys(machine, project, objectOf(config.projects), files)].map((key) => ({
    project: key,
    patterns: stringsOf(valueAt(config, allowPath(key))),
  }));
}

/** Adds patterns to an `allow` list of the user's config, or removes them. Returns those that this changed. */
export async function editAllowList(
  machine: Machine,
  action: "add" | "remove",
  patterns: readonly string[],
  project?: string,
): Promise<string[]> {
  const path = userConfigPath(machine);
  const list = allowPath(project);
  let changed: string[] = [];
  await editFile(path, {
    change(text) {
      const present = stringsOf(valueAt(parseJsonc(path, text), list));
      const items =
        action === "add"
          ? [...new Set(patterns)].filter((pattern) => !present.includes(pattern))
          : present.filter((pattern) => patterns.some((given) => fold(given) === fold(pattern.trim())));
      changed = [...new Set(items)];
      return items.reduce((next, item) => (action === "add" ? appendItem : removeItem)(path, next, list, item), text);
    },
    verify: (text) => parseConfigFile(path, text, configSchema),
    mode: OWNER_ONLY,
  });
  return changed;
}
