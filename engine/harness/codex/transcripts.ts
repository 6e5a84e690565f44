import { join } from "node:path";
import type { Machine } from "../../base/machine.ts";
import type { FindFiles, FoundFile, TranscriptFile, TranscriptFormat } from "../transcript-format.ts";
import { underscoredPattern } from "../transcript-tools.ts";
import { codexDir } from "./files.ts";
import { CODEX_TUNING, SHELL_TOOLS } from "./tuning.ts";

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

export const CODEX_TRANSCRIPTS: TranscriptFormat = {
  transcriptFolder: (machine) => join(codexDir(machine), "sessions"),
  list,
  usageFollowsReply: true,
  ownTools: {
    bash: SHELL_TOOLS,
    read: ["read_file", "list_dir", "grep_files"],
    web: ["web_search"],
    agents: ["spawn_agent", "wait_agent"],
  },
  // Codex writes `_` for a hyphen in the name of a server or a tool.
  patternOf: underscoredPattern,
  tuning: CODEX_TUNING,
};
