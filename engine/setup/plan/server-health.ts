import { capabilityId } from "../../capability/id.ts";
import type { Listing } from "../../capability/listing.ts";
import type { Capability } from "../../capability/types.ts";
import { type Failure, ListingStore, readRecord } from "../../catalog/listing-store.ts";
import type { Footprint } from "../../processes/process-table.ts";
import type { RoutedServer } from "../../workspace/types.ts";
import type { Health } from "./plan.ts";

export interface HealthCheckOptions {
  /** Lists a server again and stores the list in `cacheDir`. It must limit how many servers start at once. */
  refresh(server: RoutedServer): Promise<Failure | undefined>;
  footprintOf?(server: RoutedServer): Footprint | undefined;
  readonly cacheDir: string;
  readonly onProgress?: (done: number, total: number) => void;
}

function toolsOf({ name: server }: RoutedServer, listing: Listing): Capability[] {
  return listing.items
    .filter(({ kind }) => kind === "tool")
    .map((tool) => ({ ...tool, id: capabilityId("tool", server, tool.name), server }));
}

/** Checks whether servers answer, and remembers the results, so that each is started once however many plans ask. */
export class HealthChecker {
  readonly #options: HealthCheckOptions;
  readonly #health = new Map<string, Health>();

  constructor(options: HealthCheckOptions) {
    this.#options = options;
  }

  get failures(): Failure[] {
    return [...this.#health.values()].flatMap(({ failure }) => failure ?? []);
  }

  healthOf(server: RoutedServer): Health | undefined {
    return this.#health.get(server.key);
  }

  /** Checks, in parallel, the servers that have not been checked yet. */
  async check(servers: readonly RoutedServer[]): Promise<void> {
    const { refresh, footprintOf, cacheDir, onProgress } = this.#options;
    const due = [...new Map(servers.map((server) => [server.key, server])).values()].filter((it) => !this.healthOf(it));
    let done = 0;
    if (due.length > 0) onProgress?.(done, due.length);
    const failures = await Promise.all(
      due.map((server) => refresh(server).finally(() => onProgress?.(++done, due.length))),
    );
    const lists = new ListingStore(cacheDir).survey();
    for (const [at, server] of due.entries()) {
      const [failure, path] = [failures[at], lists.get(server.key)];
      const listing = failure || path === undefined ? undefined : readRecord<Listing>(path);
      if (failure) this.#health.set(server.key, { failure });
      else if (listing)
        this.#health.set(server.key, { listing, tools: toolsOf(server, listing), footprint: footprintOf?.(server) });
    }
  }
}
