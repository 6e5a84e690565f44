import { messageOf } from "../../base/errors.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { isObject } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { fewOf } from "../../base/text.ts";
import type { Effect } from "../../capability/asset-rules.ts";
import { hasEffect, toolNamed } from "../../capability/guards.ts";
import { ANY_REAL_NAME } from "../../capability/tool-names.ts";
import type { Harness, HarnessContext, Permissions } from "../harness.ts";
import { SCRIPT_TOOL, SINGLE_CALL_TOOLS } from "../hooks.ts";
import { agentsOf, listedPlugins, toolPlugins } from "./agents.ts";
import { type ConfigLayer, configLayers, opencodeUserFiles } from "./config.ts";
import { consoleConfig } from "./data.ts";
import { isNamedIn, namesResources, policiesIn, routerNameIn } from "./rules.ts";
import {
  decidingRule,
  effectOf,
  isGeneral,
  matches,
  permissionIn,
  type Rule,
  rulesIn,
  rulesOf,
  strictness,
  switchesIn,
  toolName,
} from "./ruleset.ts";
import { longerLimit, secondEntry } from "./servers.ts";

// opencode cannot show the router's question. So a tool that it asked about can move only if it asks about
// `call_capability` too, and that prompt is then the tool's one prompt.

/** The router's tools without which an allowed tool cannot be found and run. */
const NEEDED_TOOLS = ["find_capabilities", "call_allowed"];
const OUTCOMES = { allow: "run unasked", ask: "ask", deny: "be refused" };

export function opencodeFiles(machine: Machine): [string, ...string[]] {
  const [plain = "", commented = ""] = opencodeUserFiles(machine);
  return statIfPresent(commented) ? [commented, plain] : [plain];
}

/** The layers as they will be once these tools are allowed at the end of `permission` in the user's file. */
function withAllowed(layers: readonly ConfigLayer[], file: string, names: readonly string[]): ConfigLayer[] {
  const added = Object.fromEntries(names.map((name) => [name, "allow"]));
  return layers.map((layer) =>
    layer.path === file
      ? { ...layer, document: { ...layer.document, permission: { ...permissionIn(layer.document), ...added } } }
      : layer,
  );
}

/**
 * The names to allow, of these tools of the router. They are those that only the user's own rule for all tools holds
 * back. A rule that names the router stands, and so does any rule of the administrator's.
 */
function namesToAllow(context: HarnessContext, router: string, tools: readonly string[]): string[] {
  const [file] = opencodeFiles(context.machine);
  const layers = configLayers(context).filter(({ folder }) => folder === undefined);
  // No key can be added to `"permission": "ask"`.
  if (!isObject(context.files.document(file).permission ?? {})) return [];
  const rules = rulesOf(context, layers);
  const managed = rulesOf(
    context,
    layers.filter(({ isManaged }) => isManaged),
  );
  return tools
    .map((tool) => toolName(router, tool))
    .filter((name) => {
      const rule = decidingRule(rules, name);
      if (!rule || rule.effect === "allow" || !isGeneral(rule) || effectOf(managed, name) !== "allow") return false;
      return effectOf(rulesOf(context, withAllowed(layers, file, [name])), name) === "allow";
    });
}

/** opencode's config in a project, and the rules that its agents will share after an adopt. */
function afterAdopt(context: HarnessContext): { layers: ConfigLayer[]; router: string; rules: Rule[] } {
  const layers = configLayers(context);
  const router = routerNameIn(layers);
  const [file] = opencodeFiles(context.machine);
  const rules = rulesOf(context, withAllowed(layers, file, namesToAllow(context, router, NEEDED_TOOLS)));
  return { layers, router, rules };
}

/** Names the rule that decides for a tool, and the last layer that sets it. */
function describeRule(layers: readonly ConfigLayer[], rules: readonly Rule[], name: string): string {
  const rule = decidingRule(rules, name);
  if (!rule) return "its default";
  const layer = layers.findLast(({ document }) =>
    rulesIn({ ...switchesIn(document), ...permissionIn(document) }).some((it) => it.permission === rule.permission),
  );
  return `"${rule.permission}": "${rule.effect}"${layer ? ` in ${layer.path}` : ""}`;
}

function routerBan(context: HarnessContext): string | undefined {
  const { layers, router, rules } = afterAdopt(context);
  const isDenied = (tool: string): boolean => effectOf(rules, toolName(router, tool)) === "deny";
  const denied = NEEDED_TOOLS.find(
    (tool) => isDenied(tool) && (tool !== "call_allowed" || isDenied("call_capability")),
  );
  return denied && `${describeRule(layers, rules, toolName(router, denied))} denies ${denied}`;
}

function readObstacles(context: HarnessContext): (name: string, tools: readonly string[]) => string | undefined {
  const { layers, router, rules } = afterAdopt(context);
  const [agents, plugins] = [agentsOf(context, layers), toolPlugins(context, layers)];
  const [policiesOf, remote] = [policiesIn(context, layers), consoleConfig(context)];
  const routeEffect = (some: readonly Rule[], route: string): Effect => effectOf(some, toolName(router, route));

  /** What will become of a call through the router, from an agent with the rules `its`. */
  const routed = (its: readonly Rule[], server: string, tool: string): Effect => {
    const shared = effectOf(rules, toolName(server, tool));
    const [viaAllowed, viaCall] = [routeEffect(its, "call_allowed"), routeEffect(its, "call_capability")];
    if (shared === "deny" || routeEffect(its, "find_capabilities") === "deny") return "deny";
    if (shared === "ask") return routeEffect(rules, "call_capability") === "ask" ? viaCall : "deny";
    return strictness(viaAllowed) < strictness(viaCall) ? viaAllowed : viaCall;
  };

  const sharedObstacle = (server: string, tool: string): string | undefined => {
    const name = toolName(server, tool);
    const effect = effectOf(rules, name);
    if (effect !== "deny" && hasEffect("deny", policiesOf(server), toolNamed(tool)))
      return `${describeRule(layers, rules, name)} lifts a wider deny rule on ${tool}, which only opencode can do`;
    if (routed(rules, server, tool) === effect) return undefined;
    return effect === "ask"
      ? `a rule asks before each call of ${tool}, and opencode cannot show our question`
      : `${tool} runs unasked, but ${describeRule(layers, rules, toolName(router, "call_allowed"))} covers the router's call_allowed`;
  };

  const agentObstacle = (server: string, tool: string): string | undefined => {
    for (const agent of agents) {
      const its = [...rules, ...agent.rules];
      const [before, after] = [effectOf(its, toolName(server, tool)), routed(its, server, tool)];
      if (before !== after) return `${agent.title} names it or its tools, and there ${tool} would ${OUTCOMES[after]}`;
    }
    return undefined;
  };

  return (name, tools) => {
    const plugin = plugins.find(({ code }) => isNamedIn(code, name));
    const ofResources = [...rules, ...agents.flatMap((agent) => agent.rules)].find((it) => namesResources(it, name));
    const isOffForAll = tools.length > 0 && tools.every((tool) => effectOf(rules, toolName(name, tool)) === "deny");
    const rule = tools[0] && decidingRule(rules, toolName(name, tools[0]));
    return [
      remote,
      secondEntry(layers, name),
      longerLimit(layers, name),
      plugin && `the plugin ${plugin.path} names its tools, and would no longer see their calls`,
      ofResources && `the rule "${ofResources.pattern}" under "read" names its resources`,
      ...tools.map((tool) => sharedObstacle(name, tool) ?? agentObstacle(name, tool)),
      // This is how opencode's manual says to keep a server for one project or agent, which we may not have seen.
      isOffForAll && rule && `${describeRule(layers, rules, toolName(name, tools[0] ?? ""))} turns off all its tools`,
    ].find((reason): reason is string => !!reason);
  };
}

/** An agent or a plugin that cannot be read may name any server. */
export const opencodeObstacles: Harness["obstacles"] = (context) => {
  configLayers(context);
  try {
    return readObstacles(context);
  } catch (error) {
    return () => messageOf(error).replace(/\.$/, "");
  }
};

const losses: Permissions["losses"] = (context) => {
  const { layers, router, rules } = afterAdopt(context);
  const routeEffect = (some: readonly Rule[], route: string): Effect => effectOf(some, toolName(router, route));
  const { packages } = listedPlugins(context, layers);
  // The built-in agent `explore` has only the tools that a rule gives it.
  const ofExplore = [{ permission: "*", pattern: "*", effect: "deny" } as const, ...rules];

  return (name, tools) => {
    const namesWith = (some: readonly Rule[], effect: Effect): string[] =>
      tools.map((tool) => tool.name).filter((tool) => effectOf(some, toolName(name, tool)) === effect);
    const [asked, explored] = [namesWith(rules, "ask"), namesWith(ofExplore, "allow")];
    const reads = effectOf(rules, "read", `mcp:${name}:`);
    return [
      asked.length > 0 &&
        `opencode's prompt for ${fewOf(asked)} will name call_capability, and "always" there covers every such tool until opencode restarts`,
      routeEffect(rules, "find_capabilities") === "ask" && "opencode will also ask before each search for its tools",
      explored.length > 0 &&
        routeEffect(ofExplore, "call_allowed") === "deny" &&
        `the agent explore will lose ${fewOf(explored)}`,
      reads === "ask" &&
        routeEffect(rules, "call_capability") !== "ask" &&
        "its resources, if it has any, will be refused, since opencode asks before a read and cannot show our question",
      packages.length > 0 &&
        `we do not read the plugin ${fewOf(packages)}, which will see the router's tool names in place of this server's`,
    ].filter((loss): loss is string => !!loss);
  };
};

/** Whether only a rule for all tools holds back the router's real tools, so that rules of ours could free some. */
function holdsRealTools(context: HarnessContext, router: string): boolean {
  return namesToAllow(context, router, [ANY_REAL_NAME]).length > 0;
}

/** The user's rules for a server's tools, respelt for their names as real tools. The router applies deny rules itself. */
function realToolRules(context: HarnessContext, router: string, server: string): [name: string, effect: Effect][] {
  const prefix = toolName(server, "");
  const rules = rulesOf(context, configLayers(context)).filter((rule) => !isGeneral(rule) && rule.pattern === "*");
  const respelt = rules.flatMap(({ permission, effect }): [string, Effect][] => {
    const coversAll = permission.endsWith("*") && matches(permission, prefix);
    if (effect === "deny" || !(coversAll || permission.startsWith(prefix))) return [];
    return [[toolName(router, `${server}__`) + (coversAll ? "*" : permission.slice(prefix.length)), effect]];
  });
  return respelt.some(([, effect]) => effect === "allow") ? [...new Map(respelt)] : [];
}

/** The router is not told which agent calls, so one that may script what it may not call stops scripts for all. */
function checkOnEachCall(context: HarnessContext, router: string): string | undefined {
  const layers = configLayers(context);
  const plugin = toolPlugins(context, layers).find(({ code }) => !code.includes(SCRIPT_TOOL));
  if (plugin) return `the plugin ${plugin.path}`;
  const shared = rulesOf(context, layers);
  const agent = agentsOf(context, layers).find(({ rules }) => {
    const level = (some: readonly Rule[], tool: string): number => strictness(effectOf(some, toolName(router, tool)));
    const its = [...shared, ...rules];
    const isTightened = (tool: string): boolean => level(its, tool) > level(shared, tool);
    return SINGLE_CALL_TOOLS.some(isTightened) && effectOf(its, toolName(router, SCRIPT_TOOL)) !== "deny";
  });
  return agent?.title;
}

export const opencodePermissions: Permissions = {
  settings(context, router, tools, standing) {
    const [file] = opencodeFiles(context.machine);
    const servers = standing.length > 0 && holdsRealTools(context, router) ? standing : [];
    return [
      ...namesToAllow(context, router, tools).map((name) => [name, "allow"] as const),
      ...servers.flatMap((server) => realToolRules(context, router, server)),
    ].map(([name, value]) => ({ file, path: ["permission", name], value }));
  },
  caveat: (context, exposesAll) =>
    exposesAll && holdsRealTools(context, routerNameIn(configLayers(context)))
      ? {
          message:
            "opencode gets a copy of your own allow rules for the real tools. A project's allow rule, or a later one, counts only for call_allowed.",
          fix: 'After you add one to your own file, run "autorouter init --target opencode".',
        }
      : undefined,
  promptAnswersAsk: true,
  routerBan,
  checkOnEachCall,
  losses,
};
