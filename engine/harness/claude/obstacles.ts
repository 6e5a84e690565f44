import { dirname, join } from "node:path";
import { statIfPresent } from "../../base/files/read.ts";
import { stringsOf } from "../../base/formats/json.ts";
import { resolveUserPath } from "../../base/machine.ts";
import { memoize } from "../../base/memoize.ts";
import { ROUTER_NAME } from "../../config/router-command.ts";
import type { HarnessContext } from "../harness.ts";
import { callingHook, firesOn, type HookGroup, missedBy, SCRIPT_TOOL, SINGLE_CALL_TOOLS } from "../hooks.ts";
import { agentFiles, blockingAgent, blockingHook, filesUnder, wordsOf } from "../obstacles.ts";
import { assetFolders, fieldOf, listsTool, subagents } from "./agents.ts";
import { claudeHooks, conditionGlobs, guardHooks } from "./hooks.ts";
import { claudeToolName, mentionsServer } from "./names.ts";

// What keeps a server with Claude Code, apart from its settings' rules: hooks, subagents and skills that name its tools.

const MAX_SCRIPT_BYTES = 1024 * 1024;
const ROUTER_TOOL = claudeToolName(ROUTER_NAME, "call_capability");

/** A hook's own text, and that of the scripts which its commands name. */
function sourceOf({ machine, project, files }: HarnessContext, hook: HookGroup): string {
  const variables: Record<string, string> = {
    HOME: machine.home,
    CLAUDE_PROJECT_DIR: project.dir,
    // A plugin's hooks are one folder down, in hooks/ or in its manifest.
    CLAUDE_PLUGIN_ROOT: dirname(dirname(hook.path)),
  };
  const scripts = hook.handlers
    .flatMap(({ command, args }) => [...stringsOf(command), ...stringsOf(args)])
    .flatMap((command) => command.match(/(?:"[^"]*"|'[^']*'|[^\s;|&<>"'])+/g) ?? [])
    .map((word) => word.replace(/["']/g, "").replace(/\$\{?(\w+)\}?/g, (all, name: string) => variables[name] ?? all))
    .filter((word) => /[/.]/.test(word))
    .map((word) => resolveUserPath(word, machine, project.dir));
  const read = (path: string): string => {
    try {
      const stats = statIfPresent(path);
      return (stats?.isFile() && stats.size < MAX_SCRIPT_BYTES && files.text(path)) || "";
    } catch {
      // A compiled program, or a word that is no path.
      return "";
    }
  };
  return [hook.text, ...scripts.map(read)].join("\n");
}

/**
 * Whether a hook that does fire for the router tells tools apart by itself. It would be given the router's tool name
 * and arguments in place of the real ones.
 */
function looksAtTools(hook: HookGroup, source: string, server: string, tools: readonly string[]): boolean {
  const caught = tools.filter((tool) => firesOn(hook.matcher, claudeToolName(server, tool)));
  const isMcpGuard = hook.event !== "PostToolUse" && hook.matcher.includes("mcp") && /tool_(name|input)/.test(source);
  return caught.some(
    (tool) =>
      isMcpGuard ||
      mentionsServer(source, server) ||
      new RegExp(`[*+)"'/]__${claudeToolName("s", tool).slice("mcp__s__".length)}\\b`).test(source) ||
      listsTool(conditionGlobs(hook).join(" "), server, tool),
  );
}

/** A hook that answers a server's questions knows the server by its name. */
function answeringHook(hooks: readonly HookGroup[], name: string): string | undefined {
  const answering = hooks.find(
    ({ event, matcher }) => event.startsWith("Elicitation") && firesOn(matcher, name) && !firesOn(matcher, ROUTER_NAME),
  );
  return answering && `the ${answering.event} hook in ${answering.path} would not see its questions through the router`;
}

/** The matchers in the `hooks` of a front matter. */
function matchersIn(hooks: string): string[] {
  return [...hooks.matchAll(/matcher["']?:\s*(?:"([^"]*)"|'([^']*)'|(\S+))/g)].map(
    ([, double, single, bare]) => double ?? single ?? bare ?? "",
  );
}

/** Whether the `hooks` of a front matter would miss one of a server's tools. */
function hasBlockingHook(hooks: string, server: string, tools: readonly string[]): boolean {
  const misses = (matcher: string): boolean =>
    !firesOn(matcher, ROUTER_TOOL) && tools.some((tool) => firesOn(matcher, claudeToolName(server, tool)));
  return mentionsServer(hooks, server) || matchersIn(hooks).some(misses);
}

/** The front matter of each skill and command. */
const skillsAndCommands = memoize((context: HarnessContext): { path: string; rules: string }[] => {
  const skills = assetFolders(context, "skills").flatMap((dir) =>
    ["", ...context.files.attempt(() => context.files.names(dir), [])].map((name) => join(dir, name, "SKILL.md")),
  );
  return [...skills, ...filesUnder(context, assetFolders(context, "commands"), ".md")].flatMap((path) =>
    agentFiles(context, [path]).flatMap(({ rules }) => (rules ? { path, rules } : [])),
  );
});

/** Returns a function that lists the skills and commands whose `allowed-tools` names a server. */
export function skillGrants(context: HarnessContext): (server: string) => string[] {
  return (server) =>
    skillsAndCommands(context)
      .filter(({ rules }) => mentionsServer(fieldOf(rules, "allowed-tools"), server))
      .map(({ path }) => path);
}

const guardSources = memoize((context: HarnessContext) =>
  guardHooks(context).map((hook) => ({ hook, source: sourceOf(context, hook) })),
);

/** The subagents, skills and commands that deny tools or have hooks while they run. */
const restrictingFiles = memoize((context: HarnessContext) =>
  [
    ...subagents(context),
    ...skillsAndCommands(context).map((it) => ({ ...it, title: `skill or command in ${it.path}` })),
  ]
    .map(({ title, rules }) => ({
      title,
      denied: fieldOf(rules, "disallowed-?[tT]ools"),
      hooks: fieldOf(rules, "hooks"),
    }))
    .filter(({ denied, hooks }) => denied || hooks),
);

/** Describes a script, subagent or skill that restricts one of a server's tools in a way that the router cannot apply. */
export function unenforcedRestriction(
  context: HarnessContext,
  server: string,
  tools: readonly string[],
): string | undefined {
  const guard = guardSources(context).find(({ hook, source }) => looksAtTools(hook, source, server, tools));
  if (guard) return missedBy(guard.hook);
  const file = restrictingFiles(context).find(
    ({ denied, hooks }) =>
      hasBlockingHook(hooks, server, tools) || tools.some((tool) => listsTool(denied, server, tool)),
  );
  return file && `the ${file.title} restricts its tools`;
}

/** Describes a subagent or skill that denies or checks the router's single calls, and not its scripts. */
export function fileOnEachCall(context: HarnessContext, router: string): string | undefined {
  const file = restrictingFiles(context).find(({ denied, hooks }) => {
    const matchers = matchersIn(hooks);
    // A hook without a matcher fires for every tool.
    const isHooked = (tool: string): boolean =>
      hooks.includes("ToolUse") &&
      (matchers.length === 0 || matchers.some((it) => firesOn(it, claudeToolName(router, tool))));
    if (listsTool(denied, router, SCRIPT_TOOL)) return false;
    const missesScripts = !hooks.includes(SCRIPT_TOOL) && SINGLE_CALL_TOOLS.some(isHooked);
    return missesScripts || SINGLE_CALL_TOOLS.some((tool) => listsTool(denied, router, tool));
  });
  return file && `the ${file.title}`;
}

export function claudeObstacles(
  context: HarnessContext,
): (name: string, tools: readonly string[]) => string | undefined {
  const [hooks, agents] = [claudeHooks(context), subagents(context)];
  return (name, tools) => {
    const isNamedByAgent = (rules: string): boolean =>
      mentionsServer(rules, name) ||
      wordsOf(fieldOf(rules, "mcpServers")).includes(name) ||
      tools.some((tool) => listsTool(fieldOf(rules, "tools"), name, tool));
    const names = tools.map((tool) => claudeToolName(name, tool));
    return (
      blockingHook(hooks, names, ROUTER_TOOL) ??
      callingHook(hooks, name) ??
      answeringHook(hooks, name) ??
      blockingAgent(agents, isNamedByAgent) ??
      unenforcedRestriction(context, name, tools)
    );
  };
}
