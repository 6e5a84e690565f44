import { existsSync } from "node:fs";
import { modifiedAtMs } from "../base/cache/folder.ts";
import type { Listing } from "../capability/listing.ts";
import type { Capability } from "../capability/types.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";
import { failureFrom, type Lister } from "./indexer.ts";
import { type ListingStore, readRecord } from "./listing-store.ts";
import { servedCapabilities } from "./server-capabilities.ts";

/** A server's capabilities, and the file that they were read from. */
interface Known {
  readonly listPath: string;
  readonly capabilities: Map<string, Capability>;
  checkedAtMs?: number;
}

/** Calls can come thousands a second. */
const RECHECK_MS = 50;

/** Another process may have replaced the list, and with it what the guards must judge. */
function isStillListed(known: Known): boolean {
  const now = Date.now();
  if (known.checkedAtMs !== undefined && Math.abs(now - known.checkedAtMs) < RECHECK_MS) return true;
  if (!existsSync(known.listPath)) return false;
  known.checkedAtMs = now;
  return true;
}

/**
 * Finds a server's capability in that server's own list. Calls go this way, not through the snapshot, so that none
 * waits for an index or for another server.
 */
export class Lookup {
  readonly #store: ListingStore;
  /** A changed config makes new server objects, which forgets these. */
  readonly #known = new WeakMap<RoutedServer, Known>();
  readonly #listing = new Map<string, Promise<Listing>>();

  constructor(store: ListingStore) {
    this.#store = store;
  }

  /** What `find` would give, if that takes no reading. */
  recent(server: RoutedServer, id: string): Capability | undefined {
    const known = this.#known.get(server);
    const capability = known?.capabilities.get(id);
    return known && capability && isStillListed(known) ? capability : undefined;
  }

  /** `list` is used if the server has no list yet, or has an old one that lacks `id`. */
  async find(workspace: Workspace, server: RoutedServer, id: string, list: Lister): Promise<Capability | undefined> {
    const recent = this.recent(server, id);
    if (recent) return recent;
    const within = (listing: Listing): Capability | undefined => {
      const capabilities = servedCapabilities(server, listing, workspace.settings);
      this.#known.set(server, { listPath: this.#store.survey().get(server.key) ?? "", capabilities });
      return capabilities.get(id);
    };
    const stored = this.#stored(workspace, server.key);
    const found = stored && within(stored.listing);
    return found || stored?.isFresh ? found : within(await this.#listOnce(server, list));
  }

  /** What `servers` offer by their cached lists, however old. One that has no list is left out. */
  cached({ settings }: Workspace, servers: Iterable<RoutedServer>): Map<RoutedServer, Capability[]> {
    const paths = this.#store.survey();
    const offered = new Map<RoutedServer, Capability[]>();
    for (const server of servers) {
      const listPath = paths.get(server.key);
      if (listPath === undefined) continue;
      if (this.#known.get(server)?.listPath !== listPath) {
        const listing = readRecord<Listing>(listPath);
        if (!listing) continue;
        this.#known.set(server, { listPath, capabilities: servedCapabilities(server, listing, settings) });
      }
      offered.set(server, [...(this.#known.get(server)?.capabilities.values() ?? [])]);
    }
    return offered;
  }

  cachedListing(workspace: Workspace, key: string): Listing | undefined {
    return this.#stored(workspace, key)?.listing;
  }

  /** Whether a server's list is due to be read again the next time that it is connected. */
  isStale(workspace: Workspace, key: string): boolean {
    return !this.#listing.has(key) && !this.#stored(workspace, key)?.isFresh;
  }

  forget(server: RoutedServer): void {
    this.#known.delete(server);
  }

  #stored({ settings }: Workspace, key: string): { listing: Listing; isFresh: boolean } | undefined {
    const path = this.#store.survey().get(key);
    const listing = path === undefined ? undefined : readRecord<Listing>(path);
    if (path === undefined || !listing) return undefined;
    const lifetimeMs = Math.min(settings.cacheTtlSec * 1000, listing.ttlMs ?? Number.POSITIVE_INFINITY);
    return { listing, isFresh: Date.now() - modifiedAtMs(path) < lifetimeMs };
  }

  #listOnce(server: RoutedServer, list: Lister): Promise<Listing> {
    const { key } = server;
    const saved = (listing: Listing): Listing => {
      this.#store.save(key, listing);
      return listing;
    };
    const failed = (error: unknown): never => {
      this.#store.saveFailure(key, failureFrom(error));
      throw error;
    };
    const listing =
      this.#listing.get(key) ??
      list(server)
        .then(saved, failed)
        .finally(() => this.#listing.delete(key));
    this.#listing.set(key, listing);
    return listing;
  }
}
