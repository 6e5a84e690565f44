import type { SourceName } from "../config/schema.ts";
import { plugins } from "./claude/plugin-servers.ts";
import { claude } from "./claude/servers.ts";
import { claudeDesktop } from "./claude-desktop/servers.ts";
import { cmux } from "./cmux/servers.ts";
import { codex } from "./codex/servers.ts";
import { cursor } from "./cursor/servers.ts";
import { gemini } from "./gemini/servers.ts";
import type { Harness } from "./harness.ts";
import { opencode } from "./opencode/servers.ts";
import { vscode } from "./vscode/servers.ts";

export const HARNESSES: Readonly<Record<SourceName, Harness>> = {
  claude,
  codex,
  cursor,
  vscode,
  plugins,
  cmux,
  gemini,
  opencode,
  "claude-desktop": claudeDesktop,
};
