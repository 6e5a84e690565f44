import { join } from "node:path";
import { SourceFiles } from "../../base/files/source-files.ts";
import type { Machine } from "../../base/machine.ts";
import type {
  FindFiles,
  FoundFile,
  ModelUse,
  ModelWindows,
  TranscriptFile,
  TranscriptFormat,
  WindowSettings,
} from "../transcript-format.ts";
import { codexDir } from "./files.ts";
import { readTranscript } from "./transcript-reader.ts";

const WINDOW_KEY = "model_auto_compact_token_limit";
const USUAL_MODEL_WINDOW = 258_400;
const UUID_CHARS = 36;
const EXTENSION = /\.jsonl(\.zst)?$/;

async function list(machine: Machine, _projects: readonly string[], find: FindFiles): Promise<TranscriptFile[]> {
  const files = await find(codexDir(machine), {
    isTranscript: (name) => EXTENSION.test(name),
    enters: ([folder]) => folder === "sessions" || folder === "archived_sessions",
  });
  const paths = new Set(files.map(({ path }) => path));
  // Codex compresses an idle session. When it is resumed, both the plain and the compressed file exist for a moment.
  const isSession = ({ names, path }: FoundFile): boolean =>
    names.length > 1 && !(path.endsWith(".zst") && paths.has(path.slice(0, -4)));
  return files.filter(isSession).map((file) => ({
    ...file,
    sessionId: file.path.replace(EXTENSION, "").slice(-UUID_CHARS),
    projectFolder: undefined,
    isSubagent: false,
    isSplittable: !file.path.endsWith(".zst"),
  }));
}

function readSettings(machine: Machine): WindowSettings {
  const file = join(codexDir(machine), "config.toml");
  const files = new SourceFiles();
  const tokens = files.attempt(() => files.document(file), {})[WINDOW_KEY];
  const setting = typeof tokens === "number" && tokens > 0 ? { tokens, keys: [WINDOW_KEY], file } : undefined;
  return { forModel: () => setting, userFile: file, problems: files.problems };
}

/** A transcript records 95% of the model's real window. Codex compacts at 90% of the real window at the latest. */
function windowsOf({ modelWindow }: ModelUse): ModelWindows {
  const limit = Math.round(((modelWindow || USUAL_MODEL_WINDOW) / 0.95) * 0.9);
  return { usual: limit, largest: limit };
}

const spell = (keys: readonly string[], value: number): string => `${keys.join(".")} = ${value}`;

export const CODEX_TRANSCRIPTS: TranscriptFormat = {
  transcriptFolder: (machine) => join(codexDir(machine), "sessions"),
  list,
  read: readTranscript,
  usageFollowsReply: true,
  ownTools: {
    bash: ["exec", "exec_command", "write_stdin", "wait", "shell", "shell_command", "local_shell"],
    read: ["read_file", "list_dir", "grep_files"],
    web: ["web_search"],
    agents: ["spawn_agent", "wait_agent"],
  },
  // Codex writes `_` for a hyphen in the name of a server or a tool.
  patternOf: (server, tool) => `mcp:${server}/${tool}`.replace(/_+/g, "*"),
  tuning: {
    compaction: { reserveTokens: 0, smallestWindow: 10_000, windowKey: WINDOW_KEY, readSettings, windowsOf, spell },
    remedies: { shellLimit: (tokens) => spell(["tool_output_token_limit"], tokens) },
  },
};
