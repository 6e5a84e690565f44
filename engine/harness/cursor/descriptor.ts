import { join } from "node:path";
import { objectOf, stringsOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import type { ToolRule } from "../../capability/guards.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { editorEntryReader, translateEditorEntry } from "../editor-entry.ts";
import type { Harness, HarnessContext, Judge } from "../harness.ts";
import { declareServers, type Layer, ruleLayers, serverLayers } from "../layers.ts";
import { everySchema } from "../request-cost.ts";

/** The deny rules of Cursor's CLI, which are written `Mcp(server:tool)`. */
function denyRules({ document }: Layer, name: string): ToolRule[] {
  return stringsOf(objectOf(document.permissions).deny).flatMap((rule) => {
    const [, server, tool = "*"] = /^Mcp\(([^:,]*)(?:[:,](.*))?\)$/i.exec(rule.trim()) ?? [];
    return server !== undefined && matchesGlob(server.trim(), name) ? [{ effect: "deny", glob: tool.trim() }] : [];
  });
}

function judge(context: HarnessContext): Judge {
  const user = [join(context.machine.home, ".cursor", "cli-config.json")];
  const permissions = ruleLayers(context, { user, project: [".cursor/cli.json"] });
  return (name) => ({ policies: permissions.map((layer) => ({ rules: denyRules(layer, name) })) });
}

function cursorFiles({ home }: Machine): [string] {
  return [join(home, ".cursor", "mcp.json")];
}

function servers(context: HarnessContext): DeclaredServer[] {
  const layers = serverLayers(context, { user: cursorFiles(context.machine), project: [".cursor/mcp.json"] });
  if (layers.length === 0) return [];
  return declareServers(context, layers, {
    source: "cursor",
    key: "mcpServers",
    read: editorEntryReader(context),
    restrict: judge(context),
  });
}

export const cursor: Harness = {
  name: "cursor",
  title: "Cursor",
  client: { name: "cursor-vscode", pattern: /cursor/i, traits: () => ({ readsFiles: true }) },

  servers,
  judge,
  judgesUnmarkedServers: true,
  skillPaths: () => ["~/.cursor/skills", ".cursor/skills", ".agents/skills"],

  files: cursorFiles,
  key: "mcpServers",
  envKey: "env",

  launch: (launch) => ({ ...launch }),
  primer: (_, { root }) => ({
    path: join(root, ".cursor", "rules", "autorouter.mdc"),
    opening: "---\ndescription: How to reach MCP tools and skills\nalwaysApply: true\n---\n",
  }),

  translate: translateEditorEntry,
  canAsk: true,
  hasUnreadSwitches: true,

  requestCost: everySchema({ isMeasured: false, toolName: (server, tool) => `mcp_${server}_${tool}` }),
};
