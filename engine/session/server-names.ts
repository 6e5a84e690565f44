import { RouterError } from "../base/errors.ts";
import { clip, nearest, oneLine } from "../base/text.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { uncoveredCause, uncoveredRemedy } from "./coverage-text.ts";

interface Named extends Pick<Workspace, "plugins"> {
  readonly servers: ReadonlyMap<string, unknown>;
}

export function withheldError(gap: Uncovered): RouterError {
  return new RouterError("refused", `Cannot use ${uncoveredCause(gap)}`, { fix: uncoveredRemedy(gap) });
}

export function unknownServer({ servers, plugins }: Named, name: string): RouterError {
  const names = [...servers.keys(), ...plugins.map((plugin) => plugin.name)];
  const guess = nearest(name, names);
  const known = names.length > 0 ? `There are: ${clip(names.join(", "), 400)}` : 'Add one with "autorouter add".';
  return new RouterError("usage", `No server is named "${clip(oneLine(name), 200)}".`, {
    fix: guess ? `Did you mean "${guess}"?` : known,
  });
}

/** The server that a person means: by its name, else by another that it alone has. */
export function serverNamed(workspace: Workspace, name: string): RoutedServer {
  const { servers, withheld, problems } = workspace;
  const aliased = [...servers.values()].filter(({ aliases }) => aliases.includes(name));
  const server = servers.get(name) ?? (aliased.length === 1 ? aliased[0] : undefined);
  if (server) return server;
  const gap = withheld.find((it) => it.server === name);
  if (gap) throw withheldError(gap);
  if (aliased.length > 1) throw new RouterError("usage", `Choose one of ${aliased.map((it) => it.name).join(", ")}.`);
  const { message, fix } = unknownServer(workspace, name);
  const elsewhere = 'An account\'s servers exist only in its folders: see "autorouter route test".';
  throw new RouterError("usage", message, { fix: name.includes("__") ? (problems[0]?.message ?? elsewhere) : fix });
}
