import { join } from "node:path";
import { objectOf, stringsOf } from "../../base/formats/json.ts";
import { looksSecret } from "../../config/secrets.ts";
import type { Harness } from "../harness.ts";
import { hookGroups } from "../hooks.ts";
import type { Layer } from "../layers.ts";
import { agentFiles, agentFolders, blockingAgent, blockingEntry, blockingHook, hasBlockingGlob } from "../obstacles.ts";
import { everySchema } from "../request-cost.ts";
import { respell } from "../translation.ts";
import { geminiDir, geminiEntry, geminiJudge, geminiLayers, geminiServers, geminiSkillRules } from "./servers.ts";

/** Gemini CLI adds an argument to every tool, whose description has about this many words. */
const ADDED_WORDS = 47;
const ROUTER_TOOL = "mcp_autorouter_call_capability";
// Gemini CLI also withholds any variable that holds a URL with a password. Variables with these names often do.
const MAY_HOLD_PASSWORD = /ur[il]|dsn|connection/i;

/** `tools.core` is an allow list. If it names these tools but not the router's, they are unreachable after a move. */
function blockingCoreList(layers: readonly Layer[], tools: readonly string[]): string | undefined {
  const layer = layers.find(({ document }) =>
    hasBlockingGlob(stringsOf(objectOf(document.tools).core).join(), tools, ROUTER_TOOL),
  );
  return layer && `tools.core in ${layer.path} lists its tools by name`;
}

export const gemini: Harness = {
  name: "gemini",
  title: "Gemini CLI",
  client: {
    name: "gemini-cli-mcp-client",
    pattern: /gemini/i,
    traits: () => ({ readsFiles: true, refetchesTools: true }),
  },

  servers: geminiServers,
  judge: geminiJudge,
  skillPaths: (machine) => [join(geminiDir(machine), "skills"), "~/.agents/skills", ".gemini/skills", ".agents/skills"],
  skillRules: geminiSkillRules,

  files: (machine) => [join(geminiDir(machine), "settings.json")],
  key: "mcpServers",
  envKey: "env",
  homeVariable: "GEMINI_CLI_HOME",

  launch: (launch) => ({ ...launch }),
  callTimeout: { key: "timeout", perSecond: 1000, defaultSec: 600 },
  forward: (entry, names) =>
    names
      .filter(
        (name) => (looksSecret(name) || MAY_HOLD_PASSWORD.test(name)) && !Object.hasOwn(objectOf(entry.env), name),
      )
      .map((name) => [["env", name], `\${${name}}`]),

  translate(entry) {
    const ours = respell(geminiEntry(entry), /\$[A-Za-z_]\w*|\$\{[^}]*\}/g, (it) =>
      it[1] === "{" ? it : `\${${it.slice(1)}}`,
    );
    return "url" in ours ? ours : { ...ours, inheritEnv: "all-but-secrets" };
  },
  obstacles(context) {
    const layers = geminiLayers(context);
    const hooks = hookGroups(layers);
    const agents = agentFiles(context, agentFolders(context, geminiDir(context.machine), ".gemini"));
    return (name, tools) => {
      const names = tools.map((tool) => `mcp_${name}_${tool}`);
      return (
        blockingEntry(layers, "mcpServers", name) ??
        blockingCoreList(layers, names) ??
        blockingHook(hooks, names, ROUTER_TOOL) ??
        blockingAgent(agents, (rules) => hasBlockingGlob(rules, names, ROUTER_TOOL))
      );
    };
  },
  canAsk: false,

  requestCost: everySchema({
    isMeasured: true,
    toolName: (server, tool) => `mcp_${server}_${tool}`,
    more: `,"wait_for_previous":{"type":"boolean","description":"${"word ".repeat(ADDED_WORDS)}"}`,
    framed: (server, text) =>
      `The following are instructions provided by the tool server '${server}':\n---[start of server instructions]---\n${text}\n---[end of server instructions]---\n\n`,
  }),
};
