import { join } from "node:path";
import type { JsonObject } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { claudeDesktopFiles } from "../claude-desktop/servers.ts";
import { cursorFiles } from "../cursor/servers.ts";
import { editorEntry, editorNames } from "../editor-entry.ts";
import { COMMON_KEYS, pick } from "../layers.ts";
import { vscodeFiles } from "../vscode/servers.ts";
import { plainLaunch, type Target } from "./target.ts";
import { orEmpty, respell, untranslatable, verbatim } from "./translation.ts";

function translate(entry: JsonObject, { home }: Machine): JsonObject {
  if (entry.envFile) throw untranslatable("it takes its variables from envFile, which our config cannot refer to");
  const known = editorNames(home, "${workspaceFolder}", "${workspaceFolderBasename}");
  return respell(editorEntry(entry), /\$\{[^{}]*\}/g, (written) => {
    const name = written.slice(2, -1);
    return name.startsWith("env:") ? orEmpty(name.slice(4)) : known.get(name);
  });
}

export const cursor: Target = {
  name: "cursor",
  title: "Cursor",
  key: "mcpServers",
  envKey: "env",
  canAsk: true,
  hasUnreadSwitches: true,
  files: cursorFiles,
  launch: plainLaunch,
  translate,
  primer: (_, { root }) => ({
    path: join(root, ".cursor", "rules", "autorouter.mdc"),
    opening: "---\ndescription: How to reach MCP tools and skills\nalwaysApply: true\n---\n",
  }),
};

export const vscode: Target = {
  name: "vscode",
  title: "VS Code",
  key: "servers",
  envKey: "env",
  canAsk: true,
  hasUnreadSwitches: true,
  files: vscodeFiles,
  launch: (launch) => ({ type: "stdio", ...plainLaunch(launch) }),
  translate,
  primer: (_, { root }) => ({ path: join(root, ".github", "copilot-instructions.md") }),
};

export const claudeDesktop: Target = {
  name: "claude-desktop",
  title: "Claude Desktop",
  key: "mcpServers",
  envKey: "env",
  canAsk: false,
  hasUnreadSwitches: true,
  files: claudeDesktopFiles,
  launch: plainLaunch,
  translate: (entry) => verbatim(pick(entry, COMMON_KEYS)),
};
