import { statIfPresent } from "../../base/files/read.ts";
import { objectOf } from "../../base/formats/json.ts";
import { harnessSpelling } from "../../capability/guards.ts";
import { type Layer, pick } from "../layers.ts";
import { opencodeDir, opencodeEntry, opencodeLayers, opencodeUserFiles } from "../opencode/servers.ts";
import { type Agent, agentFiles, agentFolders, hasStrandedGlob, strandedAgent } from "./agents.ts";
import { strandedEntry } from "./obstacles.ts";
import type { Target } from "./target.ts";
import { orEmpty, respell, untranslatable } from "./translation.ts";

function agentsIn({ path, document }: Layer): Agent[] {
  return [document.mode, document.agent, document.agents]
    .flatMap((table) => Object.entries(objectOf(table)))
    .map(([name, its]) => ({
      title: `agent ${name} in ${path}`,
      rules: JSON.stringify(pick(objectOf(its), ["tools", "permission", "permissions"])),
    }));
}

export const opencode: Target = {
  name: "opencode",
  title: "opencode",
  key: "mcp",
  envKey: "environment",
  canAsk: false,
  files(machine) {
    const [plain = "", commented = ""] = opencodeUserFiles(machine);
    return statIfPresent(commented) ? [commented, plain] : [plain];
  },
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
        strandedEntry(layers, "mcp", name) ??
        strandedAgent(agents, (rules) => hasStrandedGlob(rules, names, "autorouter_call_capability"))
      );
    };
  },
};
