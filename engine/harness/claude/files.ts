import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { statIfPresent } from "../../base/files/read.ts";
import { type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import type { Machine } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import { keysOfFolder } from "../folder-keys.ts";
import { isUntracked } from "../git-tracking.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers } from "../layers.ts";
import { type CommandLine, readCommandLine } from "./command-line.ts";
import { isLocked, type ManagedSettings, readManagedSettings } from "./managed-settings.ts";
import { isAccepted } from "./settings-schema.ts";

/** What Claude Code has on record for this project. */
export interface ClaudeRecords {
  /** `.claude.json`. */
  readonly state: Layer;
  /** Its entries under `projects` that apply here, outermost first. */
  readonly projectStates: readonly JsonObject[];
  /** Settings files, weakest first: the user's, the project's, the administrator's. */
  readonly settings: readonly Layer[];
  /** The user's and the project's settings files. */
  readonly ownSettings: readonly Layer[];
  /** Those, and the session's `--settings`. */
  readonly unmanaged: readonly Layer[];
  readonly managed: ManagedSettings;
  readonly commandLine: CommandLine;
  /** The files whose deny and ask rules hold in every session here. */
  readonly lastingRules: readonly Layer[];
  /** The same, for the session that started us alone. */
  readonly sessionRules: readonly Layer[];
  /** Whether any of the project's folders is trusted. */
  readonly isTrusted: boolean;
  /** Whether the top of the main checkout is. A repository's own allow rules need that. */
  readonly isRootTrusted: boolean;
  /**
   * Whether a settings file may approve a server, a plugin or a skill. Claude Code must accept the file, and a project's
   * file counts only if the project is trusted and git does not track the file.
   */
  canGrant(layer: Layer): boolean;
}

export const LOCAL_SETTINGS = join(".claude", "settings.local.json");

export function claudeDir({ env, home, cwd }: Machine): string {
  return env.CLAUDE_CONFIG_DIR ? resolve(cwd, env.CLAUDE_CONFIG_DIR) : join(home, ".claude");
}

export function claudeStatePath(machine: Machine): string {
  // Early versions kept their state here, and Claude Code still prefers this file if it has any content.
  const legacy = join(claudeDir(machine), ".config.json");
  if (existsSync(legacy) && statIfPresent(legacy)?.size) return legacy;
  return join(machine.env.CLAUDE_CONFIG_DIR ? claudeDir(machine) : machine.home, ".claude.json");
}

export function claudeSettingsPath(machine: Machine): string {
  return join(claudeDir(machine), "settings.json");
}

function readOwnSettings(context: HarnessContext): Layer[] {
  const { machine, project } = context;
  const ofMainCheckout = join(project.mainRoot, LOCAL_SETTINGS);
  return [
    ...ruleLayers(context, {
      user: [claudeSettingsPath(machine)],
      project: [join(".claude", "settings.json"), LOCAL_SETTINGS],
    }),
    ...(project.mainRoot === project.root ? [] : ruleLayers(context, { user: [ofMainCheckout] })).map((layer) => ({
      ...layer,
      folder: project.mainRoot,
    })),
  ];
}

type ClaudeSettings = Pick<
  ClaudeRecords,
  "settings" | "ownSettings" | "unmanaged" | "managed" | "commandLine" | "lastingRules" | "sessionRules"
>;

/** The part of the records that does not need `.claude.json`, which can be large. */
export const readClaudeSettings = memoize((context: HarnessContext): ClaudeSettings => {
  const ownSettings = readOwnSettings(context);
  const commandLine = readCommandLine(context);
  const managed = readManagedSettings(context, claudeDir(context.machine), commandLine.managed);
  const ofAdministrator = managed.sources
    .filter((source) => source !== commandLine.managed)
    .reverse()
    .flat();
  // This lock drops deny and ask rules too, except those of `--disallowedTools`.
  const isOnlyManaged = isLocked(managed.inForce, "allowManagedPermissionRulesOnly");
  return {
    settings: [...ownSettings, ...ofAdministrator],
    ownSettings,
    unmanaged: [...ownSettings, ...commandLine.settings],
    managed,
    commandLine,
    lastingRules: [...(isOnlyManaged ? [] : ownSettings), ...ofAdministrator],
    sessionRules: [...commandLine.rules, ...(isOnlyManaged ? [] : commandLine.settings), ...commandLine.managed],
  };
});

export function claudeSettings(context: HarnessContext): readonly Layer[] {
  return readClaudeSettings(context).settings;
}

export const HIDDEN_SERVERS_KEY = "disabledMcpjsonServers";

/** The names in `.mcp.json` files that Claude Code has been told to leave out, by its dialog or by an adopt. */
export function hiddenProjectServers({ projectStates, settings }: ClaudeRecords): string[] {
  const documents = [...projectStates, ...settings.map(({ document }) => document)];
  return documents.flatMap((document) => stringsOf(document[HIDDEN_SERVERS_KEY]));
}

/** The key under which Claude Code files a folder. */
export function projectKey({ platform }: Machine, dir: string): string {
  return platform === "win32" ? dir.replaceAll("\\", "/") : dir;
}

/**
 * What the state file has for one folder, weakest first. On Windows it is `c:/…` under VS Code and `C:/…` in a terminal,
 * and the spelling that this session was started with comes last.
 */
export function statesOfFolder(machine: Machine, { projects }: JsonObject, dir: string): JsonObject[] {
  const started = projectKey(machine, machine.env.CLAUDE_PROJECT_DIR || machine.cwd);
  const rankOf = (key: string): number => Number(key.slice(0, 3) === started.slice(0, 3));
  // macOS finds a folder by either Unicode form of its name, and the key may be in the composed one.
  const forms = new Set(machine.platform === "darwin" ? [dir, dir.normalize()] : [dir]);
  return [...forms]
    .flatMap((form) => keysOfFolder(machine, objectOf(projects), form))
    .sort((a, b) => rankOf(a) - rankOf(b))
    .flatMap((key) => listOf(objectOf(projects)[key]))
    .map(objectOf);
}

export const readClaudeRecords = memoize((context: HarnessContext): ClaudeRecords => {
  const { machine, project, files } = context;
  const path = claudeStatePath(machine);
  const document = files.document(path);
  const statesOf = (dirs: readonly string[]): JsonObject[] =>
    [...new Set(dirs)].flatMap((dir) => statesOfFolder(machine, document, dir));
  const hasTrust = (state: JsonObject): boolean => state.hasTrustDialogAccepted === true;
  const projectStates = statesOf([project.mainRoot, ...project.folders]);
  const isTrusted = projectStates.some(hasTrust);
  const read = readClaudeSettings(context);
  const canGrant = memoize((layer: Layer): boolean => {
    if (!read.unmanaged.includes(layer)) return read.managed.inForce.includes(layer);
    if (!isAccepted(context, layer) || read.commandLine.settings.some((it) => it === layer && !it.canGrant))
      return false;
    return layer.folder === undefined || (isTrusted && isUntracked(context, layer.folder, layer.path));
  });
  const isRootTrusted = statesOf([project.mainRoot]).some(hasTrust);
  return { ...read, state: { path, document }, projectStates, isTrusted, isRootTrusted, canGrant };
});
