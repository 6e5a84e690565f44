import { join, resolve } from "node:path";
import { listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import { memoize } from "../../base/memoize.ts";
import type { HarnessContext } from "../harness.ts";
import { type HookGroup, hookGroups } from "../hooks.ts";
import { type Layer, serverLayers } from "../layers.ts";
import { enabledPlugins, type Plugin } from "./plugins.ts";
import { claudeSettings } from "./records.ts";

function pluginLayers(context: HarnessContext, { root, manifest, manifestPath }: Plugin): Layer[] {
  const named = stringsOf(manifest.hooks).map((path) => resolve(root, path));
  const inline = listOf(manifest.hooks).map(objectOf);
  return [
    ...serverLayers(context, { user: [...new Set([join(root, "hooks", "hooks.json"), ...named])] }),
    ...inline.map((table) => ({ path: manifestPath, document: { hooks: table.hooks ?? table } })),
  ];
}

/** Claude Code's hooks in this project, from its settings and its plugins. */
export const claudeHooks = memoize((context: HarnessContext): HookGroup[] => {
  const plugins = context.files.attempt(() => enabledPlugins(context), []);
  return hookGroups([...claudeSettings(context), ...plugins.flatMap((plugin) => pluginLayers(context, plugin))]);
});
