import { join } from "node:path";
import { listOf, stringsOf, valueAt } from "../../base/formats/json.ts";
import { COMMON_CAPABILITIES, raisingKey } from "../carried.ts";
import type { Harness, SentServer } from "../harness.ts";
import { definition } from "../request-cost.ts";
import { codexConfigCheck } from "./config-check.ts";
import { CALL_LIMIT_SEC, CODEX_ENTRY_KEYS, translateCodexEntry } from "./entry.ts";
import { activeLayers, codexConfigPath, codexDir, mergedAt, storedLayers } from "./files.ts";
import { codexLeaving } from "./leaving.ts";
import { codexObstacles } from "./obstacles.ts";
import { codexPermissions } from "./permissions.ts";
import { codexJudge } from "./rules.ts";
import { codexSelector } from "./selector.ts";
import { codexServers, codexSkillPaths, codexSkillRules, codexUncarried } from "./servers.ts";
import { CODEX_TRANSCRIPTS } from "./transcripts.ts";
import { codexInheritance } from "./variables.ts";

const STARTUP_TIMEOUT_SEC = 60;
const MAX_INSTRUCTION_CHARS = 250;

/** What Codex sends for a server. By default that is only the name and the start of the instructions. */
function sentText({ name, tools, instructions = "", entry }: SentServer): string {
  const isShown = stringsOf(valueAt(entry, ["omit_tools_from"])).includes("deferred");
  if (!isShown) return `- mcp__${name}: ${instructions.slice(0, MAX_INSTRUCTION_CHARS)}\n`;
  // Codex rewrites each schema as a TypeScript declaration, which is about the same size as the JSON.
  const declarations = tools.map(
    (tool) => `### mcp__${name}__${tool.name}\n${definition(`mcp__${name}__${tool.name}`, tool)}`,
  );
  return `## mcp__${name}\n${instructions}\n${declarations.join("")}`;
}

export const codex: Harness = {
  name: "codex",
  title: "Codex",
  client: {
    name: "codex-mcp-client",
    pattern: /codex/i,
    traits: () => ({ readsFiles: true, hidesTextBehindStructure: true, acceptsEmptyForms: true, hasOwnScripts: true }),
  },

  servers: codexServers,
  prefersProjectFile: (context, path) => activeLayers(context, storedLayers(context)).some((it) => it.path === path),
  judge: codexJudge,
  skillPaths: codexSkillPaths,
  skillRules: codexSkillRules,

  files: (machine) => [codexConfigPath(machine)],
  key: "mcp_servers",
  envKey: "env",
  ownPathFolder: /\/(codex-arg0\w*|codex-path|codex[\w-]*\/vendor\/[\w-]+\/path)$/,
  homeVariable: "CODEX_HOME",
  knownProjects: (context) => Object.keys(mergedAt(storedLayers(context), ["projects"])),
  instructionFiles: ({ machine, project }) =>
    [codexDir(machine), ...project.folders].map((dir) => join(dir, "AGENTS.md")),

  launch: (launch) => ({ ...launch }),
  entryOptions: (isShown) => ({
    startup_timeout_sec: STARTUP_TIMEOUT_SEC,
    required: true,
    omit_tools_from: isShown ? ["deferred"] : undefined,
  }),
  raiseLimits: raisingKey("tool_timeout_sec", 1, CALL_LIMIT_SEC),
  forward(entry, names, machine) {
    const listed = listOf(entry.env_vars);
    const handed = codexInheritance(entry, machine);
    const missing = names.filter((name) => !handed.includes(name));
    return missing.length > 0 ? [[["env_vars"], [...listed, ...missing]]] : [];
  },
  primer: (machine) => ({ path: join(codexDir(machine), "AGENTS.md") }),
  permissions: codexPermissions,

  carries: {
    entryKeys: CODEX_ENTRY_KEYS,
    layers: ["the user's config.toml"],
    capabilities: COMMON_CAPABILITIES,
    pluginParts: [],
  },
  uncarried: codexUncarried,
  configCheck: codexConfigCheck,
  translate: translateCodexEntry,
  ...codexLeaving,
  obstacles: codexObstacles,
  canAsk: true,

  requestCost: { isMeasured: true, hidesSchemas: () => true, text: ({ servers }) => servers.map(sentText) },
  selector: codexSelector,
  transcripts: CODEX_TRANSCRIPTS,
};
