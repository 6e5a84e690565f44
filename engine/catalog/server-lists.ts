import pLimit from "p-limit";
import { hasGrantChangedSince } from "../auth/store/grant-paths.ts";
import { modifiedAtMs } from "../base/cache/folder.ts";
import { waitAtMost } from "../base/clock.ts";
import { hasCode, problemOf } from "../base/errors.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import type { Listing } from "../capability/listing.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { type Failure, ListingStore, readRecord, type StoredLists } from "./listing-store.ts";

export type Lister = (server: LaunchableServer) => Promise<Listing>;

/** A server has given its list. */
export interface Listed {
  readonly key: string;
  readonly listing: Listing;
  /** The list that stood for it until now. */
  readonly previous: Listing | undefined;
}

/** One server's listing, queued or under way. */
export interface ListingJob {
  /** Rejects only if the cache cannot be written. */
  readonly outcome: Promise<Failure | undefined>;
  /** Resolves when it is done or overdue. */
  readonly doneOrOverdue: Promise<void>;
}

interface ServerListsOptions {
  readonly machine: Machine;
  readonly list: Lister;
  readonly onListed: (listed: Listed) => void;
  /** Whether to list again a server that was too slow for an earlier process. A single command would only wait again. */
  readonly retriesSlowServers: boolean;
}

const MAX_LAUNCHES = 6;
/** After this a server is overdue: it goes on starting, but holds up neither searches nor the servers queued behind it. */
const OVERDUE_MS = 4000;
/** A server that has never given a list is left alone this long after a failure. */
const RETRY_AFTER_MS = 10 * 60_000;

/** The servers' lists, for all sessions of a process. It lists a few servers at a time, each once however many ask. */
export class ServerLists {
  readonly #options: ServerListsOptions;
  readonly #store: ListingStore;
  readonly #limit = pLimit(MAX_LAUNCHES);
  /** These three are by key. */
  readonly #jobs = new Map<string, ListingJob>();
  readonly #overdue = new Set<string>();
  readonly #beforeCalls = new Map<string, Promise<Listing>>();
  #isClosed = false;

  constructor(options: ServerListsOptions) {
    this.#options = options;
    this.#store = new ListingStore(cacheDir(options.machine), options.machine.clock);
  }

  stored(): StoredLists {
    return this.#store.survey();
  }

  /** Why a server has no list, unless it is being listed now. */
  failureOf({ key }: LaunchableServer): Failure | undefined {
    return this.#jobs.has(key) ? undefined : this.#store.failureOf(key);
  }

  /** Whether a server that has no list should be listed now, or left alone after a failure. */
  isDue(server: LaunchableServer): boolean {
    const { machine, retriesSlowServers } = this.#options;
    const failure = this.failureOf(server);
    if (!failure || (failure.state === "indexing" && retriesSlowServers)) return true;
    if (failure.state === "needs-login" && hasGrantChangedSince(machine, server, failure.atMs)) return true;
    return machine.clock.now() - failure.atMs > RETRY_AFTER_MS;
  }

  /** Whether a server gave its list itself, recently enough. A list that is reused from other folders is never fresh. */
  isFresh({ key }: LaunchableServer, ttlSec: number): boolean {
    const path = this.stored().get(key);
    const listing = path === undefined ? undefined : readRecord<Listing>(path);
    if (path === undefined || !listing) return false;
    const lifetimeMs = Math.min(ttlSec * 1000, listing.ttlMs ?? Number.POSITIVE_INFINITY);
    return this.#options.machine.clock.now() - modifiedAtMs(path) < lifetimeMs;
  }

  /** Whether a server that has just been connected should be listed again. */
  isStale(server: LaunchableServer, ttlSec: number): boolean {
    return !this.#beforeCalls.has(server.key) && !this.isFresh(server, ttlSec);
  }

  /** Queues a listing. A server that fails keeps its last good list. */
  refresh(server: LaunchableServer): ListingJob {
    const { key } = server;
    const running = this.#jobs.get(key);
    if (running) return running;
    let launch = (): void => {};
    const outcome = new Promise<void>((resolve) => {
      launch = resolve;
    })
      .then(() => this.#options.list(server))
      .then(
        (listing) => void this.save(server, listing),
        (error: unknown) => this.#saveFailure(server, error),
      )
      .finally(() => {
        this.#jobs.delete(key);
        this.#overdue.delete(key);
      });
    const doneOrOverdue = this.#limit(async () => {
      launch();
      await waitAtMost(this.#options.machine.clock, OVERDUE_MS, outcome);
      if (this.#jobs.has(key)) this.#overdue.add(key);
    });
    this.#jobs.set(key, { outcome, doneOrOverdue });
    return { outcome, doneOrOverdue };
  }

  /** Lists a server ahead of the queue, since a call or a description waits for it. Throws if that fails. */
  listNow(server: LaunchableServer, list = this.#options.list): Promise<Listing> {
    const { key } = server;
    const failed = (error: unknown): never => {
      this.#saveFailure(server, error);
      throw error;
    };
    const listing =
      this.#beforeCalls.get(key) ??
      list(server)
        .then((given) => this.save(server, given), failed)
        .finally(() => this.#beforeCalls.delete(key));
    this.#beforeCalls.set(key, listing);
    return listing;
  }

  /** Every list that a server gives is stored through here. */
  save(server: LaunchableServer, listing: Listing): Listing {
    const { key } = server;
    const previousPath = this.stored().pathFor(server);
    // Sessions pin the tools first, so that no list is ever served without its pins.
    this.#options.onListed({ key, listing, previous: previousPath ? readRecord<Listing>(previousPath) : undefined });
    this.#store.save(server, listing);
    return listing;
  }

  sweep(keysInUse: ReadonlySet<string>): void {
    this.#store.sweep(keysInUse);
  }

  /** Notes the overdue servers, so that the next command does not wait for them all over again. */
  close(): void {
    this.#isClosed = true;
    const atMs = this.#options.machine.clock.now();
    for (const key of this.#overdue)
      this.#store.saveFailure(key, { state: "indexing", message: "it is slow to start", atMs });
  }

  #saveFailure({ key }: LaunchableServer, error: unknown): Failure {
    const state = hasCode(error, "needs-login") ? "needs-login" : "failed";
    const failure: Failure = { ...problemOf(error), state, atMs: this.#options.machine.clock.now() };
    // Closing the router fails every listing under way, which says nothing about the servers.
    if (!this.#isClosed) this.#store.saveFailure(key, failure);
    return failure;
  }
}
