import { join, resolve } from "node:path";
import { type JsonObject, listOf, objectOf, stringOf, valueAt } from "../../base/formats/json.ts";
import { wasPluginAdopted } from "../adopt-records.ts";
import type { HarnessContext } from "../harness.ts";
import { type ClaudeRecords, claudeDir, readClaudeRecords } from "./files.ts";

/** An installed Claude Code plugin. */
export interface Plugin {
  /** `NAME@MARKETPLACE`. */
  readonly id: string;
  readonly name: string;
  readonly root: string;
  readonly dataDir: string;
  readonly manifestPath: string;
  readonly manifest: JsonObject;
}

function isOn(context: HarnessContext, { settings, canGrant }: ClaudeRecords, id: string): boolean {
  const stateIn = ({ enabledPlugins }: JsonObject): unknown => objectOf(enabledPlugins)[id];
  if (!settings.some(({ document }) => stateIn(document) === false)) return true;
  const deciding = settings.findLast((layer) => {
    const state = stateIn(layer.document);
    return state === false || (state === true && canGrant(layer));
  });
  return !deciding || stateIn(deciding.document) === true || wasPluginAdopted(context, deciding.path, id);
}

/** A plugin from a marketplace in a local folder runs from its source there, not from the installed copy. */
function sourceFolder({ files }: HarnessContext, pluginsDir: string, name: string, market: string): string | undefined {
  const { source } = objectOf(files.document(join(pluginsDir, "known_marketplaces.json"))[market]);
  const marketDir = objectOf(source).source === "directory" ? stringOf(objectOf(source).path) : undefined;
  if (!marketDir) return undefined;
  const offered = listOf(files.document(join(marketDir, ".claude-plugin", "marketplace.json")).plugins).map(objectOf);
  const relative = stringOf(offered.find((plugin) => plugin.name === name)?.source);
  return relative && files.watch(resolve(marketDir, relative)) ? resolve(marketDir, relative) : undefined;
}

function readPlugin(context: HarnessContext, pluginsDir: string, id: string, installs: unknown): Plugin[] {
  const { project, files } = context;
  const here = [project.mainRoot, ...project.folders];
  const install = listOf(installs)
    .map(objectOf)
    .find(({ scope, projectPath }) => {
      const isScoped = (scope === "project" || scope === "local") && typeof projectPath === "string";
      return !isScoped || here.includes(files.follow(projectPath) ?? projectPath);
    });
  const installPath = stringOf(install?.installPath);
  if (!installPath) return [];
  const [name = id, market = ""] = id.split("@");
  const root = files.attempt(() => sourceFolder(context, pluginsDir, name, market), undefined) ?? installPath;
  const manifestPath = join(root, ".claude-plugin", "plugin.json");
  const dataDir = join(pluginsDir, "data", id.replace(/[^\w-]/g, "-"));
  return [{ id, name, root, dataDir, manifestPath, manifest: files.document(manifestPath) }];
}

function installedPlugins(
  context: HarnessContext,
  isWanted: (records: ClaudeRecords, id: string) => boolean,
): Plugin[] {
  const { machine, files } = context;
  const pluginsDir = join(claudeDir(machine), "plugins");
  const installed = Object.entries(objectOf(files.document(join(pluginsDir, "installed_plugins.json")).plugins));
  if (installed.length === 0) return [];
  const records = readClaudeRecords(context);
  return installed
    .filter(([id]) => isWanted(records, id))
    .flatMap(([id, installs]) => files.attempt(() => readPlugin(context, pluginsDir, id, installs), []));
}

/** The plugins that the router serves: all that apply here, except those the user turned off. Adopted ones count. */
export function activePlugins(context: HarnessContext): Plugin[] {
  return installedPlugins(context, (records, id) => isOn(context, records, id));
}

/** The plugins that Claude Code itself still loads. */
export function enabledPlugins(context: HarnessContext): Plugin[] {
  return installedPlugins(context, ({ settings }, id) => {
    const states = settings.map(({ document }) => valueAt(document, ["enabledPlugins", id]));
    return states.findLast((state) => state !== undefined) === true;
  });
}
