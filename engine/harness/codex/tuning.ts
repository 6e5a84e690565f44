import type { HarnessContext } from "../harness.ts";
import {
  type HarnessSettings,
  type ModelUse,
  type ModelWindows,
  type TokenSetting,
  type Tuning,
  tokenSetting,
  valuesAt,
} from "../tuning.ts";
import { activeLayers, codexConfigPath, storedLayers } from "./files.ts";

const USUAL_MODEL_WINDOW = 258_400;
// Of a result over the limit, the model gets from 1 to 1.2 times the limit, depending on the tool.
const LEFT_PART = 1.1;

export const SHELL_TOOLS = ["exec", "exec_command", "write_stdin", "wait", "shell", "shell_command", "local_shell"];

/** A transcript records 95% of the model's real window. Codex compacts at 90% of the real window at the latest. */
function windowsOf({ modelWindow }: ModelUse): ModelWindows {
  const limit = Math.round(((modelWindow || USUAL_MODEL_WINDOW) / 0.95) * 0.9);
  return { usual: limit, largest: limit };
}

function readSettings(context: HarnessContext): HarnessSettings {
  const userFile = codexConfigPath(context.machine);
  const layers = context.files.attempt(() => activeLayers(context, storedLayers(context)), []);
  const setting = (key: string): TokenSetting =>
    tokenSetting(valuesAt(layers, key), {
      usualPlace: { keys: [key], file: userFile },
      actionOf: ({ file = userFile }, value) => ({ setting: `${key} = ${value}`, file }),
    });
  const window = setting("model_auto_compact_token_limit");
  return {
    windowOf: () => window,
    compactionOn: [],
    shellLimit: { ...setting("tool_output_token_limit"), tools: SHELL_TOOLS, leftTokens: (limit) => limit * LEFT_PART },
  };
}

export const CODEX_TUNING: Tuning = { reserveTokens: 0, smallestWindow: 10_000, windowsOf, readSettings };
