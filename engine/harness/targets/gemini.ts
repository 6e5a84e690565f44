import { join } from "node:path";
import { objectOf, stringsOf } from "../../base/formats/json.ts";
import { looksSecret } from "../../config/secrets.ts";
import { geminiDir, geminiEntry, geminiLayers } from "../gemini/servers.ts";
import { hookGroups } from "../hooks.ts";
import type { Layer } from "../layers.ts";
import { agentFiles, agentFolders, hasStrandedGlob, strandedAgent } from "./agents.ts";
import { strandedEntry, strandedHook } from "./obstacles.ts";
import { plainLaunch, type Target } from "./target.ts";
import { respell } from "./translation.ts";

const ROUTER_TOOL = "mcp_autorouter_call_capability";
// A URL with a password in it is withheld too, whatever its name.
const MAY_HOLD_PASSWORD = /ur[il]|dsn|connection/i;

/** `tools.core` denies all that it does not list, so it would allow these tools and not the router's. */
function strandedInCore(layers: readonly Layer[], tools: readonly string[]): string | undefined {
  const layer = layers.find(({ document }) =>
    hasStrandedGlob(stringsOf(objectOf(document.tools).core).join(), tools, ROUTER_TOOL),
  );
  return layer && `tools.core in ${layer.path} lists its tools by name`;
}

export const gemini: Target = {
  name: "gemini",
  title: "Gemini CLI",
  key: "mcpServers",
  envKey: "env",
  canAsk: false,
  files: (machine) => [join(geminiDir(machine), "settings.json")],
  launch: plainLaunch,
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
        strandedEntry(layers, "mcpServers", name) ??
        strandedInCore(layers, names) ??
        strandedHook(hooks, names, ROUTER_TOOL) ??
        strandedAgent(agents, (rules) => hasStrandedGlob(rules, names, ROUTER_TOOL))
      );
    };
  },
};
