import { join } from "node:path";
import { dropOldest } from "../base/bounded.ts";
import { readChecked, withChecksums } from "../base/cache/checked-file.ts";
import { writeAtomically } from "../base/cache/folder.ts";
import { digest } from "../base/digest.ts";
import { unlessItFails } from "../base/errors.ts";
import { cacheDir } from "../base/machine.ts";
import type { Listing } from "../capability/listing.ts";
import { contentDigestOf, readRecord } from "../catalog/listing-store.ts";
import { servedCapabilities } from "../catalog/server-capabilities.ts";
import type { RoutedServer, Workspace } from "../workspace/types.ts";

const MAX_KEPT_COUNTS = 1000;

/** How many tools each list offers. The counts are kept in the cache, since decoding the lists would be most of `status`. */
export class ToolCounts {
  readonly #workspace: Workspace;
  readonly #path: string;
  readonly #counts: Map<string, number>;
  #hasNew = false;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
    this.#path = join(cacheDir(workspace.machine), "tool-counts");
    this.#counts =
      unlessItFails(() => new Map<string, number>(JSON.parse(new TextDecoder().decode(readChecked(this.#path))))) ??
      new Map();
  }

  /** Without the tools that are excluded. Undefined if the list has gone. */
  of(server: RoutedServer, listPath: string): number | undefined {
    const { settings } = this.#workspace;
    const key = digest(
      JSON.stringify([contentDigestOf(listPath), server.name, server.aliases, server.policies, settings.exclude]),
    );
    const listing = this.#counts.has(key) ? undefined : readRecord<Listing>(listPath);
    if (listing) {
      const offered = [...servedCapabilities(server, listing, settings).values()];
      this.#counts.set(key, offered.filter(({ kind }) => kind === "tool").length);
      this.#hasNew = true;
    }
    return this.#counts.get(key);
  }

  save(): void {
    if (!this.#hasNew) return;
    dropOldest(this.#counts, MAX_KEPT_COUNTS);
    unlessItFails(() => writeAtomically(this.#path, withChecksums([Buffer.from(JSON.stringify([...this.#counts]))])));
  }
}
