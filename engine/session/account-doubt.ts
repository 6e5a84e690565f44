import type { ServerSpec } from "../config/server-spec.ts";
import { headOf } from "../search/index/lexical-index.ts";
import { stemKey, wordsOf } from "../search/text/words.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import type { Found } from "./finder.ts";

// The best hit may be best only because the server that was meant went unsearched, or has that tool excluded. Running it
// would then send one account's data to another.

export function stemsOf(...texts: readonly (string | undefined)[]): Set<number> {
  return new Set(wordsOf(texts.join(" ")).map(stemKey));
}

/** Another server that the query could mean. It is not routed if `server` is absent. */
interface Rival {
  readonly name: string;
  readonly server?: RoutedServer;
  readonly gap?: Uncovered;
}

function targetOf(spec: ServerSpec): string {
  return JSON.stringify(spec.transport === "stdio" ? [spec.command, spec.args] : spec.url);
}

/** A server's names without any account's. */
function bareNames({ name, server }: Rival): string[] {
  return [name.replace(/^.*?__/, ""), ...(server?.otherNames ?? [])];
}

/** Whether both may be one service under two accounts. */
function isSameService(top: RoutedServer, rival: Rival): boolean {
  const own = bareNames({ name: top.name, server: top });
  if (bareNames(rival).some((name) => own.includes(name))) return true;
  return !!rival.server && targetOf(rival.server.spec) === targetOf(top.spec);
}

function isOfFolder({ folderServers }: Workspace, name: string): boolean {
  return name.includes("__") || folderServers.some(({ server }) => server.name === name);
}

/** Why `top` may not be the server that `query` means, if there is a doubt. */
export function accountDoubt(
  workspace: Workspace,
  query: string,
  { unsearched, server: scope }: Found,
  top: RoutedServer,
  isReadOnly: boolean,
): string | undefined {
  if (workspace.mayLackAccounts) return "this folder's accounts are not known, and one of their servers may be meant";
  const asked = stemsOf(headOf(query), scope);
  const own = stemsOf(top.name);
  const tellsApart = (name: string, other: string): boolean => {
    const shared = stemsOf(other);
    return [...stemsOf(name)].some((stem) => asked.has(stem) && !shared.has(stem));
  };
  const mayBeMeant = (rival: Rival): boolean => {
    const { name, server, gap } = rival;
    const stems = stemsOf(name);
    const isLongerName = isOfFolder(workspace, name) && own.size > 0 && [...own].every((stem) => stems.has(stem));
    const isTwin = isLongerName || isSameService(top, rival);
    // Many servers are named by a common word, so that counts only for one that may be another account.
    const isKin = [...stems].some((stem) => own.has(stem)) || isOfFolder(workspace, name);
    if ((gap || isTwin || isKin || !server) && tellsApart(name, top.name)) return true;
    if ((!gap && !isTwin) || tellsApart(top.name, name)) return false;
    // The query names neither. In a folder, its own server is meant before a global one.
    if (isTwin) return isOfFolder(workspace, name) || !isOfFolder(workspace, top.name);
    // Nothing is known of its tools. Only a read may run, and only past a global server that seems to do other things.
    const isDescribed = [...stemsOf(server?.description)].some((stem) => asked.has(stem));
    return !isReadOnly || isDescribed || gap?.state === "indexing" || isOfFolder(workspace, name);
  };
  const names = new Set([
    ...unsearched.map(({ server }) => server),
    ...workspace.servers.keys(),
    ...workspace.disabled.keys(),
    ...workspace.turnedOff().map(({ server }) => server),
  ]);
  const rival = [...names]
    .filter((name) => name !== top.name)
    .map((name) => ({
      name,
      server: workspace.servers.get(name) ?? workspace.disabled.get(name),
      gap: unsearched.find((it) => it.server === name),
    }))
    .find(mayBeMeant);
  if (!rival) return undefined;
  return rival.gap || !rival.server
    ? `${rival.name} was not searched, and may be the server that is meant`
    : `${rival.name} may be meant in place of ${top.name}`;
}
