import { join } from "node:path";
import type { Machine } from "../../base/machine.ts";
import type { FindFiles, TranscriptFile, TranscriptFormat } from "../transcript-format.ts";
import { projectFolderOf } from "../transcript-projects.ts";
import { claudeDir } from "./files.ts";
import { CLAUDE_TUNING } from "./tuning.ts";

// Claude Code cuts a project folder's name to this length, and adds a hash.
const MAX_FOLDER_CHARS = 200;
/** Claude Code's own servers and claude.ai's connectors are in no config file, so they cannot be adopted. */
const BUILT_IN_SERVER = /^(claude_ai_.*|claude-in-chrome|ide)$/;

const transcriptFolder = (machine: Machine): string => join(claudeDir(machine), "projects");

/**
 * Whether `folder` may hold sessions of the project or its subfolders. Its name cannot tell `app/old` from `app-old`, so
 * the working folder in each transcript decides.
 */
function isFolderOf(project: string, folder: string): boolean {
  // Windows ignores case, and names a folder as it was first typed.
  const [name, given] = [projectFolderOf(project).toLowerCase(), folder.toLowerCase()];
  const start = name.endsWith("-") ? name : `${name}-`;
  return given === name || given.startsWith(start.slice(0, MAX_FOLDER_CHARS));
}

async function list(machine: Machine, projects: readonly string[], find: FindFiles): Promise<TranscriptFile[]> {
  const files = await find(transcriptFolder(machine), {
    isTranscript: (name) => /\.jsonl(\.record)?$/.test(name),
    enters: ([folder = "", ...rest]) =>
      !rest.includes("tool-results") && (projects.length === 0 || projects.some((path) => isFolderOf(path, folder))),
  });
  return files
    .filter(({ names }) => projects.length === 0 || names.length > 1)
    .map((file) => ({
      ...file,
      projectFolder: file.names.length > 1 ? file.names[0] : undefined,
      sessionId: (file.names[1] ?? file.names[0] ?? "").replace(/\.jsonl$/, ""),
      isSubagent: file.names.includes("subagents"),
      isSplittable: true,
    }));
}

function patternOf(server: string, tool: string): string | undefined {
  if (BUILT_IN_SERVER.test(server)) return undefined;
  // Claude Code spells a plugin's server `plugin_PLUGIN_SERVER`, where our id has `PLUGIN:SERVER`.
  const ours = server.replace(/^plugin_(.*)/s, (_, rest: string) => rest.replaceAll("_", "*"));
  return `mcp:${ours}/${tool}`;
}

export const CLAUDE_TRANSCRIPTS: TranscriptFormat = {
  transcriptFolder,
  list,
  usageFollowsReply: false,
  ownTools: {
    bash: ["Bash", "BashOutput", "PowerShell"],
    read: ["Read", "NotebookRead", "Grep", "Glob", "LS"],
    web: ["WebFetch", "WebSearch", "web_search"],
    agents: ["Agent", "Task", "TaskOutput"],
    skills: ["Skill"],
  },
  patternOf,
  tuning: CLAUDE_TUNING,
};
