import { isServed } from "../capability/id.ts";
import type { Kind } from "../capability/types.ts";
import type { Filter } from "../catalog/snapshot.ts";
import type { ServerView, Uncovered, WorkspaceView } from "../workspace/types.ts";
import { unknownServer } from "./server-names.ts";

export interface ScopeOptions {
  readonly kind?: Kind;
  /** A server or a plugin. */
  readonly server?: string;
}

/** The part of a workspace that a search or a listing is about. */
export interface Scope<Server extends ServerView = ServerView> {
  readonly filter: Filter | undefined;
  readonly servers: readonly Server[];
  readonly withheld: readonly Uncovered[];
}

interface Scoped<Server> extends Pick<WorkspaceView, "withheld" | "plugins"> {
  readonly servers: ReadonlyMap<string, Server>;
}

export function scopeOf<Server extends ServerView>(
  workspace: Scoped<Server>,
  { kind, server: wanted }: ScopeOptions,
): Scope<Server> {
  // A plugin's name also stands for its servers, `PLUGIN:SERVER`.
  const isWanted = (name: string): boolean =>
    !wanted || `${name}:`.toLowerCase().startsWith(`${wanted}:`.toLowerCase());
  const servers = [...workspace.servers.values()].filter(
    ({ name, aliases }) => isWanted(name) || aliases.some(isWanted),
  );
  const withheld = workspace.withheld.filter(({ server }) => isWanted(server));
  const plugins = workspace.plugins.filter(({ name }) => isWanted(name));
  if (wanted && servers.length + withheld.length + plugins.length === 0) throw unknownServer(workspace, wanted);
  if (!wanted && !kind) return { filter: undefined, servers, withheld };
  const names = new Set([...servers, ...plugins].map(({ name }) => name));
  const filter: Filter = (itsKind, itsServer) => (!kind || itsKind === kind) && (!wanted || names.has(itsServer));
  return kind && !isServed(kind) ? { filter, servers: [], withheld: [] } : { filter, servers, withheld };
}
