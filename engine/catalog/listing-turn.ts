import { systemClock } from "../base/clock.ts";
import type { Listing } from "../capability/listing.ts";
import type { LaunchableServer } from "../config/server-spec.ts";
import { Claim, Claims, pause } from "./claims.ts";
import { AGREEING_FOLDERS, type Failure, readRecord, type StoredLists } from "./listing-store.ts";

/** A server may hang for another session's variables or folder alone, so such a session is waited for only this long. */
const PATIENCE_MS = 10_000;
/** About a second. It is counted in pauses, so that a process on a busy machine still gets to read the end of its input. */
const TAKEOVER_PAUSES = 25;

export interface TurnOptions {
  readonly server: LaunchableServer;
  readonly cacheDir: string;
  /** See `launchConditions`. */
  readonly conditions: string;
  stored(): StoredLists;
  /** A failure that holds for this process too, and is newer than its wish for the list. */
  newFailure(): Failure | undefined;
  /** Given each list that another process stores meanwhile. */
  onList(listing: Listing): void;
}

/** What another process has found. */
export type Taken = { readonly listing: Listing } | { readonly failure: Failure };

/** Resolves once no process is listing a server that has no list. */
export async function untilListed(cacheDir: string, { key }: LaunchableServer): Promise<void> {
  const claims = new Claims(cacheDir);
  while (claims.labelOf(key) !== undefined) await pause();
}

/**
 * Decides which process lists a server that has no list. A process takes up to three claims in this order, and waits at
 * the first that another holds:
 *
 * 1. Among sessions with the same launch and conditions. They take each other's list or failure.
 * 2. Among sessions with the same launch. They take only a list.
 * 3. Among folders with the same entry, where there are two claims. The other folders take a list on which those agree.
 */
export class ListingTurn {
  readonly #options: TurnOptions;
  readonly #claims: Claims;
  readonly #held: Claim[] = [];
  #seen: { readonly path: string; readonly listing: Listing } | undefined;
  #isWaiting = true;
  #hasWaited = false;

  constructor(options: TurnOptions) {
    this.#options = options;
    this.#claims = new Claims(options.cacheDir);
  }

  /** Resolves when the listing of another process has ended, late tools included. Undefined means: list it yourself. */
  async wait(): Promise<Taken | undefined> {
    const { server, conditions } = this.#options;
    const isFirst = (await this.#claim(`${server.key}-${conditions}`, Infinity)) && (await this.#claim(server.key));
    if (isFirst) await this.#claimAmongFolders();
    const isTakenOver = this.#held.some((claim) => claim.isTakenOver);
    // Sessions that start together often end together. Each would otherwise start the server on its way out.
    if (isTakenOver && this.#hasWaited)
      for (let left = TAKEOVER_PAUSES; left > 0 && this.#isWaiting; left--) await pause();
    if (!this.#isWaiting) return undefined;
    const [failure, listing] = [this.#options.newFailure(), this.#look()];
    if (failure) return { failure };
    // A process that was interrupted may have stored a list that lacks the late tools.
    return listing && !isTakenOver ? { listing } : undefined;
  }

  /** Has `wait` end, and take nothing. */
  stopWaiting(): void {
    this.#isWaiting = false;
  }

  /** For a listing that waits for nobody. Others may still wait for it. */
  announce(): void {
    const { server, stored } = this.#options;
    if (!stored().pathFor(server)) this.#keep(this.#claims.take(server.key));
  }

  /** Call it after the result is stored. */
  release(): void {
    for (const claim of this.#held) claim.release();
  }

  abandon(): void {
    this.stopWaiting();
    for (const claim of this.#held) claim.abandon();
  }

  #keep(taken: Claim | string): boolean {
    if (taken instanceof Claim) this.#held.push(taken);
    return taken instanceof Claim;
  }

  /** The list that stands for the server now. A new one is passed on. */
  #look(): Listing | undefined {
    const { server, stored, onList } = this.#options;
    const path = stored().pathFor(server);
    if (path === this.#seen?.path) return this.#seen?.listing;
    const listing = path === undefined ? undefined : readRecord<Listing>(path);
    if (path === undefined || !listing) return undefined;
    this.#seen = { path, listing };
    onList(listing);
    return listing;
  }

  /** Once there is a list, the server does not hang, and its late tools are waited for without `patienceMs`. */
  #patience(patienceMs: number): () => boolean {
    const endMs = systemClock.monotonicMs() + patienceMs;
    return () =>
      this.#isWaiting && !this.#options.newFailure() && (!!this.#look() || systemClock.monotonicMs() < endMs);
  }

  async #claim(name: string, patienceMs = PATIENCE_MS): Promise<boolean> {
    const isWorthWaiting = this.#patience(patienceMs);
    const afterPause = (): boolean => {
      this.#hasWaited = true;
      return isWorthWaiting();
    };
    return this.#isWaiting && this.#keep(await this.#claims.takeOrWait(name, afterPause));
  }

  /** Returns when this folder is to list the server, or the folders that were listing it have finished. */
  async #claimAmongFolders(): Promise<void> {
    const { server, stored } = this.#options;
    const names = Array.from({ length: AGREEING_FOLDERS }, (_, at) => `${server.specKey}-folder-${at}`);
    const awaited = new Set<string>();
    for (const isWorthWaiting = this.#patience(PATIENCE_MS); isWorthWaiting(); await pause()) {
      // The claims are read first, since their owners store a list before they release them.
      const labels = names.map((name) => this.#claims.labelOf(name));
      const [listing, listed] = [labels.filter((key) => key !== undefined), stored().agreeingKeys(server)];
      if (!listed) return;
      const keys = new Set([...listing, ...listed]);
      // It fails in every folder, or the cache takes no list. Going on two at a time would only be slower.
      if ([...awaited].filter((key) => !keys.has(key)).length >= AGREEING_FOLDERS) return;
      for (const key of listing.filter(Boolean)) awaited.add(key);
      const free = names[labels.indexOf(undefined)];
      if (free && keys.size < AGREEING_FOLDERS && !this.#look()) {
        const taken = this.#claims.take(free, server.key);
        if (this.#keep(taken) || taken === "unwritable") return;
      } else if (listing.length === 0) return;
      this.#hasWaited = true;
    }
  }
}
