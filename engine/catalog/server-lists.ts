import pLimit from "p-limit";
import { hasGrantChangedSince } from "../auth/store/grant-paths.ts";
import { modifiedAtMs } from "../base/cache/folder.ts";
import { waitAtMost } from "../base/clock.ts";
import { deferred } from "../base/deferred.ts";
import { hasCode, problemOf } from "../base/errors.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import type { Listing } from "../capability/listing.ts";
import type { LaunchableServer, ServerSpec } from "../config/server-spec.ts";
import { RateLimited } from "../downstream/failures.ts";
import type { IsEnough } from "../downstream/live-list.ts";
import { type Failure, ListingStore, readRecord, type StoredLists } from "./listing-store.ts";
import { Rechecks } from "./rechecks.ts";

export type Lister = (server: LaunchableServer, isEnough: IsEnough) => Promise<Listing>;

/** A server has given its list. */
export interface Listed {
  readonly key: string;
  readonly listing: Listing;
  /** The list that stood for it until now. */
  readonly previous: Listing | undefined;
}

/** One server's listing, queued or under way. */
export interface ListingJob {
  /** Resolves once the server has had time to announce late tools. */
  readonly outcome: Promise<Failure | undefined>;
  /** Resolves when a search need wait for it no longer. */
  readonly doneOrOverdue: Promise<void>;
}

interface ServerListsOptions {
  readonly machine: Machine;
  readonly list: Lister;
  readonly onListed: (listed: Listed) => void;
  /** True when serving. Only then can work go on after a search, and is a server that was too slow listed again. */
  readonly isLongLived: boolean;
}

const MAX_LAUNCHES = 6;
/** After this a server is overdue: it goes on starting, but holds up neither searches nor the servers queued behind it. */
const OVERDUE_MS = 4000;
/** A server that has never given a list is left alone this long after a failure. */
const RETRY_AFTER_MS = 10 * 60_000;
/** A remote server is cheap to try, and often fails only for a moment. Its pause starts at this, and doubles. */
const FIRST_REMOTE_RETRY_MS = 2000;

/** The servers' lists, for all sessions of a process. It lists a few servers at a time, each once however many ask. */
export class ServerLists {
  readonly rechecks: Rechecks;
  readonly #options: ServerListsOptions;
  readonly #store: ListingStore;
  readonly #limit = pLimit(MAX_LAUNCHES);
  /** These three are by key. */
  readonly #jobs = new Map<string, ListingJob>();
  readonly #overdue = new Set<string>();
  readonly #beforeCalls = new Map<string, Promise<Listing>>();
  /** The file that each list was saved as. */
  readonly #paths = new WeakMap<Listing, string | undefined>();
  #isClosed = false;

  constructor(options: ServerListsOptions) {
    this.#options = options;
    this.rechecks = new Rechecks(options.machine, !options.isLongLived);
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
    const { machine, isLongLived } = this.#options;
    const failure = this.failureOf(server);
    if (!failure || (failure.state === "indexing" && isLongLived)) return true;
    // It may have been waiting for its store to be unlocked.
    if (failure.state === "indexing" && server.spec.fetched) return true;
    if (failure.state === "needs-login" && hasGrantChangedSince(machine, server, failure.atMs)) return true;
    return machine.clock.now() >= (failure.retryAtMs ?? failure.atMs + RETRY_AFTER_MS);
  }

  /** Whether a server gave its list itself, recently enough. A list that is reused from other folders is never fresh. */
  isFresh({ key }: LaunchableServer, ttlSec: number): boolean {
    const path = this.stored().get(key);
    const listing = path === undefined ? undefined : readRecord<Listing>(path);
    if (path === undefined || !listing) return false;
    const lifetimeMs = Math.min(ttlSec * 1000, listing.ttlMs ?? Number.POSITIVE_INFINITY);
    return this.#options.machine.clock.now() - modifiedAtMs(path) < lifetimeMs;
  }

  /** Whether `listing` is the one that is stored for a server. */
  holds({ key }: LaunchableServer, listing: Listing): boolean {
    return this.#paths.has(listing) && this.#paths.get(listing) === this.stored().get(key);
  }

  /** Queues a listing. A server that fails keeps its last good list. */
  refresh(server: LaunchableServer): ListingJob {
    const { key } = server;
    const running = this.#jobs.get(key);
    if (running) return running;
    const { list, machine, isLongLived } = this.#options;
    const [launch, listed] = [deferred(), deferred()];
    const finish = (): void => {
      if (this.#jobs.get(key) === job && this.#jobs.delete(key)) this.#overdue.delete(key);
      listed.resolve();
    };
    // The first list with anything in it is served at once, while the server has time to add to it.
    const serveMeanwhile = (listing: Listing): boolean => {
      if (listing.items.length === 0) return false;
      this.save(server, listing);
      finish();
      return false;
    };
    const outcome = launch.promise
      .then(() => list(server, serveMeanwhile))
      .then(
        (listing) => void this.save(server, listing),
        (error: unknown) => this.#saveFailure(server, error),
      )
      .finally(finish);
    const doneOrOverdue = this.#limit(async () => {
      launch.resolve();
      await waitAtMost(machine.clock, OVERDUE_MS, listed.promise);
      if (this.#jobs.get(key) === job) this.#overdue.add(key);
    }).then(async () => {
      // A command would stop the server before its late tools came.
      if (!isLongLived && this.#jobs.get(key) !== job) await waitAtMost(machine.clock, OVERDUE_MS, outcome);
    });
    const job: ListingJob = { outcome, doneOrOverdue };
    this.#jobs.set(key, job);
    return job;
  }

  /** Lists a server ahead of the queue, since a call or a description waits for it. Throws if that fails. */
  listNow(server: LaunchableServer, isEnough: IsEnough, list = this.#options.list): Promise<Listing> {
    const { key } = server;
    const failed = (error: unknown): never => {
      this.#saveFailure(server, error);
      throw error;
    };
    const listing =
      this.#beforeCalls.get(key) ??
      list(server, isEnough)
        .then((given) => this.save(server, given), failed)
        .finally(() => this.#beforeCalls.delete(key));
    this.#beforeCalls.set(key, listing);
    return listing;
  }

  /** Every list that a server gives is stored through here, once. */
  save(server: LaunchableServer, listing: Listing): Listing {
    const { key } = server;
    if (this.holds(server, listing)) return listing;
    const previousPath = this.stored().pathFor(server);
    // Sessions pin the tools first, so that no list is ever served without its pins.
    this.#options.onListed({ key, listing, previous: previousPath ? readRecord<Listing>(previousPath) : undefined });
    this.#store.save(server, listing);
    this.#paths.set(listing, this.stored().get(key));
    return listing;
  }

  /** Drops a server's list for every process, since it was given to an account that is no longer signed in. */
  forget(server: LaunchableServer): void {
    this.#store.forget(server);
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

  #saveFailure({ key, spec }: LaunchableServer, error: unknown): Failure {
    const state = hasCode(error, "needs-login") ? "needs-login" : "failed";
    const atMs = this.#options.machine.clock.now();
    const pauseMs = state === "failed" ? pauseAfter(error, spec, this.#store.failureOf(key)) : undefined;
    const retry = pauseMs !== undefined && { retryAtMs: atMs + pauseMs };
    const failure: Failure = { ...problemOf(error), state, atMs, ...retry };
    // Closing the router fails every listing under way, which says nothing about the servers.
    if (!this.#isClosed) this.#store.saveFailure(key, failure);
    return failure;
  }
}

/** Undefined for the usual pause. Nothing tells us when a person unlocks a store or changes a secret in it. */
function pauseAfter(error: unknown, spec: ServerSpec, previous: Failure | undefined): number | undefined {
  if (hasCode(error, "secret-unavailable")) return 0;
  if (spec.transport === "stdio" && !spec.fetched) return undefined;
  if (error instanceof RateLimited && error.waitMs) return error.waitMs;
  const lastMs = previous?.retryAtMs ? previous.retryAtMs - previous.atMs : 0;
  return Math.min(Math.max(2 * lastMs, FIRST_REMOTE_RETRY_MS), RETRY_AFTER_MS);
}
