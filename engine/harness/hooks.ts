import type { JsonObject } from "../base/formats/json.ts";
import { listOf, objectOf, stringOf, stringsOf } from "../base/formats/json.ts";
import type { Layer } from "./layers.ts";

/** The handlers that one matcher runs. Claude Code, Codex and Gemini CLI write hooks in the same shape. */
export interface HookGroup {
  readonly path: string;
  readonly event: string;
  readonly matcher: string;
  readonly handlers: readonly JsonObject[];
  /** The matcher and the handlers, either of which may name a tool. */
  readonly text: string;
}

export function hookGroups(layers: readonly Layer[]): HookGroup[] {
  return layers.flatMap(({ path, document }) =>
    Object.entries(objectOf(document.hooks)).flatMap(([event, groups]) =>
      listOf(groups)
        .map(objectOf)
        .map((group) => {
          const [matcher, handlers] = [stringOf(group.matcher) ?? "", listOf(group.hooks).map(objectOf)];
          const parts = handlers.flatMap((handler) => Object.values(handler).flatMap(stringsOf));
          return { path, event, matcher, handlers, text: [matcher, ...parts].join("\n") };
        }),
    ),
  );
}

/** Whether a hook's matcher, which is a list of names or a regular expression, fires for `subject`. */
export function firesOn(matcher: string, subject: string): boolean {
  if (matcher === "" || matcher === "*") return true;
  if (/^[\w|, -]+$/.test(matcher)) return matcher.split(/[|,]/).some((name) => name.trim() === subject);
  try {
    return new RegExp(matcher).test(subject);
  } catch {
    // A matcher that is no regular expression fires for nothing but itself.
    return matcher === subject;
  }
}

/** Why a server whose tools this hook watches by name cannot be routed. */
export function missedBy({ event, matcher, path }: HookGroup): string {
  return `the ${event} hook for ${matcher || "every tool"} in ${path} would not see its tools by name through the router`;
}
