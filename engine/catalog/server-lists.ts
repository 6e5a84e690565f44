import pLimit from "p-limit";
import { hasGrantChangedSince } from "../auth/store/grant-paths.ts";
import { dropOldest } from "../base/bounded.ts";
import { modifiedAtMs } from "../base/cache/folder.ts";
import { hasCode, problemOf } from "../base/errors.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import { memoize } from "../base/memoize.ts";
import type { Listing } from "../capability/listing.ts";
import type { LaunchableServer, ServerSpec } from "../config/server-spec.ts";
import { RateLimited } from "../downstream/failures.ts";
import type { IsEnough } from "../downstream/live-list.ts";
import { launchConditions } from "./launch-conditions.ts";
import { ListingJob } from "./listing-job.ts";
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

interface ServerListsOptions {
  readonly machine: Machine;
  readonly list: Lister;
  readonly onListed: (listed: Listed) => void;
  /** True when serving. Only then can work go on after a search, and is a server that was too slow listed again. */
  readonly isLongLived: boolean;
}

const MAX_LAUNCHES = 6;
const MAX_DECODED = 1000;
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
  /** These two are by key. */
  readonly #jobs = new Map<string, ListingJob>();
  readonly #beforeCalls = new Map<string, Promise<Listing>>();
  /** Also the jobs that have given a list, and wait for late tools. */
  readonly #unfinished = new Set<ListingJob>();
  readonly #conditionsOf = memoize((server: LaunchableServer) => launchConditions(server, this.#options.machine));
  /** The file that each list was saved as. */
  readonly #paths = new WeakMap<Listing, string | undefined>();
  /** By path, the lists that some session still holds. */
  readonly #decoded = new Map<string, WeakRef<Listing>>();
  #isClosed = false;

  constructor(options: ServerListsOptions) {
    this.#options = options;
    this.rechecks = new Rechecks(options.machine, !options.isLongLived);
    this.#store = new ListingStore(cacheDir(options.machine), options.machine.clock);
  }

  stored(): StoredLists {
    return this.#store.survey();
  }

  /** The list in a stored file. Such a file never changes, so sessions get the same copy. */
  read(path: string): Listing | undefined {
    const listing = this.#decoded.get(path)?.deref() ?? readRecord<Listing>(path);
    if (listing) dropOldest(this.#decoded.set(path, new WeakRef(listing)), MAX_DECODED);
    return listing;
  }

  /** Why a server has no list, unless it is being listed now. If it was not tried here, that is another session's failure. */
  failureOf(server: LaunchableServer): Failure | undefined {
    const last = this.#jobs.has(server.key) ? undefined : this.#store.failureOf(server.key);
    return last && (this.#ownFailure(server) ?? last);
  }

  /** Whether a server that has no list should be listed now, or left alone after a failure. */
  isDue(server: LaunchableServer): boolean {
    const { machine, isLongLived } = this.#options;
    const failure = this.#jobs.has(server.key) ? undefined : this.#ownFailure(server);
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

  /** Queues a listing by this process. A server that fails keeps its last good list. */
  refresh(server: LaunchableServer): ListingJob {
    const job = this.obtain(server);
    job.listHere();
    return job;
  }

  /** Queues the listing of a server that has no list. If another process is listing it, its result is taken. */
  obtain(server: LaunchableServer): ListingJob {
    const { key } = server;
    const running = this.#jobs.get(key);
    if (running) return running;
    const { list, machine, isLongLived, onListed } = this.#options;
    const conditions = this.#conditionsOf(server);
    const earlier = this.#store.failureUnder(key, conditions);
    const job: ListingJob = new ListingJob({
      server,
      machine,
      isLongLived,
      conditions,
      queue: this.#limit,
      list: (isEnough) => list(server, isEnough),
      stored: () => this.stored(),
      save: (listing) => this.save(server, listing),
      saveFailure: (error) => this.#saveFailure(server, error),
      newFailure: () => {
        const failure = this.#store.failureUnder(key, conditions);
        return failure?.state === "indexing" || failure?.atMs === earlier?.atMs ? undefined : failure;
      },
      onTaken: (listing, previous) => onListed({ key, listing, previous }),
      onServed: () => this.#jobs.get(key) === job && this.#jobs.delete(key),
    });
    this.#jobs.set(key, job);
    this.#unfinished.add(job);
    const forget = (): boolean => this.#unfinished.delete(job);
    job.outcome.then(forget, forget);
    return job;
  }

  /**
   * Lists a server ahead of the queue, since a call or a description waits for it. Throws if that fails. A call brings
   * its own `list`, and waits for no other process, since it needs the server running here anyway.
   */
  listNow(server: LaunchableServer, isEnough: IsEnough, list?: Lister): Promise<Listing> {
    if (!list && !this.stored().pathFor(server)) return this.obtain(server).listUntil(isEnough);
    const { key } = server;
    const failed = (error: unknown): never => {
      this.#saveFailure(server, error);
      throw error;
    };
    const listing =
      this.#beforeCalls.get(key) ??
      (list ?? this.#options.list)(server, isEnough)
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
    for (const [key, { isOverdue }] of this.#jobs)
      if (isOverdue) this.#store.saveFailure(key, { state: "indexing", message: "it is slow to start", atMs });
    for (const job of this.#unfinished) job.close();
  }

  #ownFailure(server: LaunchableServer): Failure | undefined {
    return this.#store.failureUnder(server.key, this.#conditionsOf(server));
  }

  #saveFailure(server: LaunchableServer, error: unknown): Failure {
    const { key, spec } = server;
    const state = hasCode(error, "needs-login") ? "needs-login" : "failed";
    const atMs = this.#options.machine.clock.now();
    const pauseMs = state === "failed" ? pauseAfter(error, spec, this.#ownFailure(server)) : undefined;
    const retry = pauseMs !== undefined && { retryAtMs: atMs + pauseMs };
    const failure: Failure = { ...problemOf(error), state, atMs, ...retry };
    // All sessions have the same grants, so a remote server that wants a login wants it of each.
    const holdsForAll = state === "needs-login" && spec.transport !== "stdio" && !spec.fetched;
    const conditions = holdsForAll ? undefined : this.#conditionsOf(server);
    // Closing the router fails every listing under way, which says nothing about the servers.
    if (!this.#isClosed) this.#store.saveFailure(key, { ...failure, conditions });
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
