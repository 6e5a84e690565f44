import { usesOAuth } from "../../auth/store/grant-paths.ts";
import { GrantPlace } from "../../auth/store/grant-place.ts";
import type { Machine } from "../../base/machine.ts";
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
  mayNeedLogin?(server: RoutedServer): Promise<boolean>;
  readonly onProgress?: (done: number, total: number) => void;
}

function toolsOf({ name: server }: RoutedServer, listing: Listing): Capability[] {
  return listing.items
    .filter(({ kind }) => kind === "tool")
    .map((tool) => ({ ...tool, id: capabilityId("tool", server, tool.name), server }));
}

/**
 * Returns a check for a server that has a sign-in and no grant. Some list their tools to anyone, and refuse only calls.
 * Each server is asked once.
 */
export function signInCheck(machine: Machine): (server: RoutedServer) => Promise<boolean> {
  const answers = new Map<string, boolean>();
  return async (server) => {
    const { spec, key } = server;
    if (!usesOAuth(spec) || new GrantPlace(machine, server, spec).read()?.tokens) return false;
    const { describesSignIn } = await import("../../auth/oauth/discovery.ts");
    if (!answers.has(key)) answers.set(key, await describesSignIn(spec, machine));
    return answers.get(key) as boolean;
  };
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
    const { refresh, footprintOf, mayNeedLogin, cacheDir, onProgress } = this.#options;
    const due = [...new Map(servers.map((server) => [server.key, server])).values()].filter((it) => !this.healthOf(it));
    let done = 0;
    if (due.length > 0) onProgress?.(done, due.length);
    const failures = await Promise.all(
      due.map((server) => refresh(server).finally(() => onProgress?.(++done, due.length))),
    );
    const doubts = await Promise.all(due.map((server, at) => !failures[at] && mayNeedLogin?.(server)));
    const lists = new ListingStore(cacheDir).survey();
    for (const [at, server] of due.entries()) {
      const [failure, path] = [failures[at], lists.get(server.key)];
      const listing = failure || path === undefined ? undefined : readRecord<Listing>(path);
      if (failure) this.#health.set(server.key, { failure });
      else if (listing)
        this.#health.set(server.key, {
          listing,
          tools: toolsOf(server, listing),
          footprint: footprintOf?.(server),
          mayNeedLogin: doubts[at],
        });
    }
  }
}
