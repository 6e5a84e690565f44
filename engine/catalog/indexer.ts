import { systemClock, waitAtMost } from "../base/clock.ts";
import { hasCode, problemOf } from "../base/errors.ts";
import type { Listing } from "../capability/listing.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import type { Failure, ListingStore } from "./listing-store.ts";

export type Lister = (server: LaunchableServer) => Promise<Listing>;

const MAX_LAUNCHES = 6;
/** After this a server is overdue: it goes on starting, but holds up neither searches nor the servers behind it. */
const PATIENCE_MS = 4000;

/** One server's listing, queued or under way. */
export interface Run {
  /** Rejects only if the cache cannot be written. */
  readonly outcome: Promise<Failure | undefined>;
  /** Resolves when it is done or overdue. */
  readonly awaited: Promise<void>;
}

export function failureFrom(error: unknown): Failure {
  return { ...problemOf(error), state: hasCode(error, "needs-login") ? "needs-login" : "failed", atMs: Date.now() };
}

/** Lists servers into the store, a few at a time, and each only once however many ask. */
export class Indexer {
  readonly #store: ListingStore;
  readonly #list: Lister;
  readonly #runs = new Map<string, Run>();
  readonly #overdue = new Set<string>();
  readonly #queue: (() => void)[] = [];
  #launches = 0;
  #isClosed = false;

  constructor(store: ListingStore, list: Lister) {
    this.#store = store;
    this.#list = list;
  }

  runOf(key: string): Run | undefined {
    return this.#runs.get(key);
  }

  start(server: LaunchableServer): Run {
    const { key } = server;
    const running = this.#runs.get(key);
    if (running) return running;
    const launched = this.#takeSlot();
    const outcome = launched
      .then(() => this.#index(server))
      .finally(() => {
        this.#runs.delete(key);
        this.#overdue.delete(key);
      });
    const awaited = launched.then(async () => {
      await waitAtMost(systemClock, PATIENCE_MS, outcome);
      if (this.#runs.has(key)) this.#overdue.add(key);
      this.#freeSlot();
    });
    this.#runs.set(key, { outcome, awaited });
    return { outcome, awaited };
  }

  /** Notes the overdue servers, so that the next short-lived process does not wait for them all over again. */
  close(): void {
    this.#isClosed = true;
    for (const key of this.#overdue) {
      this.#store.saveFailure(key, { state: "indexing", message: "it is slow to start", atMs: Date.now() });
    }
  }

  async #index(server: LaunchableServer): Promise<Failure | undefined> {
    let listing: Listing;
    try {
      listing = await this.#list(server);
    } catch (error) {
      const failure = failureFrom(error);
      if (!this.#isClosed) this.#store.saveFailure(server.key, failure);
      return failure;
    }
    this.#store.save(server.key, listing);
    return undefined;
  }

  async #takeSlot(): Promise<void> {
    if (this.#launches < MAX_LAUNCHES) this.#launches++;
    else await new Promise<void>((resolve) => this.#queue.push(resolve));
  }

  #freeSlot(): void {
    const next = this.#queue.shift();
    if (next) next();
    else this.#launches--;
  }
}
