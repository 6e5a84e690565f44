import { join, resolve } from "node:path";
import { type JsonObject, listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import { type Machine, policyDir } from "../../base/machine.ts";
import { isUntracked } from "../git-tracking.ts";
import type { HarnessContext } from "../harness.ts";
import { type Layer, ruleLayers } from "../layers.ts";

/** What Claude Code has on record for this project. */
export interface ClaudeRecords {
  /** `.claude.json`. */
  readonly state: Layer;
  /** Its entries under `projects` that apply here, outermost first. */
  readonly projectStates: readonly JsonObject[];
  /** Settings files, weakest first: the user's, the project's, the administrator's. */
  readonly settings: readonly Layer[];
  readonly isTrusted: boolean;
  /**
   * Whether a settings file may allow things. A project's file may only if the project is trusted and git does not
   * track the file.
   */
  canGrant(layer: Layer): boolean;
}

export const LOCAL_SETTINGS = join(".claude", "settings.local.json");

export function claudeDir({ env, home, cwd }: Machine): string {
  return env.CLAUDE_CONFIG_DIR ? resolve(cwd, env.CLAUDE_CONFIG_DIR) : join(home, ".claude");
}

export function claudeStatePath(machine: Machine): string {
  return join(machine.env.CLAUDE_CONFIG_DIR ? claudeDir(machine) : machine.home, ".claude.json");
}

export function claudeSettingsPath(machine: Machine): string {
  return join(claudeDir(machine), "settings.json");
}

export function claudePolicyDir(machine: Machine): string {
  return policyDir(machine, {
    linux: "/etc/claude-code",
    darwin: "/Library/Application Support/ClaudeCode",
    win32: "C:\\Program Files\\ClaudeCode",
  });
}

export function claudeSettings(context: HarnessContext): Layer[] {
  const { machine, project, files } = context;
  const policy = claudePolicyDir(machine);
  const dropIns = join(policy, "managed-settings.d");
  const managed = files.names(dropIns).filter((name) => name.endsWith(".json"));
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
    ...ruleLayers(context, {
      user: [join(policy, "managed-settings.json"), ...managed.map((name) => join(dropIns, name))],
    }),
  ];
}

export const HIDDEN_SERVERS_KEY = "disabledMcpjsonServers";

/** The names in `.mcp.json` files that Claude Code has been told to leave out, by its dialog or by an adopt. */
export function hiddenProjectServers({ projectStates, settings }: ClaudeRecords): string[] {
  const documents = [...projectStates, ...settings.map(({ document }) => document)];
  return documents.flatMap((document) => stringsOf(document[HIDDEN_SERVERS_KEY]));
}

export function readClaudeRecords(context: HarnessContext): ClaudeRecords {
  const { machine, project, files } = context;
  const path = claudeStatePath(machine);
  const document = files.document(path);
  const projects = objectOf(document.projects);
  // On Windows it writes these paths with either kind of slash.
  const keys = new Set([project.mainRoot, ...project.folders].flatMap((dir) => [dir, dir.replaceAll("\\", "/")]));
  const projectStates = [...keys].flatMap((key) => listOf(projects[key])).map(objectOf);
  const isTrusted = projectStates.some((state) => state.hasTrustDialogAccepted === true);
  const untracked = new Map<Layer, boolean>();
  const canGrant = (layer: Layer): boolean => {
    if (layer.folder === undefined) return true;
    if (!isTrusted) return false;
    untracked.set(layer, untracked.get(layer) ?? isUntracked(context, layer.folder, layer.path));
    return untracked.get(layer) === true;
  };
  return { state: { path, document }, projectStates, settings: claudeSettings(context), isTrusted, canGrant };
}
