import { readFileSync, writeFileSync } from "node:fs";
import { runRoute } from "../../engine/accounts/route-commands.ts";
import type { RouteContext } from "../../engine/accounts/route-session.ts";
import { HostsRefused } from "../../engine/accounts/sandbox-domains.ts";
import type { Sandbox } from "../../engine/accounts/sandbox-rules.ts";
import type { Machine } from "../../engine/base/machine.ts";
import { copyToClipboard } from "../clipboard.ts";
import type { Person } from "./person.ts";
import { wordsIn } from "./words.ts";

function editorOf({ ui }: Person): RouteContext["edit"] {
  if (!ui) return undefined;
  return async (path) => {
    const text = await ui.editor("MCP routing", readFileSync(path, "utf8"));
    if (text !== undefined) writeFileSync(path, text);
    return text !== undefined;
  };
}

/** Runs `/mcp-route`. `isRouted` says whether this Pi session started with routed servers. */
export async function routeInPi(
  line: string,
  {
    machine,
    person,
    sandbox,
    isRouted,
  }: { machine: Machine; person: Person; sandbox: Sandbox | undefined; isRouted: boolean },
): Promise<void> {
  const restartNote = isRouted
    ? "This session follows the routing by itself. Sandbox rules and the sign-ins at session start take /reload."
    : "This session started without a route, so a new one for this folder takes /reload.";
  const context: RouteContext = {
    machine,
    sandbox,
    restartNote,
    ui: person.ui && person,
    edit: editorOf(person),
    copy: (text) => copyToClipboard(machine, text),
  };
  const { lines, data } = await runRoute(context, wordsIn(line)).catch((error: unknown) => {
    if (error instanceof HostsRefused) person.tell(error.lines.join("\n"));
    throw error;
  });
  const worded = lines.map(person.remedies.forReport);
  person.tell([...worded, ...(!isRouted && "changed" in data && data.changed ? [restartNote] : [])].join("\n"));
}
