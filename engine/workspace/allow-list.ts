import { matchesGrant } from "../capability/pattern.ts";
import type { Capability } from "../capability/types.ts";
import type { RoutedServer, Workspace } from "./types.ts";

/** No server has this name, so only a pattern that names none covers it. */
const ANY_SERVER = "\0";

/** A server's names, without any that is now another server's. */
function namesOf({ servers, withheld }: Workspace, { name, otherNames }: RoutedServer): string[] {
  return [name, ...otherNames.filter((alias) => !servers.has(alias) && !withheld.some((gap) => gap.server === alias))];
}

/** Whether one of these `allow` patterns covers a server's tool, prompt or resource, under any of the server's names. */
export function isOnAllowList(patterns: readonly string[], workspace: Workspace, capability: Capability): boolean {
  const routed = patterns.length > 0 ? workspace.servers.get(capability.server ?? "") : undefined;
  if (!routed) return false;
  const coversAs = (server: string, pattern: string): boolean =>
    matchesGrant(pattern, { id: capability.id.replace(/:[^/]*/, () => `:${server}`), name: capability.name, server });
  // A pattern for every project that names one of the user's servers was not written for a repository's of that name.
  const isInPlaceOfUsers = workspace.folderServers.some(
    ({ server, hides }) =>
      server.name === routed.name && server.fromRepository && hides.some((it) => !it.fromRepository),
  );
  const meant =
    isInPlaceOfUsers && routed.isFromRepository
      ? patterns.filter((pattern) => workspace.projectAllow.includes(pattern) || coversAs(ANY_SERVER, pattern))
      : patterns;
  return namesOf(workspace, routed).some((server) => meant.some((pattern) => coversAs(server, pattern)));
}
