import { waitAtMost } from "../base/clock.ts";
import { deferred } from "../base/deferred.ts";
import { RouterError } from "../base/errors.ts";
import { cacheDir, type Machine } from "../base/machine.ts";
import type { Listing } from "../capability/listing.ts";
import type { IsEnough } from "../downstream/live-list.ts";
import type { Failure } from "./listing-store.ts";
import type { ListingTurn, Taken, TurnOptions } from "./listing-turn.ts";

/** After this a server is overdue: it goes on starting, but holds up neither searches nor the servers queued behind it. */
const OVERDUE_MS = 4000;

interface JobOptions extends Pick<TurnOptions, "server" | "conditions" | "stored" | "newFailure"> {
  readonly machine: Machine;
  readonly isLongLived: boolean;
  /** Limits how many jobs run. One that waits for another process counts too, so sessions with the same servers keep to one limit. */
  queue(run: () => Promise<void>): Promise<void>;
  list(isEnough: IsEnough): Promise<Listing>;
  save(listing: Listing): void;
  saveFailure(error: unknown): Failure;
  /** Another process has stored a list. */
  onTaken(listing: Listing, previous: Listing | undefined): void;
  /** There is a list to search, or the job has ended without one. */
  onServed(): void;
}

/** `error` is what this process caught, if the failure is its own. */
type Ending = { readonly listing: Listing } | { readonly failure: Failure; readonly error?: unknown };

/** One server's listing, queued or under way, in this process or in another that it waits for. */
export class ListingJob {
  /** Resolves once the server has had time to announce late tools. */
  readonly outcome: Promise<Failure | undefined>;
  /** Resolves when a search need wait for it no longer. */
  readonly doneOrOverdue: Promise<void>;
  /** Whether this process has started the server, and has had no list in time. */
  isOverdue = false;
  readonly #options: JobOptions;
  readonly #started = deferred();
  readonly #served = deferred();
  readonly #ending: Promise<Ending>;
  readonly #watchers: ((listing: Listing) => void)[] = [];
  #turn: ListingTurn | undefined;
  #latest: Listing | undefined;
  #launchedAtMs: number | undefined;
  #mayWait = true;
  #isClosed = false;

  constructor(options: JobOptions) {
    this.#options = options;
    this.#ending = this.#started.promise.then(() => this.#run());
    this.outcome = this.#ending.then((ending) => ("failure" in ending ? ending.failure : undefined));
    this.doneOrOverdue = options
      .queue(() => this.#untilServedOrOverdue())
      .then(async () => {
        // A command would stop the server before its late tools came.
        if (!options.isLongLived && this.#latest) await waitAtMost(options.machine.clock, OVERDUE_MS, this.outcome);
      });
  }

  /** Has this process list the server, whatever others are doing. */
  listHere(): void {
    this.#mayWait = false;
    this.#turn?.stopWaiting();
  }

  /** Starts ahead of the queue. Gives the first list that is enough, or else the last. Throws if the listing fails. */
  listUntil(isEnough: IsEnough): Promise<Listing> {
    this.#started.resolve();
    const enough = new Promise<Listing>((resolve) => {
      this.#watchers.push((listing) => isEnough(listing) && resolve(listing));
    });
    const last = this.#ending.then((ending) => {
      if ("listing" in ending) return ending.listing;
      const { state, message, fix } = ending.failure;
      throw ending.error ?? new RouterError(state === "needs-login" ? state : "server-failed", message, { fix });
    });
    return Promise.race([enough, last]);
  }

  /** Hands the listing over to a process that waits for it. */
  close(): void {
    this.#isClosed = true;
    this.#mayWait = false;
    this.#turn?.abandon();
  }

  async #run(): Promise<Ending> {
    const { list, save, saveFailure, machine } = this.#options;
    try {
      const taken = await this.#takeFromOthers();
      if (taken) return taken;
      this.#launchedAtMs = machine.clock.monotonicMs();
      // The first list with anything in it is served at once, while the server has time to add to it.
      const listing = await list((early) => {
        if (early.items.length === 0) return false;
        save(early);
        this.#serve(early);
        return false;
      });
      save(listing);
      return { listing };
    } catch (error) {
      return { failure: saveFailure(error), error };
    } finally {
      if (this.#isClosed) this.#turn?.abandon();
      else this.#turn?.release();
      this.#serve(undefined);
    }
  }

  async #takeFromOthers(): Promise<Taken | undefined> {
    const { ListingTurn } = await import("./listing-turn.ts");
    const { machine, onTaken } = this.#options;
    const onList = (listing: Listing): void => {
      onTaken(listing, this.#latest);
      this.#serve(listing);
    };
    this.#turn = new ListingTurn({ ...this.#options, cacheDir: cacheDir(machine), onList });
    const taken = this.#mayWait ? await this.#turn.wait() : undefined;
    if (this.#isClosed) throw new RouterError("server-failed", "The router is closing.");
    if (!this.#mayWait) this.#turn.announce();
    return this.#mayWait ? taken : undefined;
  }

  #serve(listing: Listing | undefined): void {
    this.#latest = listing;
    this.#options.onServed();
    this.#served.resolve();
    if (listing) for (const watch of this.#watchers) watch(listing);
  }

  async #untilServedOrOverdue(): Promise<void> {
    const { clock } = this.#options.machine;
    this.#started.resolve();
    await waitAtMost(clock, OVERDUE_MS, this.#served.promise);
    if (this.#launchedAtMs === undefined) return;
    // The time that was spent waiting for another process is not the server's.
    const leftMs = this.#launchedAtMs + OVERDUE_MS - clock.monotonicMs();
    if (leftMs > 0) await waitAtMost(clock, leftMs, this.#served.promise);
    this.isOverdue = true;
  }
}
