import { join } from "node:path";
import type { Problem } from "../../base/errors.ts";
import type { DeclaredServer } from "../../config/declared-server.ts";
import { isRouter } from "../../config/router-command.ts";
import { PASSING_CAPABILITIES } from "../carried.ts";
import { editorEntryReader, translateEditorEntry } from "../editor-entry.ts";
import type { Harness, HarnessContext } from "../harness.ts";
import { declareServers } from "../layers.ts";
import { filesUnder } from "../obstacles.ts";
import { everySchema } from "../request-cost.ts";
import { syncWarnings, vscodeUncarried } from "./elsewhere.ts";
import { SERVERS_KEY, vscodeFiles, vscodeServerFiles, vscodeUserDir } from "./files.ts";
import { vscodeLeaving } from "./leaving.ts";
import { vscodeJudge, vscodeObstacles, vscodePermissions } from "./rules.ts";
import { VSCODE_KEYS, vscodeEditor } from "./servers.ts";

function servers(context: HarnessContext): DeclaredServer[] {
  const layers = vscodeServerFiles(context);
  if (layers.length === 0) return [];
  return declareServers(context, layers, {
    source: "vscode",
    key: SERVERS_KEY,
    read: editorEntryReader(context, vscodeEditor),
    restrict: vscodeJudge(context),
  });
}

/** See `workingFolder` for why the two differ. */
function folderWarnings(context: HarnessContext): Problem[] {
  const hasNoFolder = ({ parsed }: DeclaredServer): boolean =>
    parsed.state === "ready" && parsed.spec.transport === "stdio" && parsed.spec.cwd === undefined;
  if (!servers(context).some((it) => hasNoFolder(it) && !isRouter(it))) return [];
  return [
    {
      message: "A server with no cwd will start in the project's folder, where VS Code may have used your home folder.",
      fix: 'If it keeps files in its working folder, give its entry "cwd": "~" first.',
    },
  ];
}

export const vscode: Harness = {
  name: "vscode",
  title: "VS Code",
  client: {
    name: "Visual Studio Code",
    pattern: /copilot|visual studio code/i,
    traits: () => ({ readsFiles: true, refetchesTools: true }),
  },

  servers,
  prefersProjectFile: () => true,
  judge: vscodeJudge,
  skillPaths: () => ["~/.copilot/skills", ".github/skills"],

  files: vscodeFiles,
  key: SERVERS_KEY,
  envKey: "env",
  instructionFiles: (context) => [
    ...context.project.folders.flatMap((folder) => [
      join(folder, "AGENTS.md"),
      join(folder, ".github", "copilot-instructions.md"),
    ]),
    ...filesUnder(
      context,
      [join(vscodeUserDir(context.machine), "prompts"), join(context.project.root, ".github", "instructions")],
      ".instructions.md",
    ),
  ],

  launch: (launch) => ({ type: "stdio", ...launch }),
  primer: (_, { root }) => ({ path: join(root, ".github", "copilot-instructions.md") }),
  permissions: vscodePermissions,

  carries: {
    entryKeys: VSCODE_KEYS,
    layers: ["the default profile's mcp.json"],
    // It completes the arguments of prompts, and follows the resources that a person has open.
    capabilities: PASSING_CAPABILITIES,
    pluginParts: [],
  },
  uncarried: vscodeUncarried,
  sideEffects: (context) => [...syncWarnings(context), ...folderWarnings(context)],
  translate: (entry, machine) => translateEditorEntry(vscodeEditor, entry, machine),
  ...vscodeLeaving,
  obstacles: vscodeObstacles,
  canAsk: true,
  hasUnreadSwitches: true,

  requestCost: everySchema({ isMeasured: false, toolName: (server, tool) => `mcp_${server}_${tool}` }),
};
