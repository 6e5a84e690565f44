import { join } from "node:path";
import { appSettingsDir, type Machine } from "../../base/machine.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { editorEntryReader } from "../editor-entry.ts";
import type { Harness, HarnessContext } from "../harness.ts";
import { declareServers, serverLayers } from "../layers.ts";

export function vscodeFiles(machine: Machine): [string, string] {
  return [join(appSettingsDir(machine), "Code", "User", "mcp.json"), join(machine.home, ".vscode", "mcp.json")];
}

function servers(context: HarnessContext): DeclaredServer[] {
  const layers = serverLayers(context, { user: vscodeFiles(context.machine), project: [".vscode/mcp.json"] });
  return declareServers(context, layers, { source: "vscode", key: "servers", read: editorEntryReader(context) });
}

export const vscode: Harness = { servers, skillPaths: () => ["~/.copilot/skills", ".github/skills"] };
