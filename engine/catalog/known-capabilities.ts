import { MIB, statIfPresent } from "../base/files/read.ts";
import { SourceFiles } from "../base/files/source-files.ts";
import { cacheDir } from "../base/machine.ts";
import { isGuarded } from "../capability/guards.ts";
import { capabilityId, isServed } from "../capability/id.ts";
import type { Listing } from "../capability/listing.ts";
import { type Capability, KINDS, type Kind } from "../capability/types.ts";
import type { Workspace } from "../workspace/types.ts";
import { readAsset } from "./asset.ts";
import { scanAssets } from "./asset-scan.ts";
import { ListingStore, readRecord } from "./listing-store.ts";
import { servedCapabilities } from "./server-capabilities.ts";

/** Lists of this size together take tens of milliseconds to read. */
const LARGE_BYTES = MIB;

/**
 * If `start` leaves the server of a tool open and the lists are large, gives how ids can begin without reading any list:
 * with each listed server, as in `mcp:db/`, or with another kind.
 */
export function startsOfManyIds({ machine, servers }: Workspace, start: string): string[] | undefined {
  const lists = new ListingStore(cacheDir(machine), machine.clock).survey();
  const open = [...servers.values()].flatMap((server) => {
    const [common, path] = [capabilityId("tool", server.name, ""), lists.pathFor(server)];
    return path && common !== start && common.startsWith(start)
      ? { common, bytes: statIfPresent(path)?.size ?? 0 }
      : [];
  });
  if (open.reduce((sum, { bytes }) => sum + bytes, 0) < LARGE_BYTES) return undefined;
  const kinds = KINDS.filter((kind) => kind !== "tool").map((kind) => capabilityId(kind, undefined, ""));
  return [...open.map(({ common }) => common), ...kinds.filter((common) => common.startsWith(start))];
}

/**
 * The capabilities whose ids begin with `start`, by the cached lists and the skill files. It reads only those that can
 * match, launches nothing and builds no index.
 */
export function knownCapabilities(workspace: Workspace, start: string): Capability[] {
  const { machine, servers, settings } = workspace;
  const mayMatch = (kind: Kind, owner?: string): boolean => {
    const common = capabilityId(kind, owner, "");
    return common.startsWith(start) || start.startsWith(common);
  };
  const lists = new ListingStore(cacheDir(machine), machine.clock).survey();
  const served = [...servers.values()].flatMap((server) => {
    const path = KINDS.some((kind) => isServed(kind) && mayMatch(kind, server.name)) && lists.pathFor(server);
    const listing = path ? readRecord<Listing>(path) : undefined;
    return listing ? [...servedCapabilities(server, listing, settings).values()] : [];
  });
  const files = KINDS.some((kind) => !isServed(kind) && mayMatch(kind)) ? scanAssets(workspace).files : [];
  const assets = files
    .flatMap((file) => new SourceFiles().attempt(() => [readAsset(file)], []))
    .filter((asset) => !isGuarded("exclude", asset, settings));
  return [...served, ...assets].filter(({ id }) => id.startsWith(start));
}
