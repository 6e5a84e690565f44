import { resolve } from "node:path";
import { objectOf, stringsOf } from "../../base/formats/json.ts";
import { claudeDir } from "../../base/machine.ts";
import { harnessSpelling } from "../../capability/guards.ts";
import { claudeHooks } from "../claude/hooks.ts";
import { enabledPlugins } from "../claude/plugins.ts";
import { claudeStatePath } from "../claude/records.ts";
import { mentionsServer } from "../claude/rules.ts";
import { claudeEntry } from "../claude/servers.ts";
import type { HarnessContext } from "../harness.ts";
import type { HookGroup } from "../hooks.ts";
import { type Agent, agentFiles, agentFolders, strandedAgent, wordsOf } from "./agents.ts";
import { strandedHook } from "./obstacles.ts";
import { plainLaunch, type Target } from "./target.ts";

/** What Claude Code calls a server's tool. */
export function claudeToolName(server: string, tool: string): string {
  return `mcp__${harnessSpelling(server)}__${harnessSpelling(tool)}`;
}

function subagents(context: HarnessContext): Agent[] {
  const ofPlugins = context.files
    .attempt(() => enabledPlugins(context), [])
    .flatMap(({ root, manifest }) => ["agents", ...stringsOf(manifest.agents)].map((path) => resolve(root, path)));
  return agentFiles(context, [...agentFolders(context, claudeDir(context.machine), ".claude"), ...ofPlugins]);
}

/** A subagent names tools in `tools` and `disallowedTools`, and a whole server in `mcpServers`. */
function namesServer(rules: string, name: string): boolean {
  const [servers = ""] = /^mcpServers:.*([\r\n]+[ \t-].*)*/m.exec(rules) ?? [];
  return mentionsServer(rules, name) || wordsOf(servers).includes(name);
}

/** A hook of the type `mcp_tool` needs Claude Code's own connection to the server. */
function callingHook(hooks: readonly HookGroup[], name: string): string | undefined {
  const hook = hooks.find(({ handlers }) => handlers.some(({ server }) => server === name));
  return hook && `the ${hook.event} hook in ${hook.path} calls it`;
}

export const claude: Target = {
  name: "claude",
  title: "Claude Code",
  key: "mcpServers",
  envKey: "env",
  canAsk: true,
  files: (machine) => [claudeStatePath(machine)],
  launch: (launch) => ({ type: "stdio", ...plainLaunch(launch) }),
  marks: (isShown) => ({ alwaysLoad: isShown || undefined }),
  translate: claudeEntry,
  obstacles(context) {
    const [hooks, agents] = [claudeHooks(context), subagents(context)];
    const routerTool = claudeToolName("autorouter", "call_capability");
    return (name, tools) => {
      const names = tools.map((tool) => claudeToolName(name, tool));
      return (
        strandedHook(hooks, names, routerTool) ??
        callingHook(hooks, name) ??
        strandedAgent(agents, (rules) => namesServer(rules, name))
      );
    };
  },
  knownProjects: ({ machine, files }) => Object.keys(objectOf(files.document(claudeStatePath(machine)).projects)),
};
