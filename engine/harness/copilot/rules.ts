import { join } from "node:path";
import { type JsonObject, listOf, objectOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import type { AssetPolicy } from "../../capability/asset-rules.ts";
import type { ToolPolicy, ToolRule } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { ParsedEntry } from "../../config/declared-server.ts";
import { bracedVariables, type Expand } from "../../config/server-entry.ts";
import type { HarnessContext, Judge } from "../harness.ts";
import { type HookGroup, hookGroups, missedBy } from "../hooks.ts";
import { type Layer, serverLayers } from "../layers.ts";
import {
  copilotConfigPath,
  copilotDir,
  copilotPolicyDir,
  copilotSettings,
  managedSettings,
  SERVERS_KEY,
} from "./files.ts";

/** An entry's `tools` and `excludeTools`. Both hold exact names: the only wildcard is a lone `*` in `tools`. */
export function toolFilter(entry: unknown): ToolPolicy[] {
  const { tools = ["*"], excludeTools } = objectOf(entry);
  const each = (effect: ToolRule["effect"], names: unknown): ToolRule[] =>
    stringsOf(names).flatMap((glob) => (glob.includes("*") ? [] : { effect, glob }));
  const included = stringsOf(tools).includes("*")
    ? []
    : [{ effect: "deny", glob: "*" } as const, ...each("allow", tools)];
  const rules = [...included, ...each("deny", excludeTools)];
  return rules.length > 0 ? [{ rules }] : [];
}

/** The administrator's rules `Mcp(SERVER)` and `Mcp(SERVER/TOOL)`. Deny beats ask, so it comes last. */
function permissionRules({ document }: Layer, server: string): ToolRule[] {
  return (["ask", "deny"] as const).flatMap((effect) =>
    stringsOf(objectOf(document.permissions)[effect]).flatMap((rule): ToolRule[] => {
      const [isMcp, subject = "*"] = /^Mcp(?:\((.*)\))?$/is.exec(rule.trim()) ?? [];
      if (!isMcp) return [];
      if (matchesGlob(subject, server)) return [{ effect, glob: "*" }];
      // A server's name may have a slash of its own.
      const [, its, glob = ""] = /^(.*)\/([^/]*)$/s.exec(subject) ?? [];
      return its !== undefined && matchesGlob(its, server) ? [{ effect, glob }] : [];
    }),
  );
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

/**
 * The hooks in these files. Copilot CLI accepts Claude Code's format, and a flat one with a matcher on each handler.
 */
export function hooksIn(layers: readonly Layer[]): HookGroup[] {
  const grouped = (item: unknown): JsonObject => {
    const { matcher, hooks = [item] } = objectOf(item);
    return { matcher, hooks };
  };
  return hookGroups(
    layers.map((layer) => {
      const events = Object.entries(objectOf(layer.document.hooks));
      const hooks = Object.fromEntries(events.map(([event, items]) => [event, listOf(items).map(grouped)]));
      return { ...layer, document: { hooks } };
    }),
  );
}

/** The hooks of the administrator, the user and the repository, including the repository's Claude Code hooks. */
export function copilotHooks(context: HarnessContext): HookGroup[] {
  const { machine, project, files } = context;
  const folders = [
    join(copilotPolicyDir(machine), "policy.d"),
    join(copilotDir(machine), "hooks"),
    ...project.folders.map((folder) => join(folder, ".github", "hooks")),
  ];
  const paths = folders.flatMap((folder) =>
    files.names(folder).flatMap((name) => (name.endsWith(".json") ? join(folder, name) : [])),
  );
  const ofClaude = [".claude/settings.json", ".claude/settings.local.json"];
  return hooksIn([...serverLayers(context, { user: paths, project: ofClaude }), ...copilotSettings(context)]);
}

/** What Copilot CLI calls a server's tool. */
export function copilotToolName(server: string, tool: string): string {
  return `${server}-${tool}`.replace(/[^\w-]/g, "-");
}

/** Whether a hook can refuse a call, and has a server's name in its matcher. */
function guards({ event, matcher }: HookGroup, server: string): boolean {
  const isBeforeCall = /^(preToolUse|permissionRequest)$/i.test(event);
  return isBeforeCall && new RegExp(`(^|[^\\w-])${copilotToolName(server, "")}`).test(matcher);
}

/** What the settings and hooks say of a server, whichever file declares it. */
export function settingsJudge(context: HarnessContext): Judge {
  const [settings, managed, hooks] = [copilotSettings(context), managedSettings(context), copilotHooks(context)];
  const expand = bracedVariables(context.machine.env);
  return (name, parsed) => {
    const ban = managed.map((layer) => listedBan(layer, name, parsed, expand)).find(Boolean);
    const hook = hooks.find((it) => guards(it, name));
    return {
      isOff: settings.some(({ document }) => stringsOf(document.disabledMcpServers).includes(name)),
      barredBy: ban ?? (hook && missedBy(hook)),
      isBanned: ban !== undefined,
      policies: managed
        .map((layer) => ({ rules: permissionRules(layer, name) }))
        .filter(({ rules }) => rules.length > 0),
    };
  };
}

/** `settingsJudge`, plus the tool filter of the user's entry of that name. The router's own entry may have one. */
export function copilotJudge(context: HarnessContext): Judge {
  const judge = settingsJudge(context);
  const entries = context.files.document(copilotConfigPath(context.machine))[SERVERS_KEY];
  return (name, parsed) => {
    const { policies = [], ...ruling } = judge(name, parsed);
    return { ...ruling, policies: [...toolFilter(valueAt(entries, [name])), ...policies] };
  };
}

/** Returns a check for whether Copilot CLI sandboxes or limits a server in a way that the router cannot reproduce. */
export function confinement(context: HarnessContext): (isRemote: boolean) => string | undefined {
  const managed = managedSettings(context);
  const layers = [...copilotSettings(context).filter(({ folder }) => folder === undefined), ...managed];
  const values = (...keys: string[]): unknown[] => layers.map(({ document }) => valueAt(document, keys));
  const sandboxing = layers[values("sandbox", "enabled").indexOf(true)];
  const local = values("sandbox", "sandboxMcpServers");
  const sparesLocal = local.includes(false) && !local.includes(true);
  const limiting = managed.find(({ document }) => objectOf(document.permissions).limitTo !== undefined);
  return (isRemote) => {
    // The sandbox's network rules also govern connections to remote servers.
    if (sandboxing && (isRemote || !sparesLocal)) {
      return `${sandboxing.path} turns on a sandbox, which only Copilot CLI can apply`;
    }
    return limiting && isRemote
      ? `${limiting.path} has permissions.limitTo, which only Copilot CLI can apply`
      : undefined;
  };
}

export function copilotSkillRules(context: HarnessContext): AssetPolicy[] {
  return copilotSettings(context).map(({ document }) =>
    stringsOf(document.disabledSkills).map((name) => ({ effect: "deny", id: `skill:${name}` })),
  );
}
