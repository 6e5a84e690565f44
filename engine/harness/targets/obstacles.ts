import { objectOf } from "../../base/formats/json.ts";
import { firesOn, type HookGroup, missedBy } from "../hooks.ts";
import type { Layer } from "../layers.ts";

/** Names a hook that singles out one of `tools`, by its matcher or in a handler. `routerTool` stands in for them all. */
export function strandedHook(
  hooks: readonly HookGroup[],
  tools: readonly string[],
  routerTool: string,
): string | undefined {
  const hook = hooks.find(({ event, matcher, text }) =>
    tools.some(
      (tool) =>
        (firesOn(matcher, tool) && !firesOn(matcher, routerTool)) ||
        (/Tool|Permission/.test(event) && text.includes(tool)),
    ),
  );
  return hook && missedBy(hook);
}

/** Names a file besides the first that has an entry of this name, and would be left adjusting a server that is gone. */
export function strandedEntry(layers: readonly Layer[], key: string, name: string): string | undefined {
  const [, other] = layers.filter(({ document }) => Object.hasOwn(objectOf(document[key]), name));
  return other && `${other.path} also has an entry for it, which builds on this one`;
}
