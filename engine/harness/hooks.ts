import type { JsonObject } from "../base/formats/json.ts";
import { listOf, objectOf, stringOf, stringsOf } from "../base/formats/json.ts";
import type { Layer } from "./layers.ts";

/** One matcher with its handlers. Claude Code, Codex, Gemini CLI and Copilot CLI all accept hooks in this shape. */
export interface HookGroup {
  readonly path: string;
  readonly event: string;
  readonly matcher: string;
  readonly handlers: readonly JsonObject[];
  /** The matcher and the handlers' values as one text, to search for tool names. */
  readonly text: string;
}

/** The router's tools through which a server's tool can run. A hook must fire for all of them, to miss no call. */
export const ROUTES = ["call_capability", "call_allowed", "find_capabilities"];

/** The unlisted tool of the router that its own hook calls. */
export const ROUTER_HOOK_TOOL = "autorouter_hook";

export function isRouterHook({ type, tool }: JsonObject): boolean {
  return type === "mcp_tool" && tool === ROUTER_HOOK_TOOL;
}

function isOnlyRouterHook(handlers: readonly JsonObject[]): boolean {
  return handlers.length > 0 && handlers.every(isRouterHook);
}

/** The user's hooks: a group that holds only the router's own is left out. */
export function hookGroups(layers: readonly Layer[]): HookGroup[] {
  return layers.flatMap(({ path, document }) =>
    Object.entries(objectOf(document.hooks)).flatMap(([event, groups]) =>
      listOf(groups)
        .map(objectOf)
        .filter(({ hooks }) => !isOnlyRouterHook(listOf(hooks).map(objectOf)))
        .map((group) => {
          const [matcher, handlers] = [stringOf(group.matcher) ?? "", listOf(group.hooks).map(objectOf)];
          const parts = handlers.flatMap((handler) => Object.values(handler).flatMap(stringsOf));
          return { path, event, matcher, handlers, text: [matcher, ...parts].join("\n") };
        }),
    ),
  );
}

/** A hook's matcher is a list of names or a regular expression. */
export function parseMatcher(matcher: string): string[] | RegExp {
  if (matcher === "" || matcher === "*") return /^/;
  if (/^[\w|, -]+$/.test(matcher)) return matcher.split(/[|,]/).map((name) => name.trim());
  try {
    return new RegExp(matcher);
  } catch {
    // A matcher that is not a valid regular expression is compared literally.
    return [matcher];
  }
}

export function firesOn(matcher: string, subject: string): boolean {
  const parsed = parseMatcher(matcher);
  return Array.isArray(parsed) ? parsed.includes(subject) : parsed.test(subject);
}

/** The reason to give when a hook that names a server's tools keeps that server from being routed. */
export function missedBy({ event, matcher, path }: HookGroup): string {
  return `the ${event} hook for ${matcher || "every tool"} in ${path} would not see its tools by name through the router`;
}

/**
 * Names a hook that checks the calls of `call_capability`, and would miss those of `call_allowed` or not know their name.
 * `firesOnTool` takes a tool's name in the router.
 */
export function hookOnCallOnly(
  hooks: readonly HookGroup[],
  firesOnTool: (hook: HookGroup, tool: string) => boolean,
): string | undefined {
  const namesOnlyIt = ({ text }: HookGroup): boolean =>
    text.includes("call_capability") && !text.includes("call_allowed");
  const hook = hooks.find(
    (it) => firesOnTool(it, "call_capability") && (!firesOnTool(it, "call_allowed") || namesOnlyIt(it)),
  );
  return hook && `the ${hook.event} hook in ${hook.path}`;
}

/** The router's tools that make one call, whose id and arguments a hook or a rule can read. */
export const SINGLE_CALL_TOOLS = ["call_capability", "call_allowed"];
export const SCRIPT_TOOL = "run_script";

/**
 * Names a hook that sees each call, and so would miss those in a script. One that names the script tool, and fires for
 * it, was written with scripts in mind. `firesOnTool` takes a tool's name in the router.
 */
export function hookOnEachCall(
  hooks: readonly HookGroup[],
  firesOnTool: (hook: HookGroup, tool: string) => boolean,
): string | undefined {
  const knowsScripts = (hook: HookGroup): boolean => hook.text.includes(SCRIPT_TOOL) && firesOnTool(hook, SCRIPT_TOOL);
  const hook = hooks.find((it) => SINGLE_CALL_TOOLS.some((tool) => firesOnTool(it, tool)) && !knowsScripts(it));
  return hook && `the ${hook.event} hook in ${hook.path}`;
}

/** Describes a hook that calls a server's tool, and so needs the harness's own connection to that server. */
export function callingHook(hooks: readonly HookGroup[], name: string): string | undefined {
  const hook = hooks.find(({ handlers }) => handlers.some(({ server }) => server === name));
  return hook && `the ${hook.event} hook in ${hook.path} calls it`;
}
