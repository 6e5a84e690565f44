import { join, resolve } from "node:path";
import { listOf, objectOf, stringsOf } from "../../base/formats/json.ts";
import { memoize } from "../../base/memoize.ts";
import type { ToolRule } from "../../capability/guards.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import type { HarnessContext } from "../harness.ts";
import { firesOn, type HookGroup, hookGroups, parseMatcher, SINGLE_CALL_TOOLS } from "../hooks.ts";
import { type Layer, serverLayers } from "../layers.ts";
import { readClaudeSettings } from "./files.ts";
import { claudeToolName, permissionParts } from "./names.ts";
import { enabledPlugins, type Plugin } from "./plugins.ts";

/** The events at which a hook can refuse a call, or change what the model sees of its result. */
const GUARD_EVENTS = new Set(["PreToolUse", "PermissionRequest", "PostToolUse"]);
const CALLING_TOOLS = SINGLE_CALL_TOOLS.map((tool) => claudeToolName(ROUTER_NAME, tool));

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
  const { unmanaged, managed } = readClaudeSettings(context);
  const plugins = context.files.attempt(() => enabledPlugins(context), []);
  const ofPlugins = plugins.flatMap((plugin) => pluginLayers(context, plugin));
  return hookGroups([...unmanaged, ...managed.sources.flat(), ...ofPlugins]);
});

export function guardHooks(context: HarnessContext): HookGroup[] {
  return claudeHooks(context).filter(({ event }) => GUARD_EVENTS.has(event));
}

/** The tools that a hook's handlers are limited to with `if`, as globs. */
export function conditionGlobs({ handlers }: HookGroup): string[] {
  return handlers.flatMap((handler) => stringsOf(handler.if)).map((rule) => permissionParts(rule)[0]);
}

/** Whether a hook fires for a tool of this name, but would not for a call through the router. */
export function missesThroughRouter({ matcher }: HookGroup, name: string): boolean {
  return firesOn(matcher, name) && !CALLING_TOOLS.every((tool) => firesOn(matcher, tool));
}

/** Denies the tools that a hook picks by a pattern such as `mcp__.*__write`, since it would not see their calls. */
export const patternHookRules = memoize((context: HarnessContext): ToolRule[] =>
  guardHooks(context).flatMap((hook): ToolRule[] => {
    const matcher = parseMatcher(hook.matcher);
    if (Array.isArray(matcher)) return [];
    const globs = CALLING_TOOLS.every((tool) => matcher.test(tool))
      ? conditionGlobs(hook).filter((glob) => /^mcp__.*\*/.test(glob) && glob !== "mcp__*")
      : ["*"];
    return globs.map((glob) => ({ effect: "deny", glob, regex: matcher.source }));
  }),
);
