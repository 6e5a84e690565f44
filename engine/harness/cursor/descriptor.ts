import { join } from "node:path";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { COMMON_CAPABILITIES } from "../carried.ts";
import { editorEntryReader } from "../editor-entry.ts";
import type { Harness, HarnessContext } from "../harness.ts";
import { declareServers } from "../layers.ts";
import { filesUnder } from "../obstacles.ts";
import { everySchema } from "../request-cost.ts";
import { importWarnings } from "../vscode/elsewhere.ts";
import { cursorLeaving } from "./leaving.ts";
import { cursorJudge, cursorObstacles, cursorPermissions } from "./rules.ts";
import {
  CURSOR_KEYS,
  cursorEditor,
  cursorFiles,
  cursorPlugins,
  cursorServerFiles,
  SERVERS_KEY,
  translateCursorEntry,
} from "./servers.ts";

function servers(context: HarnessContext): DeclaredServer[] {
  const layers = cursorServerFiles(context);
  if (layers.length === 0) return [];
  return declareServers(context, layers, {
    source: "cursor",
    key: SERVERS_KEY,
    read: editorEntryReader(context, cursorEditor),
    restrict: cursorJudge(context),
  });
}

export const cursor: Harness = {
  name: "cursor",
  title: "Cursor",
  client: { name: "cursor-vscode", pattern: /cursor/i, traits: () => ({ readsFiles: true }) },

  servers,
  prefersProjectFile: () => true,
  judge: cursorJudge,
  judgesUnmarkedServers: true,
  skillPaths: () => ["~/.cursor/skills", ".cursor/skills", ".agents/skills"],

  files: cursorFiles,
  key: SERVERS_KEY,
  envKey: "env",
  instructionFiles: (context) =>
    context.project.folders.flatMap((folder) => [
      join(folder, "AGENTS.md"),
      join(folder, ".cursorrules"),
      ...filesUnder(context, [join(folder, ".cursor", "rules")], ".mdc"),
    ]),

  launch: (launch) => ({ ...launch }),
  primer: (_, { root }) => ({
    path: join(root, ".cursor", "rules", "autorouter.mdc"),
    opening: "---\ndescription: How to reach MCP tools and skills\nalwaysApply: true\n---\n",
  }),
  permissions: cursorPermissions,

  carries: {
    entryKeys: CURSOR_KEYS,
    layers: ["the user's mcp.json"],
    capabilities: COMMON_CAPABILITIES,
    pluginParts: [],
  },
  uncarried: cursorPlugins,
  sideEffects: (context) => importWarnings(context, "cursor-global"),
  translate: translateCursorEntry,
  ...cursorLeaving,
  obstacles: cursorObstacles,
  canAsk: true,
  hasUnreadSwitches: true,

  requestCost: everySchema({ isMeasured: false, toolName: (server, tool) => `mcp_${server}_${tool}` }),
};
