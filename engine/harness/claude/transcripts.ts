import { join } from "node:path";
import { SourceFiles } from "../../base/files/source-files.ts";
import { valueAt } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { OUTPUT_BYTES_PER_TOKEN } from "../transcript-events.ts";
import type {
  FindFiles,
  ModelUse,
  ModelWindows,
  TranscriptFile,
  TranscriptFormat,
  WindowSetting,
  WindowSettings,
} from "../transcript-format.ts";
import { claudeDir } from "./files.ts";
import { readTranscript } from "./transcript-reader.ts";

const WINDOW_KEY = "autoCompactWindow";
const WINDOW_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW";
const SMALLEST_WINDOW = 100_000;
const LARGEST_WINDOW = 1_000_000;
const OLDER_MODEL = /claude-(3|[a-z]+-4)\b/;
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
  const name = project.replace(/[^A-Za-z0-9]/g, "-");
  const start = name.endsWith("-") ? name : `${name}-`;
  return folder === name || folder.startsWith(start.slice(0, MAX_FOLDER_CHARS));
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

/** The window set at `keys`, as a list of one or none. Claude Code ignores a window below its minimum, so we do too. */
function settingAt(settings: unknown, keys: readonly string[], file: string | undefined): WindowSetting[] {
  const tokens = Number(valueAt(settings, keys));
  return Number.isInteger(tokens) && tokens >= SMALLEST_WINDOW ? [{ tokens, keys, file }] : [];
}

function readSettings(machine: Machine, project: string | undefined): WindowSettings {
  const userFile = join(claudeDir(machine), "settings.json");
  const own = project ? ["settings.local.json", "settings.json"].map((name) => join(project, ".claude", name)) : [];
  const files = new SourceFiles();
  const layers = [...own, userFile].map((file) => ({ file, settings: files.attempt(() => files.document(file), {}) }));
  const inLayers = (...keys: string[]): WindowSetting[] =>
    layers.flatMap(({ file, settings }) => settingAt(settings, keys, file));
  const prefixes = layers
    .flatMap(({ settings }) => Object.keys(valueAt(settings, ["modelSettings"]) ?? {}))
    .sort((a, b) => b.length - a.length);

  const forModel = (model: string): WindowSetting | undefined =>
    [
      ...inLayers("env", WINDOW_VARIABLE),
      ...settingAt(machine.env, [WINDOW_VARIABLE], undefined),
      ...prefixes.filter((key) => model.startsWith(key)).flatMap((key) => inLayers("modelSettings", key, WINDOW_KEY)),
      ...inLayers(WINDOW_KEY),
    ][0];
  return { forModel, userFile, problems: files.problems };
}

/** A conversation that grew past its model's usual window must have run with a larger one. */
function windowsOf({ model, peakContext }: ModelUse): ModelWindows {
  if (OLDER_MODEL.test(model) && peakContext <= 200_000) return { usual: 200_000, largest: 200_000 };
  return { usual: peakContext <= 400_000 ? 400_000 : LARGEST_WINDOW, largest: LARGEST_WINDOW };
}

function spell([key, ...inner]: readonly string[], value: number | string): string {
  const spelt = key === "env" ? String(value) : value;
  return `${JSON.stringify(key)}: ${inner.length > 0 ? `{ ${spell(inner, spelt)} }` : JSON.stringify(spelt)}`;
}

export const CLAUDE_TRANSCRIPTS: TranscriptFormat = {
  transcriptFolder,
  list,
  read: readTranscript,
  usageFollowsReply: false,
  ownTools: {
    bash: ["Bash", "BashOutput", "PowerShell"],
    read: ["Read", "NotebookRead", "Grep", "Glob", "LS"],
    web: ["WebFetch", "WebSearch", "web_search"],
    agents: ["Agent", "Task", "TaskOutput"],
    skills: ["Skill"],
  },
  patternOf,
  tuning: {
    compaction: {
      reserveTokens: 33_000,
      smallestWindow: SMALLEST_WINDOW,
      windowKey: WINDOW_KEY,
      readSettings,
      windowsOf,
      spell,
    },
    remedies: {
      shellLimit: (tokens) => spell(["env", "BASH_MAX_OUTPUT_LENGTH"], Math.round(tokens * OUTPUT_BYTES_PER_TOKEN)),
      hourCache: spell(["env", "ENABLE_PROMPT_CACHING_1H"], 1),
      hooksCommand: "/hooks",
      builtInSkillTokens: 2000,
    },
  },
};
