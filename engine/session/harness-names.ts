import { RouterError } from "../base/errors.ts";
import { oneLine } from "../base/text.ts";
import { foldedName, serverSpellings } from "../capability/harness-name.ts";
import type { Capability } from "../capability/types.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import { withheldError } from "./not-found.ts";

interface Lists {
  list(servers: readonly RoutedServer[]): Promise<Map<RoutedServer, Capability[]>>;
  /** Reads a list again, since it lacks the tool that is meant. */
  listAgain(server: RoutedServer, isMeant: (capability: Capability) => boolean): Promise<unknown>;
}

export function isHarnessName(id: string): boolean {
  return id.startsWith("mcp__");
}

/** Turns `mcp__SERVER__TOOL`, as skills and instruction files write it, into the id of that tool. */
export class HarnessNames {
  /** A name stays with its tool for the session, even if that server goes and a namesake is left. */
  readonly #ids = new Map<string, string>();

  /** Undefined if no tool has this name. Throws if several could be meant. */
  async idOf(name: string, workspace: Workspace, { list, listAgain }: Lists): Promise<string | undefined> {
    const wanted = foldedName(name);
    const known = this.#ids.get(wanted);
    if (known) return known;
    const prefixesOf = (names: readonly string[]): string[] =>
      serverSpellings(names)
        .map((server) => `mcp__${server}__`)
        .filter((prefix) => wanted.startsWith(prefix));
    // Leaving out a disabled server would give the name to its namesake, which may be another account.
    const withheld = workspace.withheld.find(
      ({ server }) => prefixesOf([server, ...(workspace.disabled.get(server)?.otherNames ?? [])]).length > 0,
    );
    if (withheld) throw withheldError(withheld);
    const candidates = [...workspace.servers.values()].flatMap((server) => {
      const prefixes = prefixesOf([server.name, ...server.otherNames]);
      const isMeant = ({ kind, name: tool }: Capability): boolean =>
        kind === "tool" && prefixes.includes(wanted.slice(0, -tool.length)) && wanted.endsWith(foldedName(tool));
      return prefixes[0] === undefined ? [] : { server, prefix: prefixes[0], isMeant };
    });
    const listedIds = async (): Promise<string[]> => {
      const listed = await list(candidates.map(({ server }) => server));
      return candidates.flatMap(({ server, prefix, isMeant }) => {
        const offered = listed.get(server) ?? [];
        // A server that has not listed its tools may have this one.
        if (offered.length === 0) return `mcp:${server.name}/${name.slice(prefix.length)}`;
        return offered.filter(isMeant).map(({ id }) => id);
      });
    };
    let ids = await listedIds();
    if (ids.length === 0) {
      await Promise.all(candidates.map(({ server, isMeant }) => listAgain(server, isMeant)));
      ids = await listedIds();
    }
    if (ids.length > 1) {
      throw new RouterError("unknown-id", `${oneLine(name)} could mean several tools.`, {
        fix: `Use one of ${oneLine(ids.join(", "))}.`,
      });
    }
    if (ids[0]) this.#ids.set(wanted, ids[0]);
    return ids[0];
  }
}
