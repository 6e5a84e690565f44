import { unlessAborted } from "../base/abort.ts";
import { waitAtMost } from "../base/clock.ts";
import { hasCode, messageOf } from "../base/errors.ts";
import { NO_PATTERNS } from "../capability/guards.ts";
import type { Listing } from "../capability/listing.ts";
import type { Capability } from "../capability/types.ts";
import { type Catalog, type Offer, offerOf } from "../catalog/catalog.ts";
import { servedCapabilities } from "../catalog/server-capabilities.ts";
import type { Lister, ServerLists } from "../catalog/server-lists.ts";
import type { Lease, RequestOptions } from "../downstream/connections.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import type { ResourceLinks } from "./resource-links.ts";

/** How long a search waits for the lists of servers that have announced a change. */
const CATCH_UP_MS = 1000;

/** Picks what is looked for from a server's list. */
type Choose = (offer: Offer) => Capability | undefined;

export interface Sought {
  readonly capability?: Capability;
  /** Why the server's list may be out of date, if nothing was found in it. */
  readonly doubt?: string;
  /** What the id would name if it were not excluded. */
  readonly excluded?: Capability;
}

interface LookupParts {
  readonly catalog: Catalog;
  readonly lists: ServerLists;
  readonly links: ResourceLinks;
  /** The session's lease, which is made on first use. */
  lease(): Promise<Lease>;
  /** The same, if the session has called any server. */
  leaseIfAny(): Promise<Lease> | undefined;
}

/** All that a server lists, with what is excluded or denied. */
export function unguardedCapabilities(server: RoutedServer, listing: Listing): Map<string, Capability> {
  return servedCapabilities({ ...server, policies: [] }, listing, NO_PATTERNS);
}

/** Finds what an id names in its server's list, and reads that list again at any sign that it is stale. */
export class Lookup {
  readonly #parts: LookupParts;

  constructor(parts: LookupParts) {
    this.#parts = parts;
  }

  /** If the server must be started to find out, it stays up only for a `call`. */
  async find(workspace: Workspace, server: RoutedServer, id: string, call?: RequestOptions): Promise<Sought> {
    const { catalog, links } = this.#parts;
    const pick: Choose = ({ byId, listing }) =>
      byId.get(id) ?? links.resourceAt(id, server, listing, workspace.settings);
    const offer = catalog.offerOf(workspace, server);
    const capability = offer && pick(offer);
    if (capability) return { capability };
    // An excluded id is no sign of anything.
    const excluded = offer && unguardedCapabilities(server, offer.listing).get(id);
    if (excluded) return { excluded };
    return this.search(workspace, server, pick, call);
  }

  /** Looks in a list that is newer than the cached one, as far as the limit on listings allows. */
  async search(workspace: Workspace, server: RoutedServer, pick: Choose, call?: RequestOptions): Promise<Sought> {
    const { catalog, lists, leaseIfAny } = this.#parts;
    await unlessAborted(this.#catchUp(leaseIfAny(), [server], false), call?.signal);
    const offer = catalog.offerOf(workspace, server);
    const capability = offer && pick(offer);
    if (capability) return { capability };
    if (!offer) return { capability: await this.#listFor(workspace, server, pick, call) };
    const waitSec = Math.ceil(lists.rechecks.waitMs(server) / 1000);
    if (waitSec > 0) return { doubt: `If ${server.name} has only just added it, try again in ${waitSec} s.` };
    try {
      return { capability: await this.#listFor(workspace, server, pick, call) };
    } catch (error) {
      if (!hasCode(error, "server-failed", "secret-unavailable", "timeout")) throw error;
      lists.rechecks.noteMiss(server);
      return { doubt: `Its server's list may be old, and could not be read again: ${messageOf(error)}` };
    }
  }

  /** A server has answered that it has no such tool. Its list is read again, so that searches stop offering the tool. */
  async noteUnknown(
    workspace: Workspace,
    server: RoutedServer,
    { id }: Capability,
    call: RequestOptions,
  ): Promise<void> {
    const { rechecks } = this.#parts.lists;
    if (rechecks.waitMs(server) > 0) return;
    rechecks.noteMiss(server);
    // The call's own error is what the caller needs.
    await this.#listFor(workspace, server, ({ byId }) => byId.get(id), call).catch(messageOf);
  }

  /** Connects for a call, and brings the server's list up to date with that connection. Gives the server's instructions. */
  async prepare(
    workspace: Workspace,
    server: RoutedServer,
    { kind, name }: Capability,
    call: RequestOptions,
  ): Promise<string | undefined> {
    const { catalog, lists, lease } = this.#parts;
    return (await lease()).prepare(server, call, kind === "tool" ? name : undefined, () => ({
      tools: catalog.offerOf(workspace, server)?.listing.items.filter((it) => it.kind === "tool") ?? [],
      isStale: !lists.isFresh(server, workspace.settings.cacheTtlSec),
    }));
  }

  /** Before a search, waits a little for the new lists of running servers. */
  async catchUp({ machine }: Workspace, servers: readonly RoutedServer[]): Promise<void> {
    const lease = this.#parts.leaseIfAny();
    if (lease) await waitAtMost(machine.clock, CATCH_UP_MS, this.#catchUp(lease, servers, true));
  }

  async #catchUp(
    lease: Promise<Lease> | undefined,
    servers: readonly RoutedServer[],
    onlyIfAnnounced: boolean,
  ): Promise<void> {
    await (await lease)?.catchUp(servers, { onlyIfAnnounced });
  }

  async #listFor(
    workspace: Workspace,
    server: RoutedServer,
    pick: Choose,
    call?: RequestOptions,
  ): Promise<Capability | undefined> {
    const { lists, lease } = this.#parts;
    const pickIn = (listing: Listing): Capability | undefined => pick(offerOf(workspace, server, listing));
    const list: Lister | undefined =
      call && (async (_server, isEnough) => (await lease()).list(server, call, isEnough));
    const listed = lists.listNow(server, (listing) => !!pickIn(listing), list);
    const capability = pickIn(await unlessAborted(listed, call?.signal));
    if (!capability) lists.rechecks.noteMiss(server);
    return capability;
  }
}
