import { matchesGrant } from "../capability/pattern.ts";
import type { Capability } from "../capability/types.ts";
import type { RoutedServer, Workspace } from "./types.ts";

/** A server's names, without any that is now another server's. */
function namesOf({ servers, withheld }: Workspace, { name, otherNames }: RoutedServer): string[] {
  return [name, ...otherNames.filter((alias) => !servers.has(alias) && !withheld.some((gap) => gap.server === alias))];
}

/** Whether one of these `allow` patterns covers a server's tool, prompt or resource, under any of the server's names. */
export function isOnAllowList(patterns: readonly string[], workspace: Workspace, capability: Capability): boolean {
  const routed = patterns.length > 0 ? workspace.servers.get(capability.server ?? "") : undefined;
  return (routed ? namesOf(workspace, routed) : []).some((server) => {
    const renamed = { id: capability.id.replace(/:[^/]*/, () => `:${server}`), name: capability.name, server };
    return patterns.some((pattern) => matchesGrant(pattern, renamed));
  });
}
