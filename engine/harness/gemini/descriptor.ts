import { join } from "node:path";
import { objectOf, stringsOf } from "../../base/formats/json.ts";
import { COMMON_CAPABILITIES, raisingKey } from "../carried.ts";
import type { Harness, HarnessContext } from "../harness.ts";
import { everySchema } from "../request-cost.ts";
import { geminiConfigCheck } from "./config-check.ts";
import { DEFAULT_TIMEOUT_SEC, ENTRY_KEYS, translate } from "./entry.ts";
import { forward } from "./environment.ts";
import { geminiLeaving } from "./leaving.ts";
import { geminiObstacles } from "./obstacles.ts";
import { geminiPermissions } from "./permissions.ts";
import { geminiJudge, geminiServers, geminiSkillRules, geminiUncarried } from "./servers.ts";
import { folderTrust, geminiDir, geminiLayers, settingOf, userSettingsPath } from "./settings.ts";
import { GEMINI_TRANSCRIPTS } from "./transcripts.ts";

/** Gemini CLI adds an argument to every tool, whose description has about this many words. */
const ADDED_WORDS = 47;

function knownProjects({ machine, files }: HarnessContext): string[] {
  const registry = files.attempt(() => files.document(join(geminiDir(machine), "projects.json")), {});
  return Object.keys(objectOf(registry.projects));
}

function instructionFiles(context: HarnessContext): string[] {
  const { machine, project } = context;
  const names = ["GEMINI.md", ...stringsOf(settingOf(geminiLayers(context), "context", "fileName"))];
  return [geminiDir(machine), ...project.folders].flatMap((dir) => [...new Set(names)].map((name) => join(dir, name)));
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
  prefersProjectFile: (context) => folderTrust(context) === true,
  judge: geminiJudge,
  skillPaths: (machine) => [join(geminiDir(machine), "skills"), "~/.agents/skills", ".gemini/skills", ".agents/skills"],
  skillRules: geminiSkillRules,

  files: (machine) => [userSettingsPath(machine)],
  key: "mcpServers",
  envKey: "env",
  homeVariable: "GEMINI_CLI_HOME",
  knownProjects,
  instructionFiles,

  launch: (launch) => ({ ...launch }),
  raiseLimits: raisingKey("timeout", 1000, DEFAULT_TIMEOUT_SEC),
  forward,
  permissions: geminiPermissions,

  carries: {
    entryKeys: ENTRY_KEYS,
    layers: ["the user's settings.json"],
    capabilities: COMMON_CAPABILITIES,
    pluginParts: [],
  },
  uncarried: geminiUncarried,
  configCheck: geminiConfigCheck,
  translate,
  ...geminiLeaving,
  obstacles: geminiObstacles,
  canAsk: false,
  transcripts: GEMINI_TRANSCRIPTS,

  requestCost: everySchema({
    isMeasured: true,
    toolName: (server, tool) => `mcp_${server}_${tool}`,
    more: `,"wait_for_previous":{"type":"boolean","description":"${"word ".repeat(ADDED_WORDS)}"}`,
    framed: (server, text) =>
      `The following are instructions provided by the tool server '${server}':\n---[start of server instructions]---\n${text}\n---[end of server instructions]---\n\n`,
  }),
};
