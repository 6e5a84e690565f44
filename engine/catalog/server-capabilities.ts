import { type GuardPatterns, isGuarded, type ServerGuards } from "../capability/guards.ts";
import { capabilityId } from "../capability/id.ts";
import type { Listing } from "../capability/listing.ts";
import type { Capability } from "../capability/types.ts";

export interface NamedServer extends ServerGuards {
  readonly name: string;
  readonly origin: string;
}

/** A server's capabilities by id, under its name in this workspace. Excluded ones never get this far. */
export function servedCapabilities(
  server: NamedServer,
  listing: Listing,
  guards: GuardPatterns,
): Map<string, Capability> {
  const taken = new Set<string>();
  const capabilities = new Map<string, Capability>();
  for (const item of listing.items) {
    // Resources may share a name; the later ones go by their URI.
    const id = [item.name, item.uri ?? item.name]
      .map((name) => capabilityId(item.kind, server.name, name))
      .find((candidate) => !taken.has(candidate));
    if (id === undefined) continue;
    taken.add(id);
    const capability = { id, ...item, server: server.name, origin: server.origin };
    if (!isGuarded("exclude", capability, guards, server)) capabilities.set(id, capability);
  }
  return capabilities;
}
