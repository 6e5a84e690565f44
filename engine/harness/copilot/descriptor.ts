import { join } from "node:path";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import type { Harness, HarnessContext, RequestCost } from "../harness.ts";
import type { HookGroup } from "../hooks.ts";
import { serverLayers } from "../layers.ts";
import { agentFiles, blockingAgent, blockingHook, filesUnder } from "../obstacles.ts";
import { definition } from "../request-cost.ts";
import { copilotConfigPath, copilotDir, copilotServerFiles, copilotSettings, SERVERS_KEY } from "./files.ts";
import { copilotHooks, copilotJudge, copilotSkillRules, copilotToolName, hooksIn } from "./rules.ts";
import { CALL_TIMEOUT_SEC, copilotEntry, copilotServers } from "./servers.ts";

/** A custom agent lists tools under `tools`, as `SERVER`, `SERVER/TOOL`, `SERVER/*` or `SERVER-TOOL`. */
function namesServer(frontMatter: string, server: string): boolean {
  const [, tools = ""] = /^tools:(.*(?:[\r\n]+[ \t-].*)*)/m.exec(frontMatter) ?? [];
  return tools
    .split(/[\s,"'[\]]+/)
    .some((item) => item === server || item.startsWith(`${server}/`) || item.startsWith(copilotToolName(server, "")));
}

/** In Copilot CLI a matcher that is a regular expression must match a tool's whole name. */
function anchored(hook: HookGroup): HookGroup {
  return /^[\w|*-]*$/.test(hook.matcher) ? hook : { ...hook, matcher: `^(?:${hook.matcher})$` };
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
  return (name, tools) => {
    const names = tools.map((tool) => copilotToolName(name, tool));
    // The user's entry hides a repository's entry of the same name.
    const hidden = ofRepository.find(({ document }) => valueAt(document, [SERVERS_KEY, name]) !== undefined);
    return (
      (hidden && `${hidden.path} has an entry of the same name, which Copilot CLI would start in its place`) ??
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
  knownProjects: ({ machine, files }) =>
    files.attempt(() => stringsOf(files.document(join(copilotDir(machine), "config.json")).trustedFolders), []),

  launch: (launch) => ({ type: "local", ...launch }),
  entryOptions: (isShown) => ({ deferTools: isShown ? "never" : undefined }),
  callTimeout: { key: "timeout", perSecond: 1000, defaultSec: CALL_TIMEOUT_SEC },
  // Copilot CLI omits the instructions of a server whose tools are not deferred, so the model needs a primer.
  primer: (machine) => ({ path: join(copilotDir(machine), "copilot-instructions.md") }),

  translate: copilotEntry,
  obstacles,
  canAsk: true,

  requestCost,
};
