import { joinedEnv } from "../../base/environment.ts";
import { isObject, type JsonObject, listOf, stringsOf } from "../../base/formats/json.ts";
import type { Env } from "../../base/machine.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { ParsedEntry } from "../../config/declared-server.ts";
import { bracedVariables } from "../../config/server-entry.ts";
import type { HarnessContext } from "../harness.ts";
import type { Layer } from "../layers.ts";
import type { ClaudeRecords } from "./files.ts";
import { isLocked, lockIn, type ManagedSource, managedValue } from "./managed-settings.ts";

// Which servers Claude Code's policy lets it load.

/** A server, by its name in Claude Code. */
export interface ClaudeServer {
  readonly name: string;
  readonly parsed: ParsedEntry;
  /** Who declares it. `administrator` is for `managed-mcp.json`. */
  readonly owner: "user" | "plugin" | "administrator";
  /** Set for an administrator's entry that has no variables. */
  readonly skipsAllowList?: boolean;
}

/** Stands for `*` while a pattern goes through the URL parser. It is valid in a scheme, a host and a path. */
const STAR = "x0wildcard0x";
const URL_PARTS = /^([^:/]+):\/\/([^/?#]*?)(?::([\d*]*\*[\d*]*))?([/?#].*)?$/s;

/** For a pattern that is no URL, such as `http://10.*.0.1/mcp`. A wildcard then stops at each slash. */
function matchesAsText(pattern: string, { origin, pathname, search }: URL, isDenial: boolean): boolean {
  const globs = pattern.split("/");
  const texts = [pathname + search, ...(isDenial ? [pathname, pathname.replace(/\/+$/, "")] : [])];
  return texts
    .map((text) => (origin + text).split("/"))
    .some((parts) => parts.length === globs.length && globs.every((glob, at) => matchesGlob(glob, parts[at] ?? "")));
}

function matchesUrl(pattern: string, address: string, isDenial: boolean): boolean {
  if (pattern === "*") return true;
  const [, scheme = "", authority = "", portGlob, rest = ""] = URL_PARTS.exec(pattern) ?? [];
  const [wanted, url] = [URL.parse(`${scheme}://${authority}${rest}`.replaceAll("*", STAR)), new URL(address)];
  if (!wanted) return matchesAsText(pattern, url, isDenial);
  if (scheme !== "*" && wanted.protocol !== url.protocol) return false;
  const matches = (glob: string, text: string): boolean => matchesGlob(glob.replaceAll(STAR, "*"), text);
  const hostOf = ({ hostname }: URL): string => hostname.toLowerCase().replace(/\.$/, "");
  // With no port, a host that has a wildcard covers every port, and any other host only the default one.
  const port = portGlob ?? (wanted.port || (wanted.hostname.includes(STAR) ? "*" : ""));
  if (!matches(hostOf(wanted), hostOf(url)) || !matches(port, url.port)) return false;
  if (!/^[/?]/.test(rest)) return true;
  if (matches((wanted.pathname || "/") + wanted.search, url.pathname + url.search)) return true;
  // A denial cannot be dodged with a query or a closing slash.
  const pathOf = ({ pathname }: URL): string => pathname.replace(/\/+$/, "");
  return isDenial && !wanted.search && matches(pathOf(wanted), pathOf(url));
}

/** Claude Code ignores an allowed URL if a variable would change its scheme, host or reach, and not just fill a gap. */
function isReshaped(pattern: string, env: Env): boolean {
  return [...pattern.matchAll(/\$\{[^}]*\}/g)].some(({ 0: written, index }) => {
    const [value, before] = [bracedVariables(env)(written), pattern.slice(0, index)];
    if (!before.includes("://")) return true;
    if (/:\/\/[^/]*\//.test(before)) return /[*?#\\]|(^|\/)\.\.(\/|$)/.test(value);
    return /[*?#\\/@:]/.test(value);
  });
}

function matchesEntry(entry: JsonObject, { name, parsed }: ClaudeServer, env: Env, isDenial: boolean): boolean {
  const { serverName, serverCommand, serverUrl } = entry;
  if (serverName === name) return true;
  if (parsed.state !== "ready") return false;
  const { spec } = parsed;
  const expand = bracedVariables(env);
  if (spec.transport === "stdio") {
    return JSON.stringify(stringsOf(serverCommand).map(expand)) === JSON.stringify([spec.command, ...spec.args]);
  }
  if (typeof serverUrl !== "string" || (!isDenial && isReshaped(serverUrl, env))) return false;
  return matchesUrl(expand(serverUrl), spec.url, isDenial);
}

/** The entries of a list that Claude Code accepts. Each has exactly one of the three keys. */
function entriesOf({ document }: Layer, key: "allowedMcpServers" | "deniedMcpServers"): JsonObject[] {
  const namePattern = key === "allowedMcpServers" ? /^[\w-]+$/ : /./;
  return (Array.isArray(document[key]) ? document[key] : []).filter(isObject).filter((entry) => {
    const { serverName, serverCommand, serverUrl } = entry;
    if ([serverName, serverCommand, serverUrl].filter((value) => value !== undefined).length !== 1) return false;
    if (Array.isArray(serverCommand))
      return serverCommand.length > 0 && serverCommand.every((it) => typeof it === "string");
    return typeof serverName === "string" ? namePattern.test(serverName) : typeof serverUrl === "string";
  });
}

function admits(layers: readonly Layer[], server: ClaudeServer, env: Env): boolean {
  const entries = layers.flatMap((layer) => entriesOf(layer, "allowedMcpServers"));
  const { parsed } = server;
  const key = parsed.state === "ready" && parsed.spec.transport !== "stdio" ? "serverUrl" : "serverCommand";
  // Anyone can choose a name, so names count only if the list has no command, or no URL, to go by.
  const stricter = entries.filter((entry) => entry[key] !== undefined);
  return (stricter.length > 0 ? stricter : entries).some((entry) => matchesEntry(entry, server, env, false));
}

/** The sets of allow lists that a server must each pass. Within a set, the lists add up. */
function allowLists({ managed, unmanaged, canGrant }: ClaudeRecords): Layer[][] {
  const isOnlyManaged = managed.sources.some((source) => isLocked(source, "allowManagedMcpServersOnly"));
  const own = isOnlyManaged ? [] : unmanaged.filter(({ document }) => Array.isArray(document.allowedMcpServers));
  // An administrator's list that is not a list admits nothing.
  const ofAdministrator = managed.sources
    .map((source) => source.filter(({ document }) => document.allowedMcpServers !== undefined))
    .filter((layers) => layers.length > 0);
  // A file that fails `canGrant` can restrict servers, but cannot add to another file's list.
  return (ofAdministrator.length > 0 ? ofAdministrator : [[]])
    .flatMap((layers) => [
      [...layers, ...own.filter(canGrant)],
      [...layers, ...own],
    ])
    .filter((layers) => layers.length > 0);
}

/** The administrator's file that leaves `surface`, such as "mcp" or "skills", to plugins alone, if one does. */
export function pluginsOnlyIn(sources: readonly ManagedSource[], surface: string): string | undefined {
  const key = "strictPluginOnlyCustomization";
  const locks = sources.map((source) => {
    if (!Array.isArray(managedValue(source, key))) return lockIn(source, key);
    const file = source.find(({ document }) => listOf(document[key]).includes(surface));
    return file && `${key} in ${file.path}`;
  });
  return locks.find(Boolean);
}

function variablesOf(layers: readonly Layer[]): Env {
  const tables = layers.map(({ document }) => document.env).filter(isObject);
  return Object.fromEntries(tables.flatMap(Object.entries).map(([name, value]) => [name, String(value)]));
}

/** Why Claude Code would not load a server, if it would not. */
export function policyBan(
  { machine }: HarnessContext,
  records: ClaudeRecords,
  server: ClaudeServer,
): string | undefined {
  const { managed, unmanaged } = records;
  const ofAdministrator = managed.sources.toReversed().flat();
  const pluginsOnly = server.owner === "user" && pluginsOnlyIn(managed.sources, "mcp");
  if (pluginsOnly) return `${pluginsOnly} allows only the servers of plugins`;

  const denials = [...ofAdministrator, ...unmanaged].filter(({ document }) => document.deniedMcpServers);
  const lists = server.skipsAllowList ? [] : allowLists(records);
  if (denials.length === 0 && lists.length === 0) return undefined;
  const env = joinedEnv(machine, machine.env, variablesOf(ofAdministrator));
  const widerEnv = joinedEnv(machine, variablesOf(unmanaged.filter(({ folder }) => folder === undefined)), env);
  const denying = denials.find((layer) =>
    entriesOf(layer, "deniedMcpServers").some((entry) => matchesEntry(entry, server, widerEnv, true)),
  );
  if (denying) return `deniedMcpServers in ${denying.path} lists it`;
  const unmet = lists.find((layers) => !admits(layers, server, env));
  return unmet && `allowedMcpServers in ${unmet[0]?.path} leaves it out`;
}
