import { dirname, join, resolve } from "node:path";
import { statIfPresent } from "../../base/files/read.ts";
import { isObject, type JsonObject, listOf, objectOf } from "../../base/formats/json.ts";
import { type Machine, resolveUserPath, xdgConfigDir } from "../../base/machine.ts";
import type { AssetPolicy } from "../../capability/asset-rules.ts";
import { harnessSpelling, type ToolRule } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import { type DeclaredServer, type Restrictions, readEntry } from "../../config/declared-server.ts";
import type { Harness, HarnessContext, Judge } from "../harness.ts";
import { canReach, type Dialect, declareServers, type Layer, oauthOf, pick, present, ruleLayers } from "../layers.ts";
import { type Agent, agentFiles, agentFolders, blockingAgent, blockingEntry, hasBlockingGlob } from "../obstacles.ts";
import { everySchema } from "../request-cost.ts";
import { orEmpty, respell, untranslatable } from "../translation.ts";

const FILE_NAMES = ["opencode.json", "opencode.jsonc"];

/** Converts an entry to our config's format. */
function opencodeEntry(entry: JsonObject): JsonObject {
  const [command, ...args] = listOf(entry.command);
  const { clientId, clientSecret, scope } = objectOf(entry.oauth);
  return {
    ...pick(entry, ["url", "headers", "cwd"]),
    ...present({ command, args: command === undefined ? undefined : args, env: entry.environment }),
    ...(typeof entry.timeout === "number" && { startupTimeoutSec: entry.timeout / 1000 }),
    ...(entry.oauth === false ? { oauth: false } : oauthOf(clientId, clientSecret, scope)),
  };
}

function entryReader(machine: Machine): Dialect["read"] {
  return (entry, { path, folder }, include) => {
    const expand = (text: string): string =>
      text.replace(/\{(env|file):([^}]+)\}/g, (_, kind: string, name: string) =>
        kind === "env" ? (machine.env[name] ?? "") : include(resolveUserPath(name, machine, dirname(path))).trim(),
      );
    return readEntry(opencodeEntry(entry), { machine, expand, folder });
  };
}

/** The rules in `permission` and in the older `tools`, in order. The last one that matches a tool's name wins. */
function permissionsIn({ document: { tools, permission } }: Layer): (readonly [key: string, value: unknown])[] {
  const switched = Object.entries(objectOf(tools)).map(([key, isOn]) => [key, isOn ? "allow" : "deny"] as const);
  return [...switched, ...Object.entries(typeof permission === "string" ? { "*": permission } : objectOf(permission))];
}

function ruleOf(pattern: string, action: unknown): ToolRule {
  const effect = action === "allow" || action === "ask" ? action : "deny";
  // Our globs have no `?`. In a deny or ask rule it becomes `*`, which errs on the safe side.
  return { effect, glob: effect === "allow" ? pattern : pattern.replaceAll("?", "*") };
}

/** The rules that apply to one server. opencode calls a server's tool `SERVER_TOOL`. */
function restrictionsIn(layer: Layer, server: string): Restrictions {
  const { path, document } = layer;
  if (document.permissions) return { barredBy: `"permissions" in ${path} is in a format that we do not read` };
  const prefix = `${harnessSpelling(server)}_`;
  const rules = permissionsIn(layer)
    // opencode matches finer patterns against a tool's input, but not for MCP tools, so only `*` can apply.
    .map(([key, value]) => [key, isObject(value) ? value["*"] : value] as const)
    .flatMap(([key, action]) => (action === undefined ? [] : ruleOf(key, action)))
    .filter(({ glob }) => canReach(glob, prefix));
  return { policies: rules.length > 0 ? [{ prefix, rules }] : [] };
}

/**
 * The permission of opencode's `skill` tool is either one action for all skills, or an action for each name pattern.
 */
function skillRules(context: HarnessContext): AssetPolicy[] {
  return opencodeLayers(context).map((layer) =>
    permissionsIn(layer)
      .filter(([key]) => matchesGlob(key, "skill"))
      .flatMap(([, value]) => Object.entries(isObject(value) ? value : { "*": value }))
      .map(([pattern, action]) => ruleOf(pattern, action))
      .map(({ effect, glob }) => ({ effect, id: `skill:${glob}` })),
  );
}

function opencodeDir(machine: Machine): string {
  return join(xdgConfigDir(machine), "opencode");
}

function opencodeUserFiles(machine: Machine): string[] {
  return FILE_NAMES.map((name) => join(opencodeDir(machine), name));
}

function opencodeLayers(context: HarnessContext): Layer[] {
  const { machine } = context;
  const named = machine.env.OPENCODE_CONFIG;
  return ruleLayers(context, {
    user: [...opencodeUserFiles(machine), ...(named ? [resolve(machine.cwd, named)] : [])],
    project: [...FILE_NAMES, ...FILE_NAMES.map((name) => `.opencode/${name}`)],
  });
}

function judge(context: HarnessContext): Judge {
  const layers = opencodeLayers(context);
  return (name) => {
    const all = layers.map((layer) => restrictionsIn(layer, name));
    return {
      policies: all.flatMap(({ policies = [] }) => policies),
      barredBy: all.find((one) => one.barredBy)?.barredBy,
    };
  };
}

function servers(context: HarnessContext): DeclaredServer[] {
  return declareServers(context, opencodeLayers(context), {
    source: "opencode",
    key: "mcp",
    launchKeys: ["command", "url"],
    read: entryReader(context.machine),
    restrict: judge(context),
  });
}

function agentsIn({ path, document }: Layer): Agent[] {
  return [document.mode, document.agent, document.agents]
    .flatMap((table) => Object.entries(objectOf(table)))
    .map(([name, its]) => ({
      title: `agent ${name} in ${path}`,
      rules: JSON.stringify(pick(objectOf(its), ["tools", "permission", "permissions"])),
    }));
}

export const opencode: Harness = {
  name: "opencode",
  title: "opencode",
  client: { name: "opencode", pattern: /opencode/i, traits: () => ({ readsFiles: true, refetchesTools: true }) },

  servers,
  judge,
  skillPaths: (machine) => [join(opencodeDir(machine), "skills"), "~/.agents/skills", ".opencode/skills"],
  skillRules,

  files(machine) {
    const [plain = "", commented = ""] = opencodeUserFiles(machine);
    return statIfPresent(commented) ? [commented, plain] : [plain];
  },
  key: "mcp",
  envKey: "environment",
  homeVariable: "XDG_CONFIG_HOME",

  launch: ({ command, args }) => ({ type: "local", command: [command, ...args] }),

  translate: (entry) =>
    respell(opencodeEntry(entry), /\{(env|file):[^}]+\}/g, (variable) => {
      if (variable.startsWith("{env:")) return orEmpty(variable.slice(5, -1));
      throw untranslatable(`it uses ${variable}, and our config cannot refer to a file`);
    }),
  obstacles(context) {
    const layers = opencodeLayers(context);
    const folders = agentFolders(context, opencodeDir(context.machine), ".opencode", [
      "agent",
      "agents",
      "mode",
      "modes",
    ]);
    const agents = [...layers.flatMap(agentsIn), ...agentFiles(context, folders)];
    return (name, tools) => {
      const names = tools.map((tool) => harnessSpelling(`${name}_${tool}`));
      return (
        blockingEntry(layers, "mcp", name) ??
        blockingAgent(agents, (rules) => hasBlockingGlob(rules, names, "autorouter_call_capability"))
      );
    };
  },
  canAsk: false,

  requestCost: everySchema({
    isMeasured: true,
    toolName: (server, tool) => `${server}_${tool}`,
    more: ',"additionalProperties":false,"eager_input_streaming":true',
    framed: (server, text) => `  <server name="${server}">\n${text.replace(/^/gm, "    ")}\n  </server>\n`,
  }),
};
