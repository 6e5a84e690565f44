import { join } from "node:path";
import { type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { localAppDataDir } from "../../base/machine.ts";
import type { Effect } from "../../capability/asset-rules.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { ParsedEntry } from "../../config/declared-server.ts";
import { bracedVariables, type Expand } from "../../config/server-entry.ts";
import { unreadPolicy } from "../device-policy.ts";
import type { HarnessContext, Judge } from "../harness.ts";
import type { Layer } from "../layers.ts";
import { managedSettings } from "./files.ts";

// An administrator's settings for GitHub Copilot. VS Code applies them too.

/** Finds the settings that can restrict a server, in a text whose format we do not know. */
const RESTRICTIONS = /McpServers|strictPluginOnly|\bMcp\b|limitTo|sandbox/;

export const MCP_RULE = /^Mcp(?:\((.*)\))?$/is;

/** The tools of a server that the rules `Mcp(SERVER)` and `Mcp(SERVER/TOOL)` give this effect. */
export function managedGlobs({ document }: Layer, effect: Effect, server: string): string[] {
  return stringsOf(objectOf(document.permissions)[effect]).flatMap((rule) => {
    const [isMcp, subject = "*"] = MCP_RULE.exec(rule.trim()) ?? [];
    if (!isMcp) return [];
    if (matchesGlob(subject, server)) return "*";
    // A server's name may have a slash of its own.
    const [, its, glob = ""] = /^(.*)\/([^/]*)$/s.exec(subject) ?? [];
    return its !== undefined && matchesGlob(its, server) ? glob : [];
  });
}

/** Scheme and host are compared apart from the path and without case, so a wildcard in the host cannot reach into the path. */
function matchesUrl(pattern: string, url: string): boolean {
  const [, origin = "", path = ""] = /^((?:[^/]*\/\/)?[^/]*)(.*)$/s.exec(pattern) ?? [];
  const { protocol, hostname, port, pathname, search } = new URL(url);
  const wanted = origin.toLowerCase().replace(/^(https:.*):443$|^(http:.*):80$/, "$1$2");
  const actual = `${protocol}//${hostname.replace(/\.$/, "")}${port && `:${port}`}`;
  return matchesGlob(wanted, actual) && matchesGlob(path || "/", pathname + search);
}

/** Why the administrator's `deniedMcpServers` or `allowedMcpServers` stops a server, if one does. */
function listedBan({ path, document }: Layer, name: string, parsed: ParsedEntry, expand: Expand): string | undefined {
  if (parsed.state !== "ready") return undefined;
  const { spec } = parsed;
  const launchKey = spec.transport === "stdio" ? "serverCommand" : "serverUrl";
  const matchesLaunch = ({ serverCommand, serverUrl }: JsonObject): boolean =>
    spec.transport === "stdio"
      ? JSON.stringify(stringsOf(serverCommand).map(expand)) === JSON.stringify([spec.command, ...spec.args])
      : typeof serverUrl === "string" && matchesUrl(expand(serverUrl), spec.url);
  // In a deny list, the plain reading of a pattern counts as well.
  const matchesLoosely = ({ serverUrl }: JsonObject): boolean =>
    spec.transport !== "stdio" && typeof serverUrl === "string" && matchesGlob(expand(serverUrl), spec.url);

  const denied = listOf(document.deniedMcpServers).map(objectOf);
  if (denied.some((item) => item.serverName === name || matchesLaunch(item) || matchesLoosely(item))) {
    return `deniedMcpServers in ${path} lists it`;
  }
  if (document.allowedMcpServers === undefined) return undefined;
  const allowed = listOf(document.allowedMcpServers).map(objectOf);
  // A name counts only in a list that identifies no server of this transport by its command or address.
  const isAllowed = allowed.some((item) => launchKey in item)
    ? allowed.some(matchesLaunch)
    : allowed.some(({ serverName }) => serverName === name);
  return isAllowed ? undefined : `allowedMcpServers in ${path} leaves it out`;
}

function lockdown({ path, document }: Layer): string | undefined {
  if (document.allowManagedMcpServersOnly === true && document.allowedMcpServers === undefined)
    return `allowManagedMcpServersOnly in ${path} allows only listed servers, and there is no list`;
  const locked = document.strictPluginOnlyCustomization;
  const isLocked = locked === true || stringsOf(locked).some((surface) => /^mcp/i.test(surface));
  return isLocked ? `strictPluginOnlyCustomization in ${path} allows only the servers of plugins` : undefined;
}

function cacheDir(machine: Machine): string {
  const { env, home, platform } = machine;
  if (env.COPILOT_CACHE_HOME) return env.COPILOT_CACHE_HOME;
  if (platform === "darwin") return join(home, "Library", "Caches", "copilot");
  if (platform === "win32") return join(localAppDataDir(machine), "copilot");
  return join((!env.AUTOROUTER_HOME && env.XDG_CACHE_HOME) || join(home, ".cache"), "copilot");
}

/** The settings that an enterprise sets on GitHub leave a cache, in a format that is not documented. */
function cachedPolicy({ machine, files }: HarnessContext): string | undefined {
  const dir = join(cacheDir(machine), "managed-settings");
  const paths = files.names(dir).flatMap((name) => (name.endsWith(".json") ? join(dir, name) : []));
  const path = paths.find((it) => RESTRICTIONS.test(files.text(it) ?? ""));
  return path && `your enterprise's settings on GitHub, cached in ${path}, may restrict it`;
}

/** What the administrator's settings say of a server. */
export function managedJudge(context: HarnessContext): Judge {
  const layers = managedSettings(context);
  const expand = bracedVariables(context.machine.env);
  const unread =
    unreadPolicy(context, { domain: "com.github.copilot", registryKey: "GitHubCopilot", settings: RESTRICTIONS }) ??
    cachedPolicy(context);
  return (name, parsed) => {
    const ban = layers.map((layer) => lockdown(layer) ?? listedBan(layer, name, parsed, expand)).find(Boolean);
    const policies = layers.map((layer) => ({
      // Deny beats ask, so it comes last.
      rules: (["ask", "deny"] as const).flatMap((effect) =>
        managedGlobs(layer, effect, name).map((glob) => ({ effect, glob })),
      ),
    }));
    return { barredBy: ban ?? unread, isBanned: !!ban, policies: policies.filter(({ rules }) => rules.length > 0) };
  };
}
