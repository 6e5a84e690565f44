import { join } from "node:path";
import { objectOf } from "../base/formats/json.ts";
import { matchesGlob } from "../capability/pattern.ts";
import type { HarnessContext } from "./harness.ts";
import { firesOn, type HookGroup, missedBy } from "./hooks.ts";
import type { Layer } from "./layers.ts";

// Finds what would stop working if a server moved behind the router, where every tool is called as `call_capability`.
// For example, a subagent's rules name tools, and the router cannot enforce them, as it is not told who is calling.

export interface Agent {
  readonly title: string;
  /** The part of its definition that may name tools. */
  readonly rules: string;
}

const MAX_DEPTH = 4;

/** The folders that may hold agents, under the harness's user folder and under its folder in the project. */
export function agentFolders(
  { project }: HarnessContext,
  userDir: string,
  projectDir: string,
  names: readonly string[] = ["agents"],
): string[] {
  const dirs = [userDir, ...project.folders.map((folder) => join(folder, projectDir))];
  return dirs.flatMap((dir) => names.map((name) => join(dir, name)));
}

/** The files with an extension at or under each of `places`. */
export function filesUnder(context: HarnessContext, places: readonly string[], extension: string, depth = 0): string[] {
  const { files } = context;
  return places.flatMap((place) => {
    if (place.endsWith(extension)) return place;
    const inner = depth < MAX_DEPTH ? files.attempt(() => files.names(place), []).map((name) => join(place, name)) : [];
    return filesUnder(context, inner, extension, depth + 1);
  });
}

/** The agents that Markdown files define, each with its front matter. */
export function agentFiles(context: HarnessContext, places: readonly string[]): Agent[] {
  const { files } = context;
  return filesUnder(context, places, ".md").map((path) => ({
    title: `subagent in ${path}`,
    rules: /^\s*---[\s\S]*?[\r\n]---/.exec(files.attempt(() => files.text(path), "") ?? "")?.[0] ?? "",
  }));
}

export function wordsOf(rules: string): string[] {
  return rules.match(/[\w*?-]+/g) ?? [];
}

/** Whether a text has a glob that matches one of `tools` but not `routerTool`, through which they would be called. */
export function hasBlockingGlob(rules: string, tools: readonly string[], routerTool: string): boolean {
  return wordsOf(rules)
    .map((word) => word.replaceAll("?", "*"))
    .some((glob) => !matchesGlob(glob, routerTool) && tools.some((tool) => matchesGlob(glob, tool)));
}

export function blockingAgent(agents: readonly Agent[], namesServer: (rules: string) => boolean): string | undefined {
  const agent = agents.find(({ rules }) => namesServer(rules));
  return agent && `the ${agent.title} names it or its tools`;
}

/** Describes a hook whose matcher fires for one of `tools` but not for `routerTool`, or a tool hook that names one. */
export function blockingHook(
  hooks: readonly HookGroup[],
  tools: readonly string[],
  routerTool: string,
): string | undefined {
  const hook = hooks.find(({ event, matcher, text }) =>
    tools.some(
      (tool) =>
        (firesOn(matcher, tool) && !firesOn(matcher, routerTool)) ||
        (/tool|permission/i.test(event) && text.includes(tool)),
    ),
  );
  return hook && missedBy(hook);
}

/** Describes a second file with an entry of this name. That entry builds on the first, and would break if it moved. */
export function blockingEntry(layers: readonly Layer[], key: string, name: string): string | undefined {
  const [, other] = layers.filter(({ document }) => Object.hasOwn(objectOf(document[key]), name));
  return other && `${other.path} also has an entry for it, which builds on this one`;
}
