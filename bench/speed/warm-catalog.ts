import { writeCacheFile } from "../../engine/base/cache/folder.ts";
import { cacheDir } from "../../engine/base/machine.ts";
import type { Listed } from "../../engine/capability/listing.ts";
import { pinOf } from "../../engine/capability/pin.ts";
import type { Capability } from "../../engine/capability/types.ts";
import { ListingStore } from "../../engine/catalog/listing-store.ts";
import { pinsPath, pinsText } from "../../engine/catalog/pin-store.ts";
import { resolveWorkspace } from "../../engine/workspace/resolve.ts";
import type { ScratchHome } from "../scratch-home.ts";

/** Configures the servers of `tools`, caches their lists and pins their tools. Their commands do not exist, so a launch would be noticed. */
export function seedCatalog(home: ScratchHome, tools: readonly Capability[]): void {
  const lists = new Map<string, Listed[]>();
  for (const { id, server = "", ...item } of tools) lists.set(server, [...(lists.get(server) ?? []), item]);
  const entries = [...lists.keys()].map((name) => [name, { command: `${name}-never-started`, args: ["--stdio"] }]);
  home.configure({ servers: Object.fromEntries(entries) });
  const store = new ListingStore(cacheDir(home.machine));
  for (const server of resolveWorkspace(home.machine, home.dir).servers.values()) {
    const items = lists.get(server.name) ?? [];
    store.save(server.key, { items, warnings: [] });
    writeCacheFile(pinsPath(home.machine, server), pinsText(server.name, items.map(pinOf)));
  }
}
