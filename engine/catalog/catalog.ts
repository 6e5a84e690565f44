import { hasGrantChangedSince } from "../auth/store/grant-paths.ts";
import { systemClock, waitAtMost } from "../base/clock.ts";
import { hasCode, type Problem } from "../base/errors.ts";
import type { Listing } from "../capability/listing.ts";
import type { RoutedServer, Uncovered, Workspace } from "../workspace/types.ts";
import { type AssetScan, scanAssets } from "./asset-scan.ts";
import { Indexer, type Lister } from "./indexer.ts";
import { type Failure, ListingStore } from "./listing-store.ts";
import { Lookup } from "./lookup.ts";
import type { Snapshot } from "./snapshot.ts";
import type { BuildSnapshot, SnapshotInputs } from "./snapshot-format.ts";
import { SnapshotShelf } from "./snapshot-store.ts";

export interface CatalogOptions {
  readonly cacheDir: string;
  readonly list: Lister;
  readonly buildSnapshot: BuildSnapshot;
  /** The process outlives a search, so it can finish listing a slow server in the background. */
  readonly isLongLived: boolean;
  readonly onProgress?: (done: number, total: number) => void;
}

/** A result, with what the catalog behind it lacks. */
export interface WithGaps<Value> {
  readonly value: Value;
  readonly uncovered: readonly Uncovered[];
  readonly problems: readonly Problem[];
}

/** What one read of the whole catalog rested on. */
export interface Basis {
  readonly workspace: Workspace;
  readonly assets: AssetScan;
  readonly snapshotPath: string;
  readonly uncovered: readonly Uncovered[];
}

/** The path of each server's list, by its key. */
type Lists = ReadonlyMap<string, string>;

/** However many servers are still queued, a search answers well within a host's timeout. */
const MAX_WAIT_MS = 15_000;
/** A server that has never given a list is left alone this long after a failure. */
const RETRY_AFTER_MS = 10 * 60_000;
/** A damaged snapshot, then damaged lists, then one lost race with another process. */
const MAX_REBUILDS = 3;
const REINDEX = "autorouter reindex";

function uncoveredBy(server: RoutedServer, failure: Failure | undefined): Uncovered {
  const { state, message, fix } = failure ?? { state: "indexing", message: "it has not answered yet" };
  const retry = state === "failed" && fix ? `${fix} Then run: ${REINDEX}` : (fix ?? REINDEX);
  return { server: server.name, state, message, fix: retry };
}

/** Every capability of a workspace. It launches only servers that it has no list of. */
export class Catalog {
  readonly lookup: Lookup;
  /** Of the last read that needed every server. */
  basis: Basis | undefined;
  readonly #options: CatalogOptions;
  readonly #store: ListingStore;
  readonly #indexer: Indexer;
  readonly #shelf: SnapshotShelf;
  #listed: { workspace: Workspace; lists: Lists; servers: SnapshotInputs["servers"] } | undefined;

  constructor(options: CatalogOptions) {
    this.#options = options;
    this.#store = new ListingStore(options.cacheDir);
    this.#indexer = new Indexer(this.#store, options.list);
    this.#shelf = new SnapshotShelf(options.cacheDir, options.buildSnapshot);
    this.lookup = new Lookup(this.#store);
  }

  /** Runs `read` on the catalog, after listing those of `needed` that are new. A damaged cache is rebuilt on the way. */
  async read<Value>(
    workspace: Workspace,
    needed: readonly RoutedServer[],
    read: (snapshot: Snapshot) => Value,
  ): Promise<WithGaps<Value>> {
    const assets = scanAssets(workspace);
    for (let rebuilds = 0; ; rebuilds++) {
      const lists = await this.#listsAfterIndexing(workspace, needed);
      const uncovered = needed
        .filter(({ key }) => !lists.has(key))
        .map((server) =>
          uncoveredBy(server, this.#indexer.runOf(server.key) ? undefined : this.#store.failureOf(server.key)),
        );
      const { exclude, assetPolicies, ranking } = workspace.settings;
      const inputs = {
        servers: this.#listedServers(workspace, lists),
        assets: assets.files,
        exclude,
        assetPolicies,
        ranking,
      };
      try {
        return await this.#shelf.read(inputs, (snapshot) => {
          if (needed.length === workspace.servers.size)
            this.basis = { workspace, assets, snapshotPath: snapshot.path, uncovered };
          return { value: read(snapshot), uncovered, problems: [...assets.problems, ...snapshot.problems] };
        });
      } catch (error) {
        if (!hasCode(error, "corrupt-cache") || rebuilds === MAX_REBUILDS) throw error;
      }
    }
  }

  /** Lists `servers` afresh, however long each takes. One that fails keeps its last good list. Gives failures by name. */
  async refresh(servers: readonly RoutedServer[]): Promise<Map<string, Failure>> {
    const outcomes = await this.#withProgress(servers.map((server) => this.#indexer.start(server).outcome));
    return new Map(servers.flatMap(({ name }, at) => (outcomes[at] ? [[name, outcomes[at]]] : [])));
  }

  discardSnapshots(): void {
    this.#shelf.clear();
  }

  /** Takes a list that a connected server gave. */
  accept(workspace: Workspace, key: string, listing: Listing): void {
    this.#store.save(key, listing);
    for (const server of workspace.servers.values()) if (server.key === key) this.lookup.forget(server);
  }

  close(): void {
    this.#shelf.close();
    this.#indexer.close();
  }

  async #listsAfterIndexing(workspace: Workspace, needed: readonly RoutedServer[]): Promise<Lists> {
    const lists = this.#store.survey();
    const runs = needed
      .filter((server) => !lists.has(server.key) && this.#isDue(workspace, server))
      .map((server) => this.#indexer.start(server));
    if (runs.length === 0) return lists;
    const waits = this.#withProgress(runs.map(({ outcome, awaited }) => Promise.race([outcome, awaited])));
    await Promise.race([waits, waitAtMost(systemClock, MAX_WAIT_MS, waits)]);
    this.#store.sweep(new Set([...workspace.servers.values()].map(({ key }) => key)));
    return this.#store.survey();
  }

  /** The same array while nothing has changed, which spares the shelf from hashing it for every search. */
  #listedServers(workspace: Workspace, lists: Lists): SnapshotInputs["servers"] {
    if (this.#listed?.workspace !== workspace || this.#listed.lists !== lists) {
      this.#listed = { workspace, lists, servers: listedServers(workspace, lists) };
    }
    return this.#listed.servers;
  }

  #isDue({ machine }: Workspace, server: RoutedServer): boolean {
    const { key } = server;
    const failure = this.#store.failureOf(key);
    if (!failure || this.#indexer.runOf(key)) return true;
    if (failure.state === "needs-login" && hasGrantChangedSince(machine, server, failure.atMs)) return true;
    return (failure.state === "indexing" && this.#options.isLongLived) || Date.now() - failure.atMs > RETRY_AFTER_MS;
  }

  #withProgress<Value>(steps: readonly Promise<Value>[]): Promise<Value[]> {
    let done = 0;
    this.#options.onProgress?.(done, steps.length);
    return Promise.all(steps.map((step) => step.finally(() => this.#options.onProgress?.(++done, steps.length))));
  }
}

function listedServers({ servers }: Workspace, lists: Lists): SnapshotInputs["servers"] {
  return [...servers.values()].flatMap(({ key, name, origin, description, aliases, policies }) => {
    const listPath = lists.get(key);
    return listPath === undefined ? [] : [{ name, origin, description, aliases, policies, listPath }];
  });
}
