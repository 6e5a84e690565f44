import { join } from "node:path";
import { objectOf, stringsOf } from "../../base/formats/json.ts";
import { matchesGlob } from "../../capability/pattern.ts";
import { isSwitchOn } from "../../config/environment.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, serverLayers } from "../layers.ts";
import { OUTPUT_BYTES_PER_TOKEN } from "../transcript-events.ts";
import {
  type Action,
  type Found,
  type HarnessSettings,
  type ModelUse,
  type ModelWindows,
  type Place,
  type SettingRules,
  type TokenSetting,
  type Tuning,
  tokenSetting,
  valuesAt,
} from "../tuning.ts";
import { claudeDir, claudeSettingsPath, LOCAL_SETTINGS } from "./files.ts";
import { claudeHooks } from "./hooks.ts";
import { readManagedSettings } from "./managed-settings.ts";

const WINDOW_KEY = "autoCompactWindow";
const SMALLEST_WINDOW = 100_000;
const LARGEST_WINDOW = 1_000_000;
const OLDER_MODEL = /claude-(3|[a-z]+-4)\b/;
const READ_VARIABLE = "CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS";
const SHELL_VARIABLE = "BASH_MAX_OUTPUT_LENGTH";
const HOUR_CACHE_VARIABLE = "ENABLE_PROMPT_CACHING_1H";
// Shell output over the limit is saved to a file, and the model gets its path and its first 2 kB.
const SHELL_PREVIEW_TOKENS = 600;
// Of a file over the limit, the model gets a first page that fills this much of the limit.
const READ_PAGE_PART = 0.9;
const BUILT_IN_SKILL_TOKENS = 2000;
/** Each serves one feature, and a deny rule takes its definition out of the request. */
const OPTIONAL_TOOLS = `CronCreate CronDelete CronList EnterWorktree ExitWorktree ListAgents Monitor NotebookEdit
  ReportFindings ScheduleWakeup SendMessage Workflow`.split(/\s+/);

/** A conversation that grew past its model's usual window must have run with a larger one. */
function windowsOf({ model, peakContext }: ModelUse): ModelWindows {
  if (OLDER_MODEL.test(model) && peakContext <= 200_000) return { usual: 200_000, largest: 200_000 };
  return { usual: peakContext <= 400_000 ? 400_000 : LARGEST_WINDOW, largest: LARGEST_WINDOW };
}

function spell([key, ...inner]: readonly string[], value: unknown): string {
  const spelt = key === "env" ? String(value) : value;
  const text = Array.isArray(value)
    ? `[${value.map((item) => JSON.stringify(item)).join(", ")}]`
    : JSON.stringify(value);
  return `${JSON.stringify(key)}: ${inner.length > 0 ? `{ ${spell(inner, spelt)} }` : text}`;
}

function actionOf({ keys, file }: Place, value: unknown): Action {
  return file ? { setting: spell(keys, value), file } : { command: `export ${keys[0]}=${value}` };
}

/** Weakest first. A broken file is reported, and hides none of the others. */
function layersOf(context: HarnessContext): Layer[] {
  const { machine, files } = context;
  const own = serverLayers(context, {
    user: [claudeSettingsPath(machine)],
    project: [join(".claude", "settings.json"), LOCAL_SETTINGS],
  });
  return [...own, ...files.attempt(() => readManagedSettings(context, claudeDir(machine), []).inForce, [])];
}

function areNamedOnly({ machine, project, files }: HarnessContext, layers: readonly Layer[]): boolean {
  const folders = [claudeDir(machine), join(project.dir, ".claude")].map((dir) => join(dir, "skills"));
  const names = folders.flatMap((folder) =>
    files.attempt(() => files.names(folder).filter((name) => files.watch(join(folder, name, "SKILL.md"))), []),
  );
  const isDescribed = (name: string): boolean => (valuesAt(layers, "skillOverrides", name)[0]?.value ?? "on") === "on";
  return names.length > 0 && !names.some(isDescribed);
}

/** A transcript names a hook by its status message, or by its command, in which variables may have been filled in. */
function hasStartHook(context: HarnessContext, name: string): boolean {
  return claudeHooks(context)
    .filter(({ event }) => event === "SessionStart")
    .flatMap(({ handlers }) => handlers.flatMap(({ command, statusMessage }) => stringsOf([command, statusMessage])))
    .some((text) => matchesGlob(`${text.replace(/\$\{[^}]*\}/g, "*")}*`, name));
}

function readSettings(context: HarnessContext): HarnessSettings {
  const { machine, files } = context;
  const layers = layersOf(context);
  const inUserFile = (...keys: string[]): Place => ({ keys, file: claudeSettingsPath(machine) });
  /** A settings file's `env` wins over the environment. */
  const variable = (name: string): Found[] => [
    ...valuesAt(layers, "env", name),
    ...(machine.env[name] ? [{ keys: [name], file: undefined, value: machine.env[name] }] : []),
  ];
  const switchedOn = (name: string): Found[] =>
    variable(name).filter(({ value }, at) => at === 0 && value !== "" && isSwitchOn(String(value)));
  const setting = (found: Found[], usualPlace: Place, more?: Partial<SettingRules>): TokenSetting =>
    tokenSetting(found, { usualPlace, actionOf, ...more });

  const modelPrefixes = valuesAt(layers, "modelSettings")
    .flatMap(({ value }) => Object.keys(objectOf(value)))
    .sort((a, b) => b.length - a.length);
  const windows = new Map<string, TokenSetting>();
  const findWindow = (model: string): TokenSetting => {
    const ofModel = modelPrefixes
      .filter((prefix) => model.startsWith(prefix))
      .flatMap((prefix) => valuesAt(layers, "modelSettings", prefix, WINDOW_KEY));
    const found = [...variable("CLAUDE_CODE_AUTO_COMPACT_WINDOW"), ...ofModel, ...valuesAt(layers, WINDOW_KEY)];
    return setting(found, inUserFile(WINDOW_KEY), { smallest: SMALLEST_WINDOW });
  };
  const [autoCompact] = valuesAt(layers, "autoCompactEnabled");
  const cacheLifetimes = [
    ...[HOUR_CACHE_VARIABLE, "FORCE_PROMPT_CACHING_5M"].flatMap(switchedOn),
    ...variable("CLAUDE_CODE_PROMPT_CACHE_TTL"),
    ...valuesAt(layers, "promptCacheTtl"),
  ];
  const denied = valuesAt(layers, "permissions", "deny").flatMap(({ value }) => stringsOf(value));
  const shellLimits = [...valuesAt(layers, "bashOutputMaxChars"), ...variable(SHELL_VARIABLE)];
  return {
    windowOf(model) {
      const window = windows.get(model) ?? findWindow(model);
      windows.set(model, window);
      return window;
    },
    compactionOn: [
      ...(autoCompact?.value === false ? [actionOf(autoCompact, true)] : []),
      ...["DISABLE_AUTO_COMPACT", "DISABLE_COMPACT"].flatMap(switchedOn).map((place) => actionOf(place, 0)),
    ],
    shellLimit: {
      ...setting(shellLimits, inUserFile("env", SHELL_VARIABLE), { unitsPerToken: OUTPUT_BYTES_PER_TOKEN }),
      tools: ["Bash", "PowerShell"],
      leftTokens: () => SHELL_PREVIEW_TOKENS,
    },
    readLimit: {
      ...setting(variable(READ_VARIABLE), inUserFile("env", READ_VARIABLE)),
      tools: ["Read"],
      leftTokens: (limit) => limit * READ_PAGE_PART,
    },
    hourCache: cacheLifetimes.length > 0 ? undefined : actionOf(inUserFile("env", HOUR_CACHE_VARIABLE), 1),
    hooks: {
      command: "/hooks",
      isSet: (command) => files.attempt(() => hasStartHook(context, command), true),
    },
    skills: { builtInTokens: BUILT_IN_SKILL_TOKENS, areNamedOnly: () => areNamedOnly(context, layers) },
    optionalTools: {
      names: OPTIONAL_TOOLS.filter((name) => !denied.includes(name)),
      turnOff(names) {
        // The line replaces the file's list, so it must keep the rules that are there.
        const { keys, file } = inUserFile("permissions", "deny");
        const present = valuesAt(layers, ...keys).find((found) => found.file === file);
        return actionOf({ keys, file }, [...stringsOf(present?.value), ...names]);
      },
    },
    instructionsCommand: "/memory",
  };
}

export const CLAUDE_TUNING: Tuning = {
  reserveTokens: 33_000,
  smallestWindow: SMALLEST_WINDOW,
  windowsOf,
  readSettings,
};
