import { isAbsolute, join, resolve, sep } from "node:path";
import { RouterError } from "../base/errors.ts";
import { realPathIfPresent } from "../base/files/project.ts";
import { MAX_CONFIG_BYTES, readText, statIfPresent } from "../base/files/read.ts";
import { isObject, type JsonObject } from "../base/formats/json.ts";
import { type KeyPath, placeOfKey } from "../base/formats/jsonc.ts";
import { type Machine, resolveUserPath } from "../base/machine.ts";
import { commandFor, nearest } from "../base/text.ts";
import { issueText } from "../config/issues.ts";
import { parseOwnJson } from "../config/own-json.ts";
import { AUTH_MODES } from "../config/server-spec.ts";
import { userConfigPath } from "../config/user-path.ts";

export interface AccountServer {
  readonly account: string;
  readonly name: string;
  readonly entry: JsonObject;
  readonly file: string;
}

export interface Rule {
  readonly path: string;
  readonly accounts: readonly string[];
  readonly file: string;
}

/** Who has which servers, and where. It comes from the person's own files, never from a repository. */
export interface Routing {
  /** Each account, with the first file that names it. */
  readonly accounts: ReadonlyMap<string, string>;
  readonly servers: readonly AccountServer[];
  readonly rules: readonly Rule[];
  /** About keys that look like misspellings of ours. */
  readonly warnings: readonly string[];
}

export const NO_ROUTING: Routing = { accounts: new Map(), servers: [], rules: [], warnings: [] };

const MAX_WARNINGS = 20;
const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.@-]*$/u;

/** Why a name is invalid, if it is. The routed name `ACCOUNT__SERVER` must split unambiguously. */
export function nameFault(kind: "account" | "server", name: string): string | undefined {
  if (!NAME.test(name)) return `a name starts with a letter or digit, and goes on with those, "_", ".", "@" or "-"`;
  return kind === "account" && /__|_$/.test(name) ? `an account's name cannot hold "__" or end in "_"` : undefined;
}

export function routedName({ account, name }: Pick<AccountServer, "account" | "name">): string {
  return `${account}__${name}`;
}

/** A relative path starts at the home folder. From the working folder, it could name a file that a repository brought. */
export function routingPath(machine: Machine): string {
  const { env, home } = machine;
  return env.PI_MCP_ROUTER_CONFIG
    ? resolveUserPath(env.PI_MCP_ROUTER_CONFIG, machine, home)
    : join(home, ".pi", "mcp-router.json");
}

export function routingPaths(machine: Machine): string[] {
  return [...new Set([routingPath(machine), userConfigPath(machine)])];
}

/** Unknown keys are allowed. One that resembles a missing key of ours is probably a typo, and gets a warning. */
function misspeltKeys(file: string, object: JsonObject, path: KeyPath, ours: readonly string[]): string[] {
  const missing = ours.filter((key) => !Object.hasOwn(object, key));
  return (missing.length > 0 ? Object.keys(object) : []).flatMap((key) => {
    const guess = ours.includes(key) ? undefined : nearest(key, missing);
    return guess ? `${file}: ${[...path, key].join(".")} is ignored (did you mean "${guess}"?).` : [];
  });
}

/** The routing in one file. Throws on the first fault in its shape, naming file, line and cause. */
export function parseRouting(file: string, text: string): Routing {
  const written = parseOwnJson(file, text);
  const fault = (path: KeyPath, cause: string): RouterError =>
    new RouterError("bad-config", `${placeOfKey(file, text, path)}: ${issueText({ path, cause })}.`);
  const object = (value: unknown, path: KeyPath): JsonObject => {
    if (isObject(value)) return value;
    throw fault(path, "expected an object in braces");
  };
  const members = (kind: "account" | "server", value: unknown, path: KeyPath): [string, JsonObject][] =>
    Object.entries(object(value ?? {}, path)).map(([name, member]) => {
      const cause = nameFault(kind, name);
      if (cause) throw fault([...path, name], cause);
      return [name, object(member, [...path, name])];
    });

  if ((written.version ?? 1) !== 1) throw fault(["version"], "expected 1, without quotes");
  const accounts = members("account", written.accounts, ["accounts"]);
  const servers = accounts.flatMap(([account, { servers: table }]) =>
    members("server", table, ["accounts", account, "servers"]).map(([name, entry]) => {
      if (AUTH_MODES.some((mode) => mode === (entry.authOnSessionStart ?? "off")))
        return { account, name, entry, file };
      throw fault(
        ["accounts", account, "servers", name, "authOnSessionStart"],
        `expected one of ${AUTH_MODES.join(", ")}`,
      );
    }),
  );
  const access = written.access ?? [];
  if (!Array.isArray(access)) throw fault(["access"], "expected a list in square brackets");
  const rules = access.map((rule: unknown, at): Rule => {
    const { path, accounts: names } = object(rule, ["access", at]);
    if (typeof path !== "string") throw fault(["access", at, "path"], "expected text in quotes");
    if (Array.isArray(names) && names.every((name) => typeof name === "string")) return { path, accounts: names, file };
    throw fault(["access", at, "accounts"], "expected a list of names in square brackets");
  });
  const warnings = [
    ...misspeltKeys(file, written, [], ["accounts", "access"]),
    ...accounts.flatMap(([name, account]) => misspeltKeys(file, account, ["accounts", name], ["servers"])),
  ].slice(0, MAX_WARNINGS);
  return { accounts: new Map(accounts.map(([name]) => [name, file])), servers, rules, warnings };
}

export function joinRouting(parts: readonly Routing[]): Routing {
  return {
    accounts: new Map(parts.toReversed().flatMap(({ accounts }) => [...accounts])),
    servers: parts.flatMap(({ servers }) => servers),
    rules: parts.flatMap(({ rules }) => rules),
    warnings: parts.flatMap(({ warnings }) => warnings),
  };
}

function pathFault(path: string): string | undefined {
  if (!isAbsolute(path))
    return /^[~$%]/.test(path) ? "is not absolute: only route allow expands ~ and variables" : "is not absolute";
  const real = realPathIfPresent(path);
  if (!real || !statIfPresent(real)?.isDirectory()) return "is not an existing folder";
  if (real === resolve(path)) return undefined;
  // macOS finds a folder by either Unicode form of its name, and the two look the same in a message.
  if (real.normalize() === resolve(path).normalize())
    return "encodes its accents otherwise than the folder's name does: route allow writes the right form";
  return `is not a real path, which would be ${real}`;
}

/** Throws unless every rule names a real folder and known accounts, and no server is declared twice. */
export function checkRouting({ accounts, servers, rules }: Routing): void {
  for (const { path, accounts: names, file } of rules) {
    const unknown = names.find((name) => !accounts.has(name));
    const cause = pathFault(path) ?? (unknown === undefined ? undefined : `names the unknown account "${unknown}"`);
    if (!cause) continue;
    const command = commandFor("route disallow", [path, unknown ?? names[0] ?? "ACCOUNT"]);
    throw new RouterError("bad-config", `${file}: the rule for "${path}" ${cause}.`, {
      fix: `Mend it, or run: ${command}`,
    });
  }
  const files = new Map<string, string>();
  for (const server of servers) {
    const other = files.get(routedName(server));
    if (other)
      throw new RouterError("bad-config", `${server.file}: ${routedName(server)} is also declared in ${other}.`);
    files.set(routedName(server), server.file);
  }
}

export function routingText(path: string): string | undefined {
  return readText(path, MAX_CONFIG_BYTES);
}

/** Both files as they are, checked for shape only, so that a command can mend a bad rule. */
export function readRouting(machine: Machine, read = routingText): Routing {
  return joinRouting(routingPaths(machine).map((path) => parseRouting(path, read(path) ?? "{}")));
}

/** The accounts of a folder: those of every rule at or above its real path. A missing folder has none. */
export function accountsAt({ rules }: Routing, folder: string): string[] {
  const real = isAbsolute(folder) ? realPathIfPresent(folder) : undefined;
  if (!real) return [];
  const covering = rules.filter(({ path }) => isAbsolute(path) && join(real, sep).startsWith(join(resolve(path), sep)));
  return [...new Set(covering.flatMap(({ accounts }) => accounts))];
}

export function serversOf({ servers }: Routing, accounts: readonly string[]): AccountServer[] {
  const wanted = new Set(accounts);
  return servers.filter(({ account }) => wanted.has(account));
}
