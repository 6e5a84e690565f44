import { RouterError } from "../base/errors.ts";
import { projectFiles } from "../base/files/project.ts";
import { isObject, type JsonObject, objectOf } from "../base/formats/json.ts";
import { harnessSpelling } from "../capability/guards.ts";
import type { DeclaredServer, ParsedEntry } from "../config/declared-server.ts";
import { isTurnedOff } from "../config/server-entry.ts";
import type { HarnessContext, Judge } from "./harness.ts";

/** One of a harness's config files. */
export interface Layer {
  readonly path: string;
  readonly document: JsonObject;
  /** For a file in the repository, the project folder that it configures. */
  readonly folder?: string;
}

export interface LayerPaths {
  readonly user: readonly string[];
  /** Relative to each of the project's folders. */
  readonly project?: readonly string[];
}

function locate({ project, files }: HarnessContext, paths: LayerPaths): Omit<Layer, "document">[] {
  const exists = (path: string): boolean => files.watch(path);
  const user = paths.user.filter(exists).map((path) => ({ path }));
  return [...user, ...projectFiles(project, paths.project ?? [], paths.user, exists)];
}

/** Where harnesses keep lists that restrict. Readers skip a value of another type, which would lift its rules. */
const RESTRICTING_LISTS: readonly (readonly [table: string | undefined, ...lists: string[]])[] = [
  [undefined, "deniedMcpServers", "disabledMcpServers", "disabledSkills", "excludeTools", "rule"],
  ["permissions", "deny", "ask"],
  ["tools", "exclude"],
  ["mcp", "excluded", "allowed"],
];

function refuseWrongTypes({ path, document }: Layer): void {
  for (const [key, ...lists] of RESTRICTING_LISTS) {
    const table = key === undefined ? document : (document[key] ?? {});
    if (!isObject(table)) throw new RouterError("bad-file", `${path}: "${key}" must be an object.`);
    // A lone text is read as a list of one.
    const wrong = lists.find((list) => !Array.isArray(table[list] ?? []) && typeof table[list] !== "string");
    if (wrong) throw new RouterError("bad-file", `${path}: "${key ? `${key}.` : ""}${wrong}" must be a list.`);
  }
}

/** Reads the files that exist, the user's first. They may hold rules, so a broken one throws. */
export function ruleLayers(context: HarnessContext, paths: LayerPaths): Layer[] {
  return locate(context, paths).map((file) => {
    const layer = { ...file, document: context.files.document(file.path) };
    refuseWrongTypes(layer);
    return layer;
  });
}

/** Like `ruleLayers`, for files that are safe to go on without. A broken one is reported and read as empty. */
export function serverLayers(context: HarnessContext, paths: LayerPaths): Layer[] {
  const { files } = context;
  return locate(context, paths).map((file) => ({
    ...file,
    document: files.attempt(() => files.document(file.path), {}),
  }));
}

export function serverTable({ path, document }: Layer, key: string): JsonObject {
  const table = document[key] ?? {};
  if (isObject(table)) return table;
  throw new RouterError("bad-file", `${path}: "${key}" must be an object of servers by name.`);
}

/** How one harness writes its servers. */
export interface Dialect {
  readonly source: string;
  /** The key of its table of servers. */
  readonly key: string;
  /** Parses one entry. `include` reads a file that the entry names, and makes its text part of what is approved. */
  read(entry: JsonObject, layer: Layer, include: (path: string) => string): ParsedEntry;
  readonly restrict?: Judge;
  /** An entry with none of these keys only adjusts a server of the same name in an earlier file. */
  readonly launchKeys?: readonly string[];
}

export function declareServers(
  { files }: HarnessContext,
  layers: readonly Layer[],
  dialect: Dialect,
): DeclaredServer[] {
  const { source, key, launchKeys } = dialect;
  const entries = layers.flatMap((layer) =>
    Object.entries(files.attempt(() => serverTable(layer, key), {})).map(([name, entry]) => ({ layer, name, entry })),
  );
  const first = new Map(entries.toReversed().map((found) => [found.name, found]));
  const isAdjustment = (found: (typeof entries)[number]): boolean =>
    first.get(found.name) !== found &&
    !!launchKeys?.every((launchKey) => objectOf(found.entry)[launchKey] === undefined);
  const turnedOff = new Set(
    entries.filter((it) => isAdjustment(it) && isTurnedOff(objectOf(it.entry))).map(({ name }) => name),
  );
  return entries
    .filter((found) => !isAdjustment(found))
    .map(({ layer, name, entry }) => {
      const included: string[] = [];
      const include = (path: string): string => {
        const text = files.text(path);
        if (text === undefined) throw new RouterError("bad-file", `it needs ${path}, which does not exist`);
        included.push(text);
        return text;
      };
      const parsed = turnedOff.has(name) ? OFF : readSafely(entry, (object) => dialect.read(object, layer, include));
      const fromRepository = layer.folder === undefined ? undefined : { written: entry, included };
      const { isOff, policies, barredBy, allows } = dialect.restrict?.(name, parsed) ?? {};
      return {
        name,
        source,
        file: layer.path,
        parsed: isOff ? OFF : parsed,
        fromRepository,
        policies,
        barredBy,
        allows,
      };
    });
}

export const OFF: ParsedEntry = { state: "off" };

function readSafely(entry: unknown, read: (entry: JsonObject) => ParsedEntry): ParsedEntry {
  if (!isObject(entry)) return { state: "unusable", reason: "its entry is not an object" };
  if (isTurnedOff(entry)) return OFF;
  // Refuse values such as `"disabled": "true"`, since ignoring them would start a server that was meant to be off.
  const unclear = ["disabled", "enabled"].find((key) => typeof (entry[key] ?? true) !== "boolean");
  if (unclear) return { state: "unusable", reason: `${unclear}: expected true or false` };
  try {
    return read(entry);
  } catch (error) {
    if (!(error instanceof RouterError)) throw error;
    return { state: "unusable", reason: error.message };
  }
}

/** Refuses an entry that relies on something which only its harness can do. */
export function refuseKeys(entry: JsonObject, keys: readonly string[]): void {
  const key = keys.find((candidate) => entry[candidate]);
  if (key) throw new RouterError("bad-config", `it uses ${key}, which only its harness can apply`);
}

/** Drops the members that are undefined or null. */
export function present(members: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(members).filter(([, value]) => value !== undefined && value !== null));
}

/** Copies only the named members of an entry. Other keys may mean something different in our config. */
export function pick(entry: JsonObject, keys: readonly string[]): JsonObject {
  return present(Object.fromEntries(keys.map((key) => [key, entry[key]])));
}

/**
 * Builds an entry's `oauth` key, or nothing if no value is given. A client works only with the redirect that it is
 * registered with, so one whose entry names none gets the harness's `usualRedirect`.
 */
export function oauthOf(given: JsonObject, usualRedirect: string): JsonObject {
  const oauth = present({ ...given, redirectUri: given.redirectUri || (given.clientId ? usualRedirect : undefined) });
  return Object.keys(oauth).length > 0 ? { oauth } : {};
}

/** Whether a harness's glob could match the name of any tool that starts with `prefix`. */
export function canReach(glob: string, prefix: string): boolean {
  const [head = ""] = harnessSpelling(glob).split("*");
  const start = harnessSpelling(prefix);
  return head.startsWith(start) || (glob.includes("*") && start.startsWith(head));
}
