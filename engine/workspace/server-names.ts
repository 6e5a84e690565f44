import { serverNameInIds } from "../capability/id.ts";
import type { DeclaredServer } from "../config/declared-server.ts";
import type { Merged } from "./merge.ts";

/** The server that a name has been given to, as it was last seen. */
interface Holder {
  readonly identity: string;
  /** What its entries call it. */
  readonly written: string;
  readonly entries: readonly string[];
}

/** Tells one entry from all others, whatever it holds. */
function entryKey({ source, file, name, isPrivate, folder }: DeclaredServer): string {
  // A plugin's files move with each update, and its servers' names hold the plugin's.
  return JSON.stringify([source === "plugins" ? source : file, name, isPrivate ? folder : ""]);
}

/**
 * Keeps each name with one server for as long as a session lasts. The model has ids in its context, and a person may
 * have allowed them, so a name that comes free is not given out again.
 */
export class ServerNames {
  readonly #holders = new Map<string, Holder>();
  #vacant = new Set<string>();

  /** Takes servers with the names that a new session would give them, and returns them with this session's. */
  assign(servers: readonly Merged[]): Merged[] {
    const owners = this.#ownersAmong(servers);
    const owned = new Set([...owners.values()].flat());
    this.#vacant = new Set([...this.#holders.keys()].filter((name) => !owned.has(name)));
    const usual = new Set(servers.map(({ name }) => name));
    const given = new Set<string>();
    const named = servers.map((server): Merged => {
      const own = [...(owners.get(server) ?? [])];
      const isOpen = (name: string): boolean => !this.#holders.has(name) && !given.has(name);
      // A server keeps a suffix that it has, but takes a name that the user has given it since.
      const isWritten = server.members.some(({ name }) => serverNameInIds(name) === server.name);
      const isRenamed = isWritten && isOpen(server.name);
      let name = own.includes(server.name) || isRenamed ? server.name : (own[0] ?? server.name);
      const isFree = (): boolean => own.includes(name) || (isOpen(name) && (name === server.name || !usual.has(name)));
      for (let suffix = 2; !isFree(); suffix++) name = `${server.base}-${suffix}`;
      given.add(name);
      // Guards on the name that other sessions know it by, and on those that it had, still cover it.
      const otherNames = [server.name, ...own].filter((other) => other !== name);
      return otherNames.length > 0 ? { ...server, name, otherNames: [...server.otherNames, ...otherNames] } : server;
    });
    for (const [at, server] of servers.entries()) {
      // A barred server takes no name: it may have this one only because another's file is broken.
      const isRouted = !server.members.some(({ barredBy }) => barredBy);
      for (const name of owners.get(server) ?? []) this.#hold(name, server);
      if (isRouted) this.#hold((named[at] as Merged).name, server);
    }
    return named;
  }

  /** Whether the server that has this name was missing from the last `assign`. */
  isVacant(name: string): boolean {
    return this.#vacant.has(name);
  }

  #hold(name: string, { identity, base, members }: Merged): void {
    const former = this.#holders.get(name)?.written;
    const calling = (written?: string): DeclaredServer[] =>
      members.filter((it) => !it.isHidden && serverNameInIds(it.name) === written);
    const written = former !== undefined && calling(former).length > 0 ? former : base;
    this.#holders.set(name, { identity, written, entries: calling(written).map(entryKey) });
  }

  /** The names that each of `servers` has had. An entry may have been edited, or moved, or renamed. */
  #ownersAmong(servers: readonly Merged[]): Map<Merged, string[]> {
    const owners = new Map<Merged, string[]>();
    if (this.#holders.size === 0) return owners;
    const byIdentity = new Map(servers.map((server) => [server.identity, server]));
    const byEntry = new Map(
      servers.flatMap((server) => server.members.filter((it) => !it.isHidden).map((it) => [entryKey(it), server])),
    );
    for (const [name, { identity, written, entries }] of this.#holders) {
      const sameLaunch = byIdentity.get(identity);
      const isUnchanged = sameLaunch?.members.some((it) => serverNameInIds(it.name) === written);
      const owner = isUnchanged ? sameLaunch : (entries.map((key) => byEntry.get(key)).find(Boolean) ?? sameLaunch);
      if (owner) owners.set(owner, [...(owners.get(owner) ?? []), name]);
    }
    return owners;
  }
}
