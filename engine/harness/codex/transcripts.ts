import { join } from "node:path";
import { type FoundFile, findFiles, type Listing, type Scope } from "../../audit/listing.ts";
import type { Session } from "../../audit/sessions.ts";
import { SourceFiles } from "../../base/files/source-files.ts";
import { codexDir, type Machine } from "../../base/machine.ts";
import type { Host, ModelWindows, WindowSettings } from "../transcript-format.ts";

const WINDOW_KEY = "model_auto_compact_token_limit";
const USUAL_MODEL_WINDOW = 258_400;
const UUID_CHARS = 36;
const EXTENSION = /\.jsonl(\.zst)?$/;

async function list(machine: Machine, _projects: readonly string[], scope: Scope): Promise<Listing> {
  const { files, skipped } = await findFiles(codexDir(machine), scope, {
    isTranscript: (name) => EXTENSION.test(name),
    enters: ([folder]) => folder === "sessions" || folder === "archived_sessions",
  });
  const paths = new Set(files.map(({ path }) => path));
  // Codex compresses a session that has lain idle, and has both forms for a moment when it is resumed.
  const isSession = ({ names, path }: FoundFile): boolean =>
    names.length > 1 && !(path.endsWith(".zst") && paths.has(path.slice(0, -4)));
  return {
    skipped,
    files: files.filter(isSession).map((file) => {
      const session = file.path.replace(EXTENSION, "").slice(-UUID_CHARS);
      return { ...file, session, projectFolder: undefined, isNested: false };
    }),
  };
}

function readSettings(machine: Machine): WindowSettings {
  const file = join(codexDir(machine), "config.toml");
  const files = new SourceFiles();
  const tokens = files.attempt(() => files.document(file), {})[WINDOW_KEY];
  const setting = typeof tokens === "number" && tokens > 0 ? { tokens, keys: [WINDOW_KEY], file } : undefined;
  return { forModel: () => setting, userFile: file, problems: files.problems };
}

/** A transcript gives 95% of the model's window, and Codex compacts at 90% of it at the latest. */
function windowsOf({ modelWindow }: Session): ModelWindows {
  const limit = Math.round(((modelWindow || USUAL_MODEL_WINDOW) / 0.95) * 0.9);
  return { usual: limit, largest: limit };
}

const spell = (keys: readonly string[], value: number | string): string => `${keys.join(".")} = ${value}`;

export const CODEX_HOST: Host = {
  name: "codex",
  title: "Codex",
  usageFollowsReply: true,
  dropsHyphens: true,
  reserveTokens: 0,
  smallestWindow: 10_000,
  windowKey: WINDOW_KEY,
  transcriptFolder: (machine) => join(codexDir(machine), "sessions"),
  list,
  readSettings,
  windowsOf,
  spell,
  spellShellLimit: (tokens) => spell(["tool_output_token_limit"], tokens),
};
