import { lstatSync } from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { withVariables } from "../../base/environment.ts";
import { isWithin, realPathIfPresent } from "../../base/files/project.ts";
import { statIfPresent } from "../../base/files/read.ts";
import { stringsOf, valueAt } from "../../base/formats/json.ts";
import { type Machine, policyDir } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers } from "../layers.ts";
import { commandLineOf } from "./command-line.ts";
import { shellVariables } from "./variables.ts";

export interface SettingsLayer extends Layer {
  readonly scope: (typeof SCOPES)[number];
  /** Set if Gemini CLI passes over the file, or may. Its restrictions still hold here, but it grants nothing. */
  readonly isIgnored: boolean;
}

/** From the weakest to the strongest. */
const SCOPES = ["defaults", "user", "workspace", "system"] as const;
const WRITABLE_BY_OTHERS = 0o022;

export function geminiDir({ env, home, cwd }: Machine): string {
  return join(resolve(cwd, env.GEMINI_CLI_HOME || home), ".gemini");
}

export function userSettingsPath(machine: Machine): string {
  return join(geminiDir(machine), "settings.json");
}

export function systemDir(machine: Machine): string {
  return policyDir(machine, {
    linux: "/etc/gemini-cli",
    darwin: "/Library/Application Support/GeminiCli",
    win32: "C:\\ProgramData\\gemini-cli",
  });
}

/** Gemini CLI reads an administrator's file or folder only if nobody but root can change it. */
export function isRootsOwn({ env, platform }: Machine, path: string): boolean {
  if (platform === "win32") return true;
  const root = env.AUTOROUTER_SYSTEM_ROOT;
  const [top, owner] = root && isWithin(root, path) ? [root, statIfPresent(root)?.uid] : [sep, 0];
  const isSafe = (it: string): boolean => {
    const stats = statIfPresent(it);
    if (!stats || stats.uid !== owner || stats.mode & WRITABLE_BY_OTHERS || lstatSync(it).uid !== owner) return false;
    return it === top || it === dirname(it) || isSafe(dirname(it));
  };
  return isSafe(path);
}

/** Whether a setting is on. Gemini CLI expands variables in it, and takes the text "true" for true. */
export function isOn(value: unknown, { env }: Machine): boolean {
  return value === true || (typeof value === "string" && shellVariables(env)(value).toLowerCase() === "true");
}

/** The layer whose value of a setting counts, for the settings that are not merged. */
export function layerSetting(layers: readonly SettingsLayer[], ...path: string[]): SettingsLayer | undefined {
  return layers.findLast(({ document, isIgnored }) => !isIgnored && valueAt(document, path) !== undefined);
}

export function settingOf(layers: readonly SettingsLayer[], ...path: string[]): unknown {
  return valueAt(layerSetting(layers, ...path)?.document, path);
}

/** A list of names or paths in one file, with its variables expanded. */
export function listIn({ document }: Layer, { env }: Machine, ...path: string[]): string[] {
  return stringsOf(valueAt(document, path)).map(shellVariables(env));
}

function listedTrust({ machine, project, files }: HarnessContext): boolean | undefined {
  const { env, cwd } = machine;
  const file = resolve(cwd, env.GEMINI_CLI_TRUSTED_FOLDERS_PATH || join(geminiDir(machine), "trustedFolders.json"));
  const [nearest] = Object.entries(files.document(file))
    .filter(([path, level]) => {
      const folder = level === "TRUST_PARENT" ? dirname(path) : path;
      return isWithin(files.attempt(() => realPathIfPresent(folder), undefined) ?? folder, project.dir);
    })
    .sort(([a], [b]) => b.length - a.length);
  return nearest && (nearest[1] === "TRUST_FOLDER" || nearest[1] === "TRUST_PARENT");
}

/** The files that do not depend on the project. */
const machineLayers = memoize((context: HarnessContext): SettingsLayer[] => {
  const { machine } = context;
  const { env, cwd } = machine;
  const system = resolve(cwd, env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(systemDir(machine), "settings.json"));
  const defaults = resolve(cwd, env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json"));
  const read = (scope: SettingsLayer["scope"], path: string): SettingsLayer[] =>
    ruleLayers(context, { user: [path] }).map((layer) => ({
      ...layer,
      scope,
      isIgnored: scope !== "user" && !isRootsOwn(machine, path),
    }));
  return [...read("defaults", defaults), ...read("user", userSettingsPath(machine)), ...read("system", system)];
});

/** Whether Gemini CLI trusts the project's folder. Undefined if it has no answer on file: an editor may give one. */
export const folderTrust = memoize((context: HarnessContext): boolean | undefined => {
  const { machine } = context;
  const { GEMINI_RESTRICTED_MODE, GEMINI_CLI_TRUST_WORKSPACE } = machine.env;
  if (GEMINI_RESTRICTED_MODE === "true" || GEMINI_CLI_TRUST_WORKSPACE === "false") return false;
  if (GEMINI_CLI_TRUST_WORKSPACE === "true") return true;
  const isChecked = isOn(settingOf(machineLayers(context), "security", "folderTrust", "enabled") ?? true, machine);
  return !isChecked || listedTrust(context);
});

/** `--skip-trust` sets the variable only after the settings have been read, so it does not load the project's. */
function loadsWorkspace(context: HarnessContext): boolean {
  const { machine } = context;
  if (!commandLineOf(machine).list("skip-trust")) return folderTrust(context) === true;
  return (
    folderTrust({ ...context, machine: withVariables(machine, { GEMINI_CLI_TRUST_WORKSPACE: undefined }) }) === true
  );
}

/** The settings files, from the weakest to the strongest. Gemini CLI reads a project's only where it is started. */
export const geminiLayers = memoize((context: HarnessContext): SettingsLayer[] => {
  const { machine, project } = context;
  const workspace = ruleLayers(context, { user: [userSettingsPath(machine)], project: [".gemini/settings.json"] })
    .filter(({ folder }) => folder !== undefined)
    .map((layer) => ({
      ...layer,
      scope: "workspace" as const,
      isIgnored: layer.folder !== project.dir || !loadsWorkspace(context),
    }));
  return [...machineLayers(context), ...workspace].sort((a, b) => SCOPES.indexOf(a.scope) - SCOPES.indexOf(b.scope));
});

/** Whether the user signs in through a Google Cloud project, whose administrator can set controls that no file holds. */
export function mayHaveRemoteControls(context: HarnessContext): boolean {
  const { env } = context.machine;
  const type = settingOf(geminiLayers(context), "security", "auth", "selectedType");
  const isCodeAssist = type === "oauth-personal" || type === "compute-default-credentials";
  return isCodeAssist && !!(env.GOOGLE_CLOUD_PROJECT || env.GOOGLE_CLOUD_PROJECT_ID);
}
