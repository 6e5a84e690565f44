import { join } from "node:path";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import { COMMON_CAPABILITIES, raisingKey } from "../carried.ts";
import type { Harness, HarnessContext, RequestCost } from "../harness.ts";
import { firesOn, type HookGroup, hookOnCallOnly, hookOnEachCall } from "../hooks.ts";
import { serverLayers } from "../layers.ts";
import { agentFiles, blockingAgent, blockingHook, filesUnder } from "../obstacles.ts";
import { definition } from "../request-cost.ts";
import { copilotConfigCheck } from "./config-check.ts";
import { copilotConfigPath, copilotDir, copilotServerFiles, copilotSettings, SERVERS_KEY } from "./files.ts";
import { copilotLeaving } from "./leaving.ts";
import { copilotPermissions, isOnManagedList, managedAllowList, savedLocations } from "./permissions.ts";
import { copilotPlugins } from "./plugins.ts";
import { copilotHooks, copilotJudge, copilotSkillRules, copilotToolName, hooksIn, namesServer } from "./rules.ts";
import { CALL_TIMEOUT_SEC, COPILOT_KEYS, copilotServers, translateCopilotEntry } from "./servers.ts";

const BUILT_IN_SERVER = "github-mcp-server";

/** In Copilot CLI a matcher that is a regular expression must match a tool's whole name. */
function anchored(hook: HookGroup): HookGroup {
  return /^[\w|*-]*$/.test(hook.matcher) ? hook : { ...hook, matcher: `^(?:${hook.matcher})$` };
}

function firesOnToolOf(router: string): (hook: HookGroup, tool: string) => boolean {
  return (hook, tool) => firesOn(anchored(hook).matcher, copilotToolName(router, tool));
}

function obstacles(context: HarnessContext): (name: string, tools: readonly string[]) => string | undefined {
  const { machine, project } = context;
  const plugins = join(copilotDir(machine), "installed-plugins");
  const ofPlugins = hooksIn(serverLayers(context, { user: filesUnder(context, [plugins], "hooks.json") }));
  const hooks = [...copilotHooks(context), ...ofPlugins].map(anchored);
  const agents = agentFiles(context, [
    join(copilotDir(machine), "agents"),
    ...project.folders.flatMap((folder) => [".github", ".claude"].map((dir) => join(folder, dir, "agents"))),
    ...filesUnder(context, [plugins], ".agent.md"),
  ]);
  const ofRepository = copilotServerFiles(context).filter(({ folder }) => folder !== undefined);
  const list = managedAllowList(context);
  const closed = list && !isOnManagedList(list, ROUTER_NAME, "call_allowed") ? list : undefined;
  return (name, tools) => {
    const allowed = closed && tools.find((tool) => isOnManagedList(closed, name, tool));
    const names = tools.map((tool) => copilotToolName(name, tool));
    // The user's entry hides a repository's entry of the same name.
    const hidden = ofRepository.find(({ document }) => valueAt(document, [SERVERS_KEY, name]) !== undefined);
    return (
      (hidden && `${hidden.path} has an entry of the same name, which Copilot CLI would start in its place`) ??
      (name === BUILT_IN_SERVER ? "Copilot CLI would start its own server of that name in its place" : undefined) ??
      (allowed && `${closed?.path} allows its tool ${allowed}, and not the router's call_allowed`) ??
      blockingHook(hooks, names, copilotToolName("autorouter", "call_capability")) ??
      blockingAgent(agents, (rules) => namesServer(rules, name))
    );
  };
}

/**
 * With over 30 tools in all, Copilot CLI sends only the names of MCP tools. It has 17 of its own, more if signed in.
 */
const MAX_UNDEFERRED_TOOLS = 13;
const MAX_INSTRUCTION_CHARS = 160;
/** When it defers tools, it also sends its search tool and a reminder to use it, which take about this many tokens. */
const TOOL_SEARCH_TOKENS = 330;

function hasToolSearch(context: HarnessContext): boolean {
  return !copilotSettings(context).some(
    ({ folder, document }) => folder === undefined && document.toolSearch === false,
  );
}

function knownProjects(context: HarnessContext): string[] {
  const { machine, files } = context;
  const trusted = files.attempt(
    () => stringsOf(files.document(join(copilotDir(machine), "config.json")).trustedFolders),
    [],
  );
  return [...new Set([...trusted, ...Object.keys(savedLocations(context))])];
}

const requestCost: RequestCost = {
  isMeasured: true,
  hidesSchemas: hasToolSearch,
  text({ servers }, context) {
    const defers = hasToolSearch(context) && servers.flatMap(({ tools }) => tools).length > MAX_UNDEFERRED_TOOLS;
    const texts = servers.map(({ name, tools, instructions = "", entry }) => {
      if (!defers || entry?.deferTools === "never") {
        return tools.map((tool) => definition(copilotToolName(name, tool.name), tool)).join("");
      }
      const lines = tools.map((tool) => `- ${tool.name}\n`);
      return `${name} MCP server - ${instructions.slice(0, MAX_INSTRUCTION_CHARS)}. Tools prefixed with \`${name}-\`:\n${lines.join("")}\n`;
    });
    return defers ? [...texts, "word ".repeat(TOOL_SEARCH_TOKENS)] : texts;
  },
};

export const copilot: Harness = {
  name: "copilot",
  title: "Copilot CLI",
  client: { name: "copilot-cli", pattern: /^copilot-cli$/, traits: () => ({ readsFiles: true, refetchesTools: true }) },

  servers: copilotServers,
  judge: copilotJudge,
  skillPaths: (machine) => [
    join(copilotDir(machine), "skills"),
    "~/.agents/skills",
    ".github/skills",
    ".agents/skills",
  ],
  skillRules: copilotSkillRules,

  files: (machine) => [copilotConfigPath(machine)],
  key: SERVERS_KEY,
  envKey: "env",
  homeVariable: "COPILOT_HOME",
  knownProjects,
  instructionFiles: (context) => [
    join(copilotDir(context.machine), "copilot-instructions.md"),
    ...context.project.folders.flatMap((folder) => [
      ...["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"].map((name) => join(folder, name)),
      ...filesUnder(context, [join(folder, ".github", "instructions")], ".instructions.md"),
    ]),
  ],

  launch: (launch) => ({ type: "local", ...launch }),
  entryOptions: (isShown) => ({ deferTools: isShown ? "never" : undefined }),
  raiseLimits: raisingKey("timeout", 1000, CALL_TIMEOUT_SEC),
  // Copilot CLI omits the instructions of a server whose tools are not deferred, so the model needs a primer.
  primer: (machine) => ({ path: join(copilotDir(machine), "copilot-instructions.md") }),
  permissions: {
    ...copilotPermissions,
    checkOnCallOnly: (context, router) => hookOnCallOnly(copilotHooks(context), firesOnToolOf(router)),
    checkOnEachCall: (context, router) =>
      hookOnEachCall(
        copilotHooks(context).filter(({ event }) => /ToolUse$/i.test(event)),
        firesOnToolOf(router),
      ),
  },

  carries: {
    entryKeys: COPILOT_KEYS,
    layers: ["the user's mcp-config.json"],
    capabilities: COMMON_CAPABILITIES,
    pluginParts: [],
  },
  uncarried: (context) => copilotPlugins(context).map(({ name, file }) => ({ kind: "plugin", name, file })),
  configCheck: copilotConfigCheck,
  translate: translateCopilotEntry,
  ...copilotLeaving,
  obstacles,
  canAsk: true,

  requestCost,
};
